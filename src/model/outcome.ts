import { denied, type Failure, failed, type Refusal, type Sent } from "../base/failure.ts";
import { isObject, type Json, type JsonObject, own, parseJson, stringifyJson } from "../base/json.ts";
import { valuesAt } from "../base/schema/schema.ts";
import type { RawReply } from "./raw.ts";
import type { Tool } from "./tool.ts";

export type Body =
  /** With `empty`, nothing came and `value` only says so. `primary` is the member that `reject-empty` looks at. */
  | { readonly form: "json"; readonly value: Json; readonly empty?: boolean; readonly primary?: string }
  | { readonly form: "bytes"; readonly mimeType: string; readonly bytes: Uint8Array }
  /** An upstream MCP server's result, in its own shape. A `list` is bounded by body-bytes, as no model is shown it. */
  | { readonly form: "mcp"; readonly value: JsonObject; readonly list?: boolean };

/** Where an upstream pointed, as facts for `decide`. */
export type Redirect = {
  /** Absolute, with no fragment. */
  readonly url: string;
  readonly sameOrigin: boolean;
  /** The part of its path below the base URL, if it lies there. */
  readonly belowBase?: string;
};

export function redirectRefused(
  why = "to a URL that this grant does not allow",
  hint = "ask for the new place directly, or have the guardfile allow it",
): Refusal {
  return denied("redirect.refused", `the upstream redirected ${why}`, hint);
}

/** What an effect got, before the gate cleans it. `coverage` says what the effect itself cut, hid or knows of more. */
export type Reply = Readonly<{ ok: true; body: Body; coverage: JsonObject; raw?: RawReply; nextPage?: Redirect }>;

/** An effect never decides: it hands a redirect back, and the gate takes that through `decide`. */
export type Outcome = Reply | Refusal | Redirected;

export type Redirected = { readonly ok: true; readonly redirect: Redirect };

export type Success = {
  readonly ok: true;
  /** `media` is `{type: "image" | "blob", mimeType, data}`, in base64. `mcp` is an upstream's result in its own shape. */
  readonly form: "json" | "media" | "mcp";
  readonly coverage: JsonObject;
  readonly result: Json;
  /** `result` as compact JSON, which the gate had to make anyway. */
  readonly text: string;
  /** For the proxy: the upstream's own reply, masked, with the result as its body where the grant shapes it. */
  readonly raw?: RawReply;
  /** The labels of the redirect that it came from. The call's own arguments may be exempt from them. */
  readonly labels?: readonly string[];
};

export type Result = Success | Refusal;

/** The JSON that every surface gives: `{"coverage", "result"}`, an upstream's own result, or `{"error"}`. */
export function envelope(result: Result): string {
  if (!result.ok) return stringifyJson({ error: result.error });
  return result.form === "mcp" ? result.text : `{"coverage":${stringifyJson(result.coverage)},"result":${result.text}}`;
}

export const textsOf = (result: Json): string[] =>
  valuesAt(result, ["content", "text"]).filter((text) => typeof text === "string");

/** What an action or `remember` sees of a result. Of an MCP server's, the structured content, or else each text, as JSON if it is that. */
export function dataOf({ form, result }: Success): Json {
  if (form !== "mcp") return result;
  const data = textsOf(result).map((text) => parseJson(text) ?? text);
  return own(result, "structuredContent") ?? (data.length === 1 ? (data[0] ?? null) : data);
}

/** A result as the state keeps it, for a replay or for a background action. */
export function serialize(result: Result): JsonObject {
  if (!result.ok) return { error: result.error };
  const { form, coverage, text, labels } = result;
  return { form, coverage, text, ...(labels && { labels }) };
}

export function deserialize(kept: Json | undefined): Result | undefined {
  if (!isObject(kept)) return undefined;
  if (kept.error !== undefined) return { ok: false, error: kept.error as Failure };
  const { form, coverage, text, labels } = kept as Pick<Success, "form" | "coverage" | "text" | "labels">;
  return { ok: true, form, coverage, text, ...(labels && { labels }), result: parseJson(text) ?? null };
}

export const jsonReply = (value: Json, coverage: JsonObject = {}): Reply => ({
  ok: true,
  body: { form: "json", value },
  coverage,
});

export function tooManyRedirects(max: number): Refusal {
  const hint = "ask for the final address directly";
  return failed("redirect.too-many", `the upstream redirected more than ${max} times`, hint);
}

/** A failure with no `sent` was refused before anything left. */
export const sentOf = (result: Result): Sent => (result.ok ? "yes" : (result.error.sent ?? "no"));

/** Adds `sent` to the failure of an allowed call. For a change, the hint then says whether it is safe to call again. */
export function sayIfSent({ trait }: Tool, { error, ...refusal }: Refusal, sent: Sent): Refusal {
  const advice = {
    no: error.class === "failed" && "nothing was sent",
    // Git's tools have only looked at the repository by the time they refuse. An action says itself what its steps did.
    yes:
      error.class !== "failed" &&
      !(/^(git|path)\./.test(error.code) || "step" in error.details) &&
      "the request was sent, so calling again repeats it",
    unknown: "it may have taken effect: check before calling again",
  }[sent];
  const plain = trait === "reads" || !advice || error.hint.includes(advice);
  return { ...refusal, error: { ...error, hint: plain ? error.hint : `${error.hint}; ${advice}`, sent } };
}
