import { isList, isObject, type Json, type JsonObject, put } from "../../base/json.ts";
import type { Guard } from "../../model/guard.ts";

const BUDGET = 8192;
const MAX_LISTED = 32;

/** The lengths of the lists in a result, by dotted path: through four levels of keys, and not inside lists. */
function itemsOf(result: Json): JsonObject | undefined {
  const items: Record<string, number> = {};
  let count = 0;
  const visit = (value: Json | undefined, path: string, levels: number): void => {
    if (count === MAX_LISTED || path.length > 100) return;
    if (isList(value)) {
      put(items, path || "result", value.length);
      count++;
    } else if (isObject(value) && levels > 0) {
      for (const key in value)
        if (typeof value[key] === "object") visit(value[key], path === "" ? key : `${path}.${key}`, levels - 1);
    }
  };
  visit(result, "", 4);
  return count === 0 ? undefined : items;
}

/** What the profile left out, and what untrusted files hid. Absent under `local`. */
function profileCoverage({ profile, filtered, hiding }: Guard): JsonObject | undefined {
  if (profile.kind === "local") return undefined;
  const first = <T extends Json>(all: readonly T[]): Json[] => [
    ...all.slice(0, MAX_LISTED),
    ...(all.length > MAX_LISTED ? [{ more: all.length - MAX_LISTED }] : []),
  ];
  const hidden = hiding.globs.filter(({ trusted }) => !trusted).map(({ glob }) => glob.text.slice(0, 200));
  const dropped = first(filtered.dropped);
  return { name: profile.name, dropped, ignored: first(filtered.ignored), hidden_by_repository: first(hidden) };
}

/** `whole` is the result before any cut, and `size` the bytes of its JSON. `said` is the effect's own coverage. */
export function coverageOf(guard: Guard, whole: Json, size: number, said: JsonObject): JsonObject {
  const bytes = typeof said.bytes === "number" ? said.bytes : size;
  const items = itemsOf(whole);
  const profile = profileCoverage(guard);
  const coverage: Record<string, Json> = { truncated: false, bytes, over_budget: bytes > BUDGET };
  if (items !== undefined) coverage.items = items;
  for (const key in said) if (said[key] !== undefined) coverage[key] = said[key];
  if (profile !== undefined) coverage.profile = profile;
  return coverage;
}

export function cutCoverage(shownBytes: number, limit: number): JsonObject {
  const hint =
    "the result was cut to fit: ask for less (a page, a range, a filter), or have the grant `select` what matters";
  return { truncated: true, cut: { limit: "result-bytes", bytes: limit, shown_bytes: shownBytes, hint } };
}
