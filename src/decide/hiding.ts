import { sep } from "node:path";
import { type Glob, globCouldMatch, globMatches, parseGlob } from "../base/glob.ts";
import { memoize } from "../base/lazy.ts";
import type { Hidden, Hiding } from "../model/guard.ts";

/** A file system may take two spellings for one name: by case, by composed accents, or by invisible characters. */
export function fold(text: string): string {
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

type Pattern = {
  /** The glob, and the same with all that is below it. */
  readonly folded: readonly Glob[];
  /** Folding can change what a class or a `?` matches, so such a glob is also tried as it was written. */
  readonly exact: readonly Glob[];
  readonly except: readonly Glob[];
};

type Prepared = {
  readonly patterns: readonly Pattern[];
  readonly roots: readonly string[];
  readonly secret: readonly string[];
  readonly unwritable: readonly string[];
  readonly obeyed: readonly string[];
};

function patternOf({ glob, except = [] }: Hidden): Pattern {
  const texts = [glob.text, `${glob.text}/**`];
  return {
    folded: texts.map((text) => parseGlob(fold(text), "file")),
    exact: /[[?]/.test(glob.text) ? texts.map((text) => parseGlob(text, "file")) : [],
    except,
  };
}

const prepare = memoize(
  ({ globs, roots, secret, unwritable, shadows, obeyed }: Hiding): Prepared => ({
    patterns: globs.map(patternOf),
    roots: roots.map(prefixOf),
    secret: secret.map(prefixOf),
    unwritable: [...unwritable, ...shadows].map(prefixOf),
    obeyed: obeyed.map(prefixOf),
  }),
);

/** An exception is never folded: another spelling stays hidden. A folder is spared if something in it could be. */
function spares(exception: Glob, path: string): boolean {
  if (!path.endsWith("/")) return globMatches(exception, path);
  return globMatches(exception, path.slice(0, -1)) || globCouldMatch(exception, path);
}

/**
 * The one test of "hidden", for every reader. `path` is absolute, and ends with `/` only if it is known to be a folder.
 * The globs are read from `root` and from each of `hiding.roots`, so that a second root does not uncover a file. In a
 * folder that is not hidden, each path must still be asked about: an `except` may have spared the folder alone.
 */
export function isHidden(hiding: Hiding, root: string, path: string): boolean {
  const { patterns, roots, secret } = prepare(hiding);
  const written = slashed(path);
  const plain = fold(written);
  if (secret.some((one) => asFolder(plain).startsWith(one))) return true;
  if (patterns.length === 0) return false;
  const hiddenFrom = (base: string): boolean => {
    if (plain.length <= base.length || !plain.startsWith(base)) return false;
    const below = plain.slice(base.length);
    const asWritten = (): string =>
      written
        .split("/")
        .slice(base.split("/").length - 1)
        .join("/");
    return patterns.some(
      ({ folded, exact, except }) =>
        (folded.some((glob) => globMatches(glob, below)) || exact.some((glob) => globMatches(glob, asWritten()))) &&
        !except.some((glob) => spares(glob, asWritten())),
    );
  };
  const own = prefixOf(root);
  return hiddenFrom(own) || roots.some((base) => base !== own && hiddenFrom(base));
}

/** Whether anything below `root` could be hidden. */
export function hidesBelow(hiding: Hiding, root: string): boolean {
  const { patterns, secret } = prepare(hiding);
  return patterns.length > 0 || secret.some((one) => one.startsWith(prefixOf(root)));
}

export const hasExceptions = ({ globs }: Hiding): boolean => globs.some(({ except = [] }) => except.length > 0);

/** Whether `path` is a `.git` or lies in one, under any spelling that some file system takes for it. */
export const isInGit = (path: string): boolean =>
  /git|[^ -~]/i.test(path) && /(^|\/)(\.git|git~1)[. ]*(\/|$)/.test(fold(slashed(path)));

/** Whether nothing may change `path`, which is absolute: `.git`, the policy's files, and its programs. */
export function isUnwritable(hiding: Hiding, path: string): boolean {
  const plain = prefixOf(path);
  return isInGit(path) || prepare(hiding).unwritable.some((one) => plain.startsWith(one));
}

/** Whether `path`, which is absolute, is one that something obeys though its name does not say so. */
export function isAlsoObeyed(hiding: Hiding, path: string): boolean {
  const plain = prefixOf(path);
  return prepare(hiding).obeyed.some((one) => plain.startsWith(one));
}
