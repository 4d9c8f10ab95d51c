import { relative, sep } from "node:path";
import { globMatches, parseGlob } from "../base/glob.ts";
import { isWithin } from "../decide/ceiling.ts";
import type { Hiding } from "../model/guard.ts";
import type { Profile } from "../model/profile.ts";
import type { Value } from "../model/value.ts";
import type { Sources } from "./loader.ts";

export function hideOf(profile: Profile): Hiding["globs"] {
  const at = { file: `profile ${profile.name}`, line: 1, column: 1 };
  return profile.hide.map((text) => ({ glob: parseGlob(text, "file"), trusted: true, at }));
}

/** The files that values are read from, with links resolved. */
export function valueFiles(values: readonly Value[], sources: Sources): string[] {
  const all = values.flatMap((value) => value.sources);
  return all
    .filter(({ provider, exec }) => provider === "file" && exec === undefined)
    .map(({ address }) => sources.real(address));
}

/** What the compiler must not read for an untrusted file, as a parent or a document could show it. */
export function keptFromUntrusted(
  profile: Profile,
  roots: readonly string[],
  secret: readonly string[],
): (path: string) => boolean {
  const globs = profile.hide.map((text) => parseGlob(text.toLowerCase(), "file"));
  const hiddenIn = (root: string, path: string): boolean => {
    const segments = relative(root, path).toLowerCase().split(sep);
    return segments.some((_, at) => globs.some((glob) => globMatches(glob, segments.slice(0, at + 1).join("/"))));
  };
  const callers = [...secret, ...profile.trust, ...(profile.file === undefined ? [] : [profile.file])];
  return (path) =>
    callers.some((one) => isWithin(one, path)) || roots.some((root) => isWithin(root, path) && hiddenIn(root, path));
}
