import { relative, sep } from "node:path";
import { type Json, stringifyJson } from "../../base/json.ts";
import { isWithin } from "../../base/paths.ts";
import { listed } from "../../base/text.ts";
import type { Guard } from "../../model/guard.ts";

/** Each once, in an order that does not depend on the order of the guardfile. */
export function distinct<T extends Json>(items: readonly T[]): T[] {
  const byText = new Map(items.map((item) => [stringifyJson(item), item]));
  return [...byText].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, item]) => item);
}

export const named = (names: readonly string[]): string => listed(distinct(names), "and");

/** A path as it reads from any checkout: absolute only where a file spells it so, else from the first guardfile's folder. */
export function portable(guard: Guard, path: string): string {
  const [folder = ""] = guard.folders;
  const spelt = [...guard.sources.values()].some((text) => text.includes(`"${path}"`) || text.includes(`"${path}/"`));
  if (!path.includes(sep) || (spelt && !isWithin(folder, path))) return path;
  return relative(folder, path).replaceAll(sep, "/") || ".";
}
