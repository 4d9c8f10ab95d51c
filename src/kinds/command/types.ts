import type { Glob } from "../../base/glob.ts";
import type { Span } from "../../base/problem.ts";
import type { Sandbox } from "../../model/sandbox.ts";
import type { Template } from "../../model/value.ts";
import type { Scope } from "../file/types.ts";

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

export type GitVerb = "status" | "log" | "diff" | "show";

/** What a command needs to start, apart from its arguments. */
export type Launch = {
  /** A name to find on PATH, or an absolute path. */
  readonly bin: string;
  readonly sha256?: string;
  /** Files in `argv`, which must still be what the compiler read. */
  readonly embedded: readonly { readonly path: string; readonly sha256: string }[];
  /** Absolute. Without it the program starts where remit did. */
  readonly cwd?: string;
  readonly env: readonly (readonly [name: string, value: Template])[];
  readonly passEnv: readonly string[];
  readonly sandbox?: Sandbox;
};

export type CommandEffect = Launch & {
  readonly kind: "command";
  /** The name under which `remit shim` installs it. */
  readonly shim: string;
  /** `argv-prefix`, then the granted words or `argv`. */
  readonly argv: readonly Argument[];
  readonly inputs: readonly CommandInput[];
  /** The input `args` follows `argv`. False with typed inputs, and when sealed. */
  readonly free: boolean;
  readonly grammar: FlagGrammar;
  /** The git adapter makes the arguments, and runs it. */
  readonly git?: GitVerb;
};

export type CommandRequest = Launch & {
  readonly kind: "command";
  /** All that follows the program. */
  readonly argv: readonly string[];
  /** The granted words and the names of the caller's flags, for the record. */
  readonly summary: readonly string[];
  /** The values of path inputs, to be checked again with links resolved. */
  readonly paths: readonly { readonly path: string; readonly scope: Scope }[];
  /** `file` is set when one file's content is asked for; `argv` then looks up its id. */
  readonly git?: { readonly verb: GitVerb; readonly patch: boolean; readonly file?: string };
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
  | {
      readonly test: "when" | "deny-when";
      readonly selector: Selector;
      readonly globs: readonly Glob[];
      readonly reason?: string;
    }
  | { readonly test: "pin"; readonly flag: string; readonly value: string }
  | { readonly test: "sealed" }
  /** The arguments may not go on with `words`, which belong to `tool`: another grant, or a denial. */
  | { readonly test: "route"; readonly words: readonly string[]; readonly tool: string; readonly granted: boolean }
);
