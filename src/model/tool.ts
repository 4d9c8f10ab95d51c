import type { JsonObject } from "../base/json.ts";
import type { Limits } from "../base/limits.ts";
import type { Span } from "../base/problem.ts";
import type { Schema } from "../base/schema/schema.ts";
import type { Effect, Kind, KindRule } from "../kinds/types.ts";
import type { SharedRule } from "./rules.ts";

export type Rule = SharedRule | KindRule;

/** From the most powerful to the least. */
export const TRAITS = ["destroys", "changes", "reads"] as const;
export type Trait = (typeof TRAITS)[number];

/** What happens to a result before it is shown, in this order. */
export type Shaping = {
  readonly failWhen?: string;
  /** What `failWhen` sees beside the call's inputs. */
  readonly variables?: JsonObject;
  /** A result in which one of these RE2 patterns is found is withheld. */
  readonly postCall?: readonly { readonly field: string; readonly patterns: readonly string[]; readonly at: Span }[];
  readonly feedEntries?: number;
  /** The response keys to keep, as an object schema. */
  readonly returns?: Schema;
  readonly select?: string;
  readonly rejectEmpty?: boolean;
  /** `web-content`: the request goes on to the open web, and the result is given as fenced text. */
  readonly webContent?: boolean;
};

/** What stands between an allowed call and its effect. */
export type Controls = {
  readonly confirm?: { readonly message: string; readonly at: Span };
  readonly review?: { readonly at: Span };
  readonly cacheMs?: number;
  readonly rate?: { readonly bucket: string; readonly calls: number; readonly perMs: number };
  /** The name of a lease that one call at a time may hold. */
  readonly exclusive?: string;
  /** Why the tool has no `attended` rule. */
  readonly unattended?: { readonly reason: string; readonly at: Span };
};

/** What every dialect compiles to. */
export type Tool<K extends Kind = Kind> = {
  readonly name: string;
  readonly description: string;
  /** The command words that also name it at a terminal: `issue list`, `log`. */
  readonly words: readonly string[];
  /** The inputs that bare values fill at a terminal, in order. A list input takes all that remain. */
  readonly positionals: readonly string[];
  /** Enforced on every call. */
  readonly schema: Schema;
  /** Shown to agents in place of `schema`, where that is too large or too subtle for them. */
  readonly shown?: Schema;
  /** The line that declares each input, where the guardfile does. */
  readonly declared?: readonly { readonly input: string; readonly at: Span }[];
  /** The name that an input (by its dotted path) has upstream, where that differs. */
  readonly wireNames?: Readonly<Record<string, string>>;
  /** The inputs in which null may mean "clear this", and so is never taken to mean "not given". */
  readonly keepsNull?: readonly string[];
  /** The names that `restrict … in` or `like` binds for this tool, in lower case. A `pin` may not set one. */
  readonly restricted?: readonly string[];
  readonly rules: readonly Rule[];
  readonly trait: Trait;
  readonly effect: Effect<K>;
  /** Set while only its upstream knows its schema: the key, in `guard.discovery`, of the call that asks for it. */
  readonly discovery?: string;
  /**
   * Set for a tool that stands for a program at a terminal. `shim` is the program's name. With `verbatim` all
   * arguments are the program's own, and with `attaches` the program can take the terminal over.
   */
  readonly cli?: { readonly shim: string; readonly verbatim: boolean; readonly attaches: boolean };
  /** A route, a tunnel or a git operation: only a request at the proxy reaches it, and it is never listed. */
  readonly proxyOnly?: boolean;
  /** Whether the word `changes` covers it, where its trait and its reach do not tell. */
  readonly sender?: boolean;
  /** The inputs that rules hold lie inside a document that the agent writes. Its kind finds them, and holds them to `restrict`. */
  readonly takesDocument?: true;
  /** Inputs that say the others again in a protocol's own terms, and that an `except` need not name. */
  readonly implied?: readonly string[];
  /** The tool that it serves, as a completion serves a prompt. An `after` block that names that one holds it too. */
  readonly serves?: string;
  readonly shaping: Shaping;
  readonly controls: Controls;
  readonly limits: Limits;
  /** The words of its `wrap`. */
  readonly wrap: string;
  /** False for a tool from a guardfile that the profile does not trust. */
  readonly trusted: boolean;
  readonly at: Span;
};

export const TOOL_NAME = /^[A-Za-z][A-Za-z0-9_-]{0,63}$/;

/** Whether a tool is a command whose output nothing has to shape, check or keep, so that it may go straight to a terminal. */
export function printsDirectly({ cli, shaping, controls }: Tool): boolean {
  return cli !== undefined && [...Object.values(shaping), controls.review, controls.cacheMs].every((one) => !one);
}
