import { basename, dirname, join, resolve } from "node:path";
import { blocked, type Refusal } from "../../../base/failure.ts";
import { realPath } from "../../../system/files.ts";
import { isFolder } from "../../../system/programs.ts";
import { inParent } from "../../../system/scoped-files.ts";

/** Where a repository keeps things, found without asking git, which would read the repository's config to answer. */
export type Repository = {
  /** The top of the work tree, or a bare repository's own folder. */
  readonly top: string;
  readonly bare: boolean;
  /** Holds `HEAD` and the index. */
  readonly gitDir: string;
  /** Holds objects, refs and config. It differs from `gitDir` in a linked work tree. */
  readonly commonDir: string;
  /** The text of its config. */
  readonly config: string;
};

const MAX_CONFIG = 1024 * 1024;
/** Git quotes a line of these when it cannot read it, so as links they could show any file. */
const QUOTED_IN_ERRORS = ["packed-refs", "shallow", "objects/info/alternates"];

function textAt(folder: string, path: string): string | undefined {
  const content = inParent(folder, path, (parent, name) => parent.read(name, MAX_CONFIG));
  return typeof content === "string" ? undefined : content.bytes.toString();
}

function gitDirAt(folder: string): string | undefined {
  if (isFolder(join(folder, ".git"))) return realPath(join(folder, ".git"));
  const named = /^gitdir: (.+)/.exec(textAt(folder, ".git") ?? "")?.[1];
  return named === undefined ? undefined : realPath(resolve(folder, named.trim()));
}

function isBare(folder: string): boolean {
  return isFolder(join(folder, "objects")) && isFolder(join(folder, "refs")) && textAt(folder, "HEAD") !== undefined;
}

function hasLink(commonDir: string): boolean {
  return QUOTED_IN_ERRORS.some((path) => {
    const stats = inParent(realPath(join(commonDir, dirname(path))), basename(path), (folder, name) =>
      folder.stat(name),
    );
    return typeof stats !== "string" && stats.isSymbolicLink();
  });
}

export function findRepository(cwd: string): Repository | Refusal {
  let top = cwd;
  let gitDir = gitDirAt(top);
  while (gitDir === undefined && dirname(top) !== top) {
    top = dirname(top);
    gitDir = gitDirAt(top);
  }
  // A folder that merely looks like a repository never stands in for the real one around it.
  const bare = gitDir === undefined && isBare(cwd);
  if (bare) [top, gitDir] = [cwd, cwd];
  if (gitDir === undefined)
    return blocked("git.no-repository", "cwd is not in a git repository", "point the wrap's `cwd` at one");
  const common = textAt(gitDir, "commondir")?.trim();
  const commonDir = common === undefined ? gitDir : realPath(resolve(gitDir, common));
  if (hasLink(commonDir))
    return blocked("git.unsafe", "the repository keeps one of git's own lists behind a link", "clone it afresh");
  return { top, bare, gitDir, commonDir, config: textAt(commonDir, "config") ?? "" };
}
