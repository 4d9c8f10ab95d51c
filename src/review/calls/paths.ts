import { basename, dirname, relative, sep } from "node:path";
import { type Glob, type GlobStep, parseGlob } from "../../base/glob.ts";
import { memoize } from "../../base/lazy.ts";
import { isWithin } from "../../base/paths.ts";
import { hidesBelow } from "../../decide/hiding.ts";
import { leadsToGrant } from "../../decide/paths.ts";
import type { Guard } from "../../model/guard.ts";
import type { Scope } from "../../model/rules.ts";
import { globLanguage } from "../language/globs.ts";
import { after, either, type Language, prefixed, type Reading } from "../language/language.ts";
import { patternLanguage } from "../language/patterns.ts";
import type { Wanted } from "../language/search.ts";

/** What `plainPath` never gives, and the root itself. */
export const NOT_PLAIN = patternLanguage("[\\x00-\\x1f\\x7f-\\x9f]|(^|/)\\.{0,2}(/|$)");
const IN_GIT = patternLanguage("(?i)(^|/)(\\.git|git~1)[. ]*(/|$)");
const SLASH = 0x2f;

export const wayTo = (from: string, to: string): string => relative(from, to).replaceAll(sep, "/");

/** Paths below `from`, as they are spelt below `to`. */
export function rebased(language: Language, from: string, to: string): Language[] {
  if (from === to) return [language];
  if (isWithin(from, to)) return [after(`${wayTo(from, to)}/`, language)];
  return isWithin(to, from) ? [prefixed(`${wayTo(to, from)}/`, language)] : [];
}

function eitherCase(step: GlobStep): GlobStep {
  const letter = step.kind === "one" ? String.fromCodePoint(step.of.ranges[0]?.[0] ?? 0) : "";
  if (!/^[a-z]$/i.test(letter)) return step;
  const codes = [letter.toLowerCase(), letter.toUpperCase()].map((one) => one.charCodeAt(0));
  return { kind: "one", of: { ranges: codes.map((code) => [code, code]), negated: false } };
}

/** A hidden path hides all below it, and in any case of its letters. With a class or a `?`, that is not certain. */
function hidingGlobs(text: string, perhaps: boolean): Glob[] {
  const written = [text, `${text}/**`].map((one) => parseGlob(one, "file"));
  if (!/[[?]/.test(text)) return written.map((glob) => ({ ...glob, steps: glob.steps?.map(eitherCase) }));
  const lowered = written.map((glob) => parseGlob(glob.text.toLowerCase(), "file"));
  return perhaps ? [...written, ...lowered] : written;
}

const hideLanguages = memoize((guard: Guard) =>
  [false, true].map((perhaps) =>
    globLanguage(guard.hiding.globs.flatMap(({ glob }) => hidingGlobs(glob.text, perhaps))),
  ),
);

/** What the `hide` globs cover below `root`: for certain, or else perhaps. */
export function hiddenBy(guard: Guard, root: string, perhaps = false): Language[] {
  const language = hideLanguages(guard)[Number(perhaps)];
  if (language === undefined || guard.hiding.globs.length === 0) return [];
  return [...new Set([root, ...guard.hiding.roots])].flatMap((base) => rebased(language, base, root));
}

/** These absolute paths and all below them, as they are spelt below `root`. */
export function subtrees(paths: readonly string[], root: string): Language[] {
  if (paths.some((path) => isWithin(path, root))) return [patternLanguage("")];
  const texts = paths.filter((path) => isWithin(root, path)).map((path) => wayTo(root, path));
  const globs = texts.flatMap((text) => [text, `${text}/`].map((one) => one.replace(/[*?[\\]/g, "\\$&")));
  const parsed = globs.map((text) => parseGlob(text.endsWith("/") ? `${text}**` : text, "file"));
  return texts.length === 0
    ? []
    : [globLanguage(parsed.map((glob) => ({ ...glob, steps: glob.steps?.map(eitherCase) })))];
}

/** What a guard keeps from being written, but for the named file itself: OLD and NEW stand in for each other. */
export function keptUnwritable({ hiding, folders, name }: Guard): string[] {
  const isNamed = (path: string): boolean =>
    folders.includes(dirname(path)) && basename(path).replace(/(\.mcp|\.guardfile)?\.kdl$/, "") === name;
  return hiding.unwritable.filter((path) => !isNamed(path));
}

/** The paths below a scope's root that are refused whatever it grants. */
export function barred(guard: Guard, { root, access }: Pick<Scope, "root" | "access">, perhaps = false): Language[] {
  const unwritable = access !== "write" ? [] : perhaps ? keptUnwritable(guard) : guard.hiding.unwritable;
  return [
    ...hiddenBy(guard, root, perhaps),
    ...subtrees([...guard.hiding.secret, ...unwritable], root),
    ...(access === "write" || hidesBelow(guard.hiding, root) ? [IN_GIT] : []),
  ];
}

/** The files of a scope, and the folders on the way to them. */
export function withFolders(scope: Scope): Language {
  const files = globLanguage(scope.globs);
  const read = (reading: Reading | undefined): Reading | undefined =>
    reading && {
      ...reading,
      accepts:
        [...(reading.next(SLASH)?.cuts() ?? [])].length > 0 || (reading.next(SLASH)?.next(0x78) ?? false) !== false,
      next: (code) => read(reading.next(code)),
    };
  return either([files, { has: (text) => leadsToGrant(scope, text), start: () => read(files.start()) }]);
}

/** The files that a scope reaches. */
export function filesOf(guard: Guard, scope: Scope): Wanted {
  return { within: [globLanguage(scope.globs)], outside: [NOT_PLAIN, ...barred(guard, scope)] };
}
