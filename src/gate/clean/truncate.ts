import { hasParts, isList, type Json, type JsonObject, stringifyJson } from "../../base/json.ts";
import { jsonPrefix } from "../../system/json-prefix.ts";

export const sizeOf = (value: Json): number => Buffer.byteLength(stringifyJson(value));

type Measure = (value: Json) => number;

/** Anything smaller is quicker to measure again than to remember. */
const REMEMBERED_BYTES = 128;

/** Sizes that are exact up to `most`, and otherwise only larger. Nothing is read twice, however deep it lies. */
function measureUpTo(most: number): Measure {
  const known = new Map<Json, number>();
  const measure: Measure = (value) => {
    if (!hasParts(value)) return typeof value === "string" && value.length > most ? value.length : sizeOf(value);
    let size = known.get(value);
    if (size !== undefined) return size;
    size = 1;
    if (isList(value)) for (let at = 0; at < value.length && size <= most; at++) size += measure(value[at] ?? null) + 1;
    else
      for (const key of Object.keys(value)) {
        if (size > most) break;
        if (value[key] !== undefined) size += measure(key) + measure(value[key]) + 2;
      }
    if (size > REMEMBERED_BYTES) known.set(value, size);
    return Math.max(size, 2);
  };
  return measure;
}

/**
 * Cuts a value until its JSON fits in `bytes`, and keeps it valid: a list keeps its first items, text its start, and
 * an object's large members share what its small ones leave.
 */
export function truncate(value: Json, bytes: number, measure = measureUpTo(bytes)): Json {
  if (measure(value) <= bytes) return value;
  if (typeof value === "string") return jsonPrefix(value, bytes);
  if (!hasParts(value)) return null;
  return isList(value) ? truncateList(value, bytes, measure) : truncateObject(value, bytes, measure);
}

function truncateList(items: readonly Json[], bytes: number, measure: Measure): Json[] {
  const kept: Json[] = [];
  let left = bytes - 1;
  for (const item of items) {
    const size = measure(item);
    if (size + 1 > left) return kept.length === 0 && left > 8 ? [truncate(item, left - 1, measure)] : kept;
    kept.push(item);
    left -= size + 1;
  }
  return kept;
}

function truncateObject(members: JsonObject, bytes: number, measure: Measure): Json {
  const sized: { key: string; value: Json; size: number }[] = [];
  let left = bytes - 1;
  // Each member is sure of a little room, so that a wide object keeps its first members rather than all of its keys.
  let promised = 0;
  for (const key of Object.keys(members)) {
    const value = members[key];
    if (value === undefined) continue;
    const [label, size] = [measure(key) + 2, measure(value)];
    if (label + promised + Math.min(size, 64) > left) break;
    left -= label;
    promised += Math.min(size, 64);
    sized.push({ key, value, size });
  }
  for (const [index, member] of sized.toSorted((a, b) => a.size - b.size).entries()) {
    const share = Math.floor(left / (sized.length - index));
    if (member.size > share) member.value = truncate(member.value, share, measure);
    left -= member.size > share ? measure(member.value) : member.size;
  }
  return Object.fromEntries(sized.map(({ key, value }) => [key, value]));
}
