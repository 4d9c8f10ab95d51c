import { keyPath } from "../../allowlists/keys.ts";
import { canonicalJson, entries, isList, isObject, type Json } from "../../base/json.ts";

/** `undeclared`: true now, and not in the declaration. `stale`: declared, and no longer true. */
export type Drift = { readonly change: "undeclared" | "stale"; readonly at: string; readonly value: Json };

type Fact = Omit<Drift, "change">;

/** Each element of a list is one fact, so order does not count. */
function factsOf(value: Json, at: string): Fact[] {
  if (isObject(value)) return entries(value).flatMap(([key, inner]) => factsOf(inner, keyPath(at, key)));
  return isList(value) ? value.map((item) => ({ at: `${at}[]`, value: item })) : [{ at, value }];
}

export function driftBetween(declared: Json, actual: Json): Drift[] {
  const text = ({ at, value }: Fact): string => `${at} ${canonicalJson(value)}`;
  const only = (change: Drift["change"], one: Json, other: Json): Drift[] => {
    const known = new Set(factsOf(other, "").map(text));
    return factsOf(one, "").flatMap((fact) => (known.has(text(fact)) ? [] : { change, ...fact }));
  };
  return [...only("undeclared", actual, declared), ...only("stale", declared, actual)];
}
