import type { Glob } from "../../base/glob.ts";
import type { Span } from "../../base/problem.ts";
import type { FixedProgram, Program } from "../../model/program.ts";
import type { Scope } from "../../model/rules.ts";

/** One argument of `argv`: fixed text, and the typed inputs that are filled in. */
export type Argument = readonly (string | { readonly input: string })[];

/** How a typed input becomes text. Its type and bounds are in the tool's schema. */
export type CommandInput = {
  readonly name: string;
  /** Goes before each value, as an argument of its own. A boolean gives the flag alone, or nothing. */
  readonly flag?: string;
  readonly default?: string | boolean;
  /** Set for a path input. */
  readonly scope?: Scope;
};

/** What a guardfile says about a program's flags. Any other flag may or may not take the next argument. */
export type FlagGrammar = {
  /** Each flag that takes a value, with all its spellings. */
  readonly valued: readonly (readonly string[])[];
  /** Flags that take none. */
  readonly switches: readonly string[];
  /** Every flag that an `allow-flag` names: these spellings are neither bundles nor abbreviations. */
  readonly named: readonly string[];
};

export type CommandEffect = {
  readonly kind: "command";
  readonly program: Program;
  /** `argv-prefix`, then the granted words or `argv`. */
  readonly argv: readonly Argument[];
  readonly inputs: readonly CommandInput[];
  /** The input `args` follows `argv`. False with typed inputs, and when sealed. */
  readonly free: boolean;
  readonly grammar: FlagGrammar;
};

export type CommandRequest = FixedProgram & {
  readonly kind: "command";
  /** The part of `argv` that the caller chose. */
  readonly given: readonly string[];
  /** The granted words and the names of the caller's flags, for the record. */
  readonly summary: readonly string[];
  /** The values of path inputs, to be checked again with links resolved. */
  readonly paths: readonly { readonly path: string; readonly scope: Scope }[];
};

/** Which of the caller's arguments a guard looks at. */
export type Selector =
  | { readonly of: "any-arg" }
  | { readonly of: "position"; readonly index: number }
  | { readonly of: "flag"; readonly flag: string };

export type CommandRule = { readonly kind: "argv"; readonly at: Span } & (
  | { readonly test: "metacharacters"; readonly inputs: readonly string[] }
  /** `allow-flag` has one rule for a grant; `deny-flag` one for each flag, with its aliases. */
  | { readonly test: "allow-flag" | "deny-flag"; readonly flags: readonly string[] }
  | Readonly<{ test: "when" | "deny-when"; selector: Selector; globs: readonly Glob[]; reason?: string }>
  | { readonly test: "pin"; readonly flag: string; readonly value: string }
  | { readonly test: "sealed" }
  /** The arguments may not go on with `words`, which belong to `tool`: another grant, or a denial. */
  | { readonly test: "route"; readonly words: readonly string[]; readonly tool: string; readonly granted: boolean }
);
