import type { Refusal } from "../base/failure.ts";
import type { JsonObject } from "../base/json.ts";
import type { Guard } from "./guard.ts";
import type { Reach } from "./reach.ts";
import type { Effect, Request, Tool } from "./tool.ts";

/** What a kind of effect may consult while it plans. */
export type Planning = { readonly guard: Guard; readonly tool: Tool };

/** The pure half of a kind of effect. The half that acts lives in `effects/`. */
export type Kind<E extends Effect, R extends Request> = {
  /** Completes the template. The arguments passed the schema; the tool's rules are checked beside this, not before. */
  plan(effect: E, args: JsonObject, planning: Planning): R | Refusal;
  /** Everything that any call of the tool can touch. */
  reaches(effect: E): readonly Reach[];
  /** What this request will touch. */
  touches(request: R): readonly Reach[];
  /** One line for the audit record: never a body, a query value or a secret. */
  target(request: R): string;
  /** The whole request, for a dry run and for a person who approves it. Secrets appear as references. */
  show(request: R): JsonObject;
  /** What the tool does, in plain words: `GET https://host/path`. */
  words(effect: E): string;
};
