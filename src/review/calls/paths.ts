import { dirname } from "node:path";
import { type Glob, type GlobStep, parseGlob } from "../../base/glob.ts";
import { memoize } from "../../base/lazy.ts";
import { isWithin, relativePath } from "../../base/paths.ts";
import type { Span } from "../../base/problem.ts";
import { hidesBelow } from "../../decide/hiding.ts";
import { leadsToGrant } from "../../decide/paths.ts";
import type { Guard, Hidden } from "../../model/guard.ts";
import { guardNameOf } from "../../model/guard.ts";
import type { Scope } from "../../model/rules.ts";
import { globLanguage } from "../language/globs.ts";
import { after, either, type Language, prefixed, type Reading, without } from "../language/language.ts";
import { patternLanguage } from "../language/patterns.ts";
import type { Wanted } from "../language/search.ts";

/** What `plainPath` never gives, and the root itself. */
export const NOT_PLAIN = patternLanguage("[\\x00-\\x1f\\x7f-\\x9f]|(^|/)\\.{0,2}(/|$)");
const IN_GIT = patternLanguage("(?i)(^|/)(\\.git|git~1)[. ]*(/|$)");
const SLASH = 0x2f;

/** Paths below `from`, as they are spelt below `to`. */
export function rebased(language: Language, from: string, to: string): Language[] {
  if (from === to) return [language];
  if (isWithin(from, to)) return [after(`${relativePath(from, to)}/`, language)];
  return isWithin(to, from) ? [prefixed(`${relativePath(to, from)}/`, language)] : [];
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

/** What these globs cover, before any exception. */
export const hideLanguage = (globs: readonly Hidden[], perhaps: boolean): Language =>
  globLanguage(globs.flatMap(({ glob }) => hidingGlobs(glob.text, perhaps)));

/** The globs of each `hide` node that has exceptions. */
export function exceptingNodes({ hiding }: Guard): { globs: Hidden[]; except: readonly Glob[]; at: Span }[] {
  const nodes = new Map(hiding.globs.map(({ at, except = [] }) => [except, at]));
  return [...nodes]
    .filter(([except]) => except.length > 0)
    .map(([except, at]) => ({ globs: hiding.globs.filter((one) => one.except === except), except, at }));
}

function hiddenLanguage(guard: Guard, perhaps: boolean, spared: (except: readonly Glob[]) => Language): Language {
  const plain = guard.hiding.globs.filter(({ except = [] }) => except.length === 0);
  const others = exceptingNodes(guard).map(({ globs, except }) =>
    without(hideLanguage(globs, perhaps), spared(except)),
  );
  return either([hideLanguage(plain, perhaps), ...others]);
}

const hideLanguages = memoize((guard: Guard) => ({
  certain: hiddenLanguage(guard, false, globLanguage),
  perhaps: hiddenLanguage(guard, true, globLanguage),
  folders: hiddenLanguage(guard, false, (globs) => withFolders({ globs })),
}));

function fromEveryRoot({ hiding }: Guard, root: string, language: Language): Language[] {
  if (hiding.globs.length === 0) return [];
  return [...new Set([root, ...hiding.roots])].flatMap((base) => rebased(language, base, root));
}

/** What the `hide` globs cover below `root`: for certain, or else perhaps. */
export function hiddenBy(guard: Guard, root: string, perhaps = false): Language[] {
  return fromEveryRoot(guard, root, hideLanguages(guard)[perhaps ? "perhaps" : "certain"]);
}

/** The folders below `root` that are hidden as a whole: no exception could match in them. */
export function hiddenFolders(guard: Guard, root: string): Language[] {
  return fromEveryRoot(guard, root, hideLanguages(guard).folders);
}

/** These absolute paths and all below them, as they are spelt below `root`. */
export function subtrees(paths: readonly string[], root: string): Language[] {
  if (paths.some((path) => isWithin(path, root))) return [patternLanguage("")];
  const texts = paths.filter((path) => isWithin(root, path)).map((path) => relativePath(root, path));
  const globs = texts.flatMap((text) => [text, `${text}/`].map((one) => one.replace(/[*?[\\]/g, "\\$&")));
  const parsed = globs.map((text) => parseGlob(text.endsWith("/") ? `${text}**` : text, "file"));
  return texts.length === 0
    ? []
    : [globLanguage(parsed.map((glob) => ({ ...glob, steps: glob.steps?.map(eitherCase) })))];
}

/** What a guard keeps from being written, but for the named file itself: OLD and NEW stand in for each other. */
export function keptUnwritable({ hiding, folders, name }: Guard): string[] {
  const isNamed = (path: string): boolean => folders.includes(dirname(path)) && guardNameOf(path) === name;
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
export function withFolders(scope: Pick<Scope, "globs">): Language {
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
