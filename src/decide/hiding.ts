import { sep } from "node:path";
import { type Glob, globMatches, parseGlob } from "../base/glob.ts";
import type { Guard } from "../model/guard.ts";

/** A file system may take two spellings for one name: by case, by composed accents, or by invisible characters. */
function fold(text: string): string {
  if (/^[ -~]*$/.test(text)) return text.toLowerCase();
  return text
    .replace(/[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]/g, "")
    .toUpperCase()
    .toLowerCase()
    .replaceAll("ς", "σ")
    .normalize("NFC");
}

const slashed = (path: string): string => (sep === "/" ? path : path.replaceAll(sep, "/"));
const asFolder = (path: string): string => (path.endsWith("/") ? path : `${path}/`);
const prefixOf = (path: string): string => asFolder(fold(slashed(path)));

type Prepared = {
  /** Each glob, and the same with all that is below it. */
  readonly folded: readonly Glob[];
  /** Folding can change what a class or a `?` matches, so those globs are also tried as they were written. */
  readonly exact: readonly Glob[];
  readonly roots: readonly string[];
  readonly secret: readonly string[];
  readonly unwritable: readonly string[];
};

/** The folders that `hide` is read from, whichever tool asks. */
export function hideRoots({ tools, folders, profile }: Guard): string[] {
  const rules = [...tools.values()].flatMap((tool) => tool.rules);
  const ofTools = rules.flatMap((rule) => (rule.kind === "path" ? [rule.root] : []));
  return [...new Set([...folders, ...profile.readRoots, ...profile.writeRoots, ...ofTools])];
}

const prepared = new WeakMap<Guard, Prepared>();

function prepare(guard: Guard): Prepared {
  const known = prepared.get(guard);
  if (known !== undefined) return known;
  const { globs, secret, unwritable } = guard.hiding;
  const texts = globs.flatMap(({ glob }) => [glob.text, `${glob.text}/**`]);
  const made = {
    folded: texts.map((text) => parseGlob(fold(text), "file")),
    exact: texts.filter((text) => /[[?]/.test(text)).map((text) => parseGlob(text, "file")),
    roots: hideRoots(guard).map(prefixOf),
    secret: secret.map(prefixOf),
    unwritable: unwritable.map(prefixOf),
  };
  prepared.set(guard, made);
  return made;
}

/**
 * Whether nothing may show `path`, which is absolute. End it with `/` if it is known to be a folder. The globs are read
 * from `root` and from each of `hideRoots`, so a second root opens no way round.
 */
export function isHidden(guard: Guard, root: string, path: string): boolean {
  const { folded, exact, roots, secret } = prepare(guard);
  const written = slashed(path);
  const plain = fold(written);
  if (secret.some((one) => asFolder(plain).startsWith(one))) return true;
  if (folded.length === 0) return false;
  const hiddenFrom = (base: string): boolean => {
    if (plain.length <= base.length || !plain.startsWith(base)) return false;
    if (folded.some((glob) => globMatches(glob, plain.slice(base.length)))) return true;
    if (exact.length === 0) return false;
    const below = written.split("/").slice(base.split("/").length - 1);
    return exact.some((glob) => globMatches(glob, below.join("/")));
  };
  const own = prefixOf(root);
  return hiddenFrom(own) || roots.some((base) => base !== own && hiddenFrom(base));
}

/** Whether anything below `root` could be hidden. */
export function hidesBelow(guard: Guard, root: string): boolean {
  const { folded, secret } = prepare(guard);
  return folded.length > 0 || secret.some((one) => one.startsWith(prefixOf(root)));
}

/** Whether `path` is a `.git` or lies in one, under any spelling that some file system takes for it. */
export function isInGit(path: string): boolean {
  return /(^|\/)(\.git|git~1)[. ]*(\/|$)/.test(fold(slashed(path)));
}

/** Whether nothing may change `path`, which is absolute: `.git`, the profile, and all that the compiler read. */
export function isUnwritable(guard: Guard, path: string): boolean {
  const plain = prefixOf(path);
  return isInGit(path) || prepare(guard).unwritable.some((one) => plain.startsWith(one));
}
