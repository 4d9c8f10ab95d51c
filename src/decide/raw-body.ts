import { invalid, isRefusal, type Refusal } from "../base/failure.ts";
import { deeperThan, type Json, parseJson, repeatedKey } from "../base/json.ts";
import { decodeStrictly, quoted } from "../base/text.ts";
import { malformedRequest } from "../model/raw.ts";

/** Deeper JSON could exhaust the stack of whatever walks it. */
const MAX_LEVELS = 256;

export function bodyText(bytes: Uint8Array): string | Refusal {
  return decodeStrictly(bytes) ?? malformedRequest("has a body that is not UTF-8", "send text in UTF-8");
}

/** A body as JSON that has only one reading. */
export function bodyJson(bytes: Uint8Array): { readonly ok: true; readonly value: Json } | Refusal {
  const text = bodyText(bytes);
  if (isRefusal(text)) return text;
  const value = parseJson(text);
  if (value === undefined) return malformedRequest("has a body that is not JSON", "send JSON");
  if (deeperThan(value, MAX_LEVELS)) return malformedRequest("nests too deeply", `use at most ${MAX_LEVELS} levels`);
  const key = repeatedKey(text);
  if (key === undefined) return { ok: true, value };
  return invalid("argument.repeated", `the body has the key ${quoted(key)} twice`, "give it once");
}
