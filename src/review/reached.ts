import { sep } from "node:path";
import { type Json, stringifyJson } from "../base/json.ts";
import { isWithin, relativePath } from "../base/paths.ts";
import { listed } from "../base/text.ts";
import { reachesOf } from "../kinds/policies.ts";
import { everyTool, type Guard } from "../model/guard.ts";
import type { Reach } from "../model/reach.ts";
import { visiblePaths } from "../model/sandbox.ts";
import type { Tool } from "../model/tool.ts";
import { isFileSource, type Source } from "../model/value.ts";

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
  return relativePath(folder, path) || ".";
}

/** Something that a tool can touch. */
export type Reached<K extends Reach["kind"]> = { readonly tool: Tool; readonly reach: Extract<Reach, { kind: K }> };

export function reached<K extends Reach["kind"]>(guard: Guard, kind: K): Reached<K>[] {
  return everyTool(guard).flatMap((tool) =>
    reachesOf(tool)
      .filter((reach): reach is Extract<Reach, { kind: K }> => reach.kind === kind)
      .map((reach) => ({ tool, reach })),
  );
}

/** Every place that a value may be read from: the guardfiles' own, and the profile's. */
export const valueSources = (guard: Guard): Source[] => guard.values.flatMap((value) => value.sources);

function pathsOf(reach: Reach): string[] {
  switch (reach.kind) {
    case "host":
      return [];
    case "folder":
      return [reach.root];
    case "database":
      return reach.driver === "sqlite" ? [reach.file ?? reach.folder] : [];
    case "program": {
      const { cwd, sandbox } = reach.program;
      const mounts = sandbox?.filesystem ? visiblePaths(sandbox.filesystem) : [];
      return [...(cwd === undefined ? [] : [cwd]), ...mounts.map(({ path }) => path)];
    }
  }
}

/** Every file and folder that a guard would use at run time, as an absolute path. */
export function pathsNamedBy(guard: Guard): string[] {
  return [
    ...everyTool(guard).flatMap(reachesOf).flatMap(pathsOf),
    ...valueSources(guard)
      .filter(isFileSource)
      .map(({ address }) => address),
    ...[...(guard.agent?.read ?? []), ...(guard.agent?.write ?? [])].map(({ path }) => path),
  ];
}
