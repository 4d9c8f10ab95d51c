import { isList, type Json, type JsonObject, own, put } from "../base/json.ts";
import type { Diagnostics } from "./diagnostics.ts";
import { keyPath } from "./keys.ts";
import type { Leaf } from "./table.ts";
import type { Branch } from "./tree.ts";

type Maybe = Json | undefined;

const items = (value: Maybe): readonly Json[] => (isList(value) ? value : []);

function combineLeaf({ combine, default: fallback }: Leaf, config: Maybe, caller: Maybe): Maybe {
  // A default holds a config down just as the caller's own value would.
  const ours = caller ?? fallback;
  if (config === undefined) return combine === "union" && ours ? [...new Set(items(ours))] : ours;
  switch (combine) {
    case "take":
      return config;
    case "validate":
      return ours ?? config;
    case "union":
      return [...new Set([...items(ours), ...items(config)])];
    case "minimum":
      return Math.min(Number(config), Number(ours ?? config));
    case "stay-true":
      return config === true || ours !== false;
  }
}

/** Combines a filtered config with the caller's filtered settings, and fills in defaults. The result is fresh and frozen. */
export function combine(
  branch: Branch<Leaf>,
  [config, caller]: readonly [Maybe, Maybe],
  at: string,
  diagnostics: Diagnostics,
): JsonObject {
  const combined: Record<string, Json> = {};
  for (const [key, member] of branch.members) {
    const where = keyPath(at, key);
    const theirs = own(config, key);
    const ours = own(caller, key);
    let value: Maybe;
    if (member.leaf !== undefined) {
      value = combineLeaf(member.leaf, theirs, ours);
      if (!member.list && theirs !== undefined && theirs !== value) diagnostics.add(where, "leaf.overridden");
    } else if (member.list) {
      // Elements have nothing to be paired by, so such a list is taken whole, in its order.
      const whole = theirs ?? ours;
      value = whole && items(whole).map((item) => combine(member, [item, undefined], where, diagnostics));
    } else {
      const inner = combine(member, [theirs, ours], where, diagnostics);
      value = Object.keys(inner).length === 0 ? undefined : inner;
    }
    if (value !== undefined) put(combined, key, isList(value) ? Object.freeze([...value]) : value);
  }
  return Object.freeze(combined);
}
