import type { Failure, Refusal } from "../base/failure.ts";
import { isObject, type Json, type JsonObject, parseJson, stringifyJson } from "../base/json.ts";
import type { Redirect } from "../kinds/http/policy/redirect.ts";

export type Body =
  | { readonly form: "json"; readonly value: Json /** Nothing came; `value` only says so. */; readonly empty?: boolean }
  | { readonly form: "bytes"; readonly mimeType: string; readonly bytes: Uint8Array }
  /** An upstream MCP server's result, in its own shape. */
  | { readonly form: "mcp"; readonly value: JsonObject };

/** What an effect got, before the gate cleans it. `coverage` says what the effect itself cut, hid or knows of more. */
export type Reply = { readonly ok: true; readonly body: Body; readonly coverage: JsonObject };

/** An effect never decides: it hands a redirect back, and the gate takes that through `decide`. */
export type Outcome = Reply | Refusal | { readonly ok: true; readonly redirect: Redirect };

export type Success = {
  readonly ok: true;
  /** `media` is `{type: "image" | "blob", mimeType, data}`, in base64. `mcp` is an upstream's result in its own shape. */
  readonly form: "json" | "media" | "mcp";
  readonly coverage: JsonObject;
  readonly result: Json;
  /** `result` as compact JSON, which the gate had to make anyway. */
  readonly text: string;
};

export type Result = Success | Refusal;

/** The JSON that every surface gives: `{"coverage", "result"}`, an upstream's own result, or `{"error"}`. */
export function envelope(result: Result): string {
  if (!result.ok) return stringifyJson({ error: result.error });
  return result.form === "mcp" ? result.text : `{"coverage":${stringifyJson(result.coverage)},"result":${result.text}}`;
}

/** A result as the state keeps it, for a replay or for a run. */
export function serialize(result: Result): JsonObject {
  return result.ok ? { form: result.form, coverage: result.coverage, text: result.text } : { error: result.error };
}

export function deserialize(kept: Json | undefined): Result | undefined {
  if (!isObject(kept)) return undefined;
  if (kept.error !== undefined) return { ok: false, error: kept.error as Failure };
  const { form, coverage, text } = kept as Pick<Success, "form" | "coverage" | "text">;
  return { ok: true, form, coverage, text, result: parseJson(text) ?? null };
}
