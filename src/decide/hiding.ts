import { sep } from "node:path";
import { type Glob, globMatches, parseGlob } from "../base/glob.ts";
import { memoize } from "../base/lazy.ts";
import type { Hiding } from "../model/guard.ts";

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

const prepare = memoize(({ globs, roots, secret, unwritable, shadows }: Hiding): Prepared => {
  const texts = globs.flatMap(({ glob }) => [glob.text, `${glob.text}/**`]);
  return {
    folded: texts.map((text) => parseGlob(fold(text), "file")),
    exact: texts.filter((text) => /[[?]/.test(text)).map((text) => parseGlob(text, "file")),
    roots: roots.map(prefixOf),
    secret: secret.map(prefixOf),
    unwritable: [...unwritable, ...shadows].map(prefixOf),
  };
});

/**
 * The one test of "hidden", for every reader. `path` is absolute, and ends with `/` if it is known to be a folder. The
 * globs are read from `root` and from each of `hiding.roots`, so that a second root does not uncover a file.
 */
export function isHidden(hiding: Hiding, root: string, path: string): boolean {
  const { folded, exact, roots, secret } = prepare(hiding);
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
export function hidesBelow(hiding: Hiding, root: string): boolean {
  const { folded, secret } = prepare(hiding);
  return folded.length > 0 || secret.some((one) => one.startsWith(prefixOf(root)));
}

/** Whether `path` is a `.git` or lies in one, under any spelling that some file system takes for it. */
export const isInGit = (path: string): boolean => /(^|\/)(\.git|git~1)[. ]*(\/|$)/.test(fold(slashed(path)));

/** Whether nothing may change `path`, which is absolute: `.git`, the policy's files, and its programs. */
export function isUnwritable(hiding: Hiding, path: string): boolean {
  const plain = prefixOf(path);
  return isInGit(path) || prepare(hiding).unwritable.some((one) => plain.startsWith(one));
}
