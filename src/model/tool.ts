import type { Limits } from "../base/limits.ts";
import type { Span } from "../base/problem.ts";
import type { Schema } from "../base/schema/schema.ts";
import type { InputRule } from "../decide/rules.ts";
import type { ActionEffect, ActionRequest } from "../kinds/action/types.ts";
import type { CommandEffect, CommandRequest, CommandRule } from "../kinds/command/types.ts";
import type { FileEffect, FileRequest, PathRule } from "../kinds/file/types.ts";
import type { HttpEffect, HttpRequest } from "../kinds/http/types.ts";
import type { McpEffect, McpRequest } from "../kinds/mcp/types.ts";
import type { WebEffect, WebRequest, WebRule } from "../kinds/web/types.ts";

/** The `server-info` tool, which answers from the guard alone. */
export type InfoEffect = { readonly kind: "info" };

/** What a tool does, as a template that a call's arguments complete. */
export type Effect = HttpEffect | CommandEffect | FileEffect | McpEffect | WebEffect | ActionEffect | InfoEffect;
/** An effect completed: everything that will be sent, run or opened, with secrets as references. */
export type Request = HttpRequest | CommandRequest | FileRequest | McpRequest | WebRequest | ActionRequest | InfoEffect;
/** Rules are data, so that deciding, describing and comparing all read the same thing. */
export type Rule = InputRule | CommandRule | PathRule | WebRule;

export type Trait = "reads" | "changes" | "destroys";
export type Surface = "cli" | "mcp" | "api" | "library" | "console";

/** What happens to a result before it is shown, in this order. */
export type Shaping = {
  readonly failWhen?: string;
  /** A result in which one of these RE2 patterns is found is withheld. */
  readonly postCall?: readonly { readonly field: string; readonly patterns: readonly string[]; readonly at: Span }[];
  readonly feedEntries?: number;
  /** The response keys to keep, as an object schema. */
  readonly returns?: Schema;
  readonly select?: string;
  readonly rejectEmpty?: boolean;
};

/** What stands between an allowed call and its effect. */
export type Controls = {
  readonly confirm?: { readonly message: string; readonly at: Span };
  readonly review?: { readonly at: Span };
  readonly cacheMs?: number;
  readonly rate?: { readonly bucket: string; readonly calls: number; readonly perMs: number };
  /** The name of a lease that one call at a time may hold. */
  readonly exclusive?: string;
  readonly unattended?: { readonly reason: string; readonly at: Span };
  readonly sources?: readonly Surface[];
};

/** What every dialect compiles to. */
export type Tool = {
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
  /** The name that an input (by its dotted path) has upstream, where that differs. */
  readonly wireNames?: Readonly<Record<string, string>>;
  readonly rules: readonly Rule[];
  readonly trait: Trait;
  readonly effect: Effect;
  readonly shaping: Shaping;
  readonly controls: Controls;
  readonly limits: Limits;
  /** The words of its `wrap`. */
  readonly wrap: string;
  /** False for a tool from a guardfile that the profile does not trust. */
  readonly trusted: boolean;
  readonly at: Span;
};

/** A tool whose effect is known to be of one kind. */
export type ToolOf<E extends Effect> = Tool & { readonly effect: E };

export const TOOL_NAME = /^[A-Za-z][A-Za-z0-9_-]{0,63}$/;
