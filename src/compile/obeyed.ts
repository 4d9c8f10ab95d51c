// What a client or git obeys though its name does not say so: the target of a link, and what git's config names.

import { homedir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { isWithin } from "../base/paths.ts";
import { obeyedAmong } from "../decide/obeyed.ts";
import { fromHome, pathExists, readWhole, realPath } from "../system/files.ts";
import { userGitFile } from "../system/git-config.ts";
import { endOf, linksFrom, namesIn } from "../system/links.ts";

const [MAX_CONFIGS, CONFIG_BYTES] = [64, 1024 * 1024];
/** Compiling starts no program, so git is not asked. Any key of these names counts, whatever its section. */
const NAMING = /(?:^|\])[ \t]*(hookspath|fsmonitor|path)[ \t]*=[ \t]*(?:"([^"\n]*)"|([^#;\n]*))/gim;

function textOf(path: string): string {
  const bytes = readWhole(path, CONFIG_BYTES);
  return typeof bytes === "string" ? "" : new TextDecoder().decode(bytes);
}

/** The top of the work tree that holds `folder`, and the folder of its config and hooks. */
function repositoryAround(folder: string): { readonly top: string; readonly common: string } | undefined {
  const dotGit = join(folder, ".git");
  if (!pathExists(dotGit)) return dirname(folder) === folder ? undefined : repositoryAround(dirname(folder));
  const gitDir = resolve(folder, /^gitdir: (.+)/.exec(textOf(dotGit))?.[1]?.trim() ?? dotGit);
  return { top: folder, common: resolve(gitDir, textOf(join(gitDir, "commondir")).trim()) };
}

/** The configs that git reads there, with those that they include, its monitor, and its folders of hooks. */
function namedByGit(folder: string): { readonly files: string[]; readonly hooks: string[] } {
  const repository = repositoryAround(folder);
  if (repository === undefined) return { files: [], hooks: [] };
  const { top, common } = repository;
  const ofUser = [join(homedir(), ".gitconfig"), userGitFile("config")];
  const configs = new Set([join(common, "config"), ...ofUser]);
  const [monitors, hooks] = [[] as string[], [join(common, "hooks")]];
  for (const config of configs)
    for (const [, key = "", quoted, bare = ""] of textOf(config).matchAll(NAMING)) {
      const value = fromHome(quoted ?? bare.trim());
      if (/^hookspath$/i.test(key)) hooks.push(resolve(top, value));
      else if (/^fsmonitor$/i.test(key)) monitors.push(...(value.includes("/") ? [resolve(top, value)] : []));
      else if (configs.size < MAX_CONFIGS) configs.add(resolve(dirname(config), value));
    }
  return { files: [...configs, ...monitors], hooks };
}

/** Looks at the top of each of `roots`, and at its repository. Gives the paths that lie in one of `writable`. */
export function obeyedBelow(roots: readonly string[], writable: readonly string[]): string[] {
  // A whole root cannot be meant, as under `hooksPath = .`.
  const isWritable = (path: string): boolean => writable.some((root) => root !== path && isWithin(root, path));
  const named = roots.flatMap((root) => {
    const { files, hooks } = namedByGit(root);
    const settings = obeyedAmong(root, namesIn(root)).map((name) => join(root, name));
    return [...settings, ...files, ...hooks, ...hooks.flatMap((one) => namesIn(one).map((name) => join(one, name)))];
  });
  const links = linksFrom(named.map(realPath), isWritable).keys();
  return [...new Set([...named, ...links].map((path) => endOf(path)))].filter(isWritable);
}
