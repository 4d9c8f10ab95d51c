import { join } from "node:path";
import { fromHome } from "../../../system/files.ts";
import { settingText, userGitFile } from "../../../system/git-config.ts";
import { makeScratch, type Scratch } from "../../../system/scratch.ts";
import type { Repository } from "./repository.ts";

/** How files and their line ends are read. They name no program, and may also come from the user's own config. */
const OF_FILES = /^core\.(filemode|symlinks|ignorecase|precomposeunicode|autocrlf|eol)$/;
/** How the repository is stored, and what tracks what. */
const OF_THE_REPOSITORY = /^(extensions\.(objectformat|refstorage)|branch\..+\.(remote|merge)|remote\..+\.fetch)$/;

const OWN = [
  ["core.repositoryformatversion", "1"],
  ["core.quotepath", "false"],
  ["core.attributesfile", "/dev/null"],
  ["core.hookspath", "/dev/null"],
  // Otherwise `git diff` rewrites the index.
  ["diff.autorefreshindex", "false"],
] as const;

/** What the private folder shares with the repository. Its config, hooks and `info/attributes` are not among them. */
const SHARED = ["objects", "refs", "packed-refs", "reftable", "shallow", "logs", "info/exclude"];

/** Set for every run, over whatever the wrap sets. */
export const FIXED_ENVIRONMENT: Readonly<Record<string, string>> = {
  GIT_ATTR_NOSYSTEM: "1",
  GIT_OPTIONAL_LOCKS: "0",
  GIT_LITERAL_PATHSPECS: "1",
  // A replacement could put a hidden file's content under a visible file's id.
  GIT_NO_REPLACE_OBJECTS: "1",
  GIT_NO_LAZY_FETCH: "1",
  GIT_TERMINAL_PROMPT: "0",
  GIT_PAGER: "cat",
  LC_ALL: "C",
};

/** Set for every run but those that only list the user's settings. */
export const NO_USER_CONFIG = { GIT_CONFIG_NOSYSTEM: "1", GIT_CONFIG_GLOBAL: "/dev/null" };

export type Setting = readonly [key: string, value: string];

/** Reads what `git config --list -z` prints. */
export function settingsIn(listing: string): Setting[] {
  return listing.split("\0").flatMap((item): Setting[] => {
    const [key = "", value = "true", ...more] = item.split("\n");
    return key !== "" && more.length === 0 && !/\p{Cc}/u.test(key + value) ? [[key, value]] : [];
  });
}

// Only the user's: named by a repository, it could be any file, read line by line through what it ignores.
function ignoreList(user: readonly Setting[]): string {
  const named = user.findLast(([key]) => key === "core.excludesfile")?.[1];
  return named === undefined ? userGitFile("ignore") : fromHome(named);
}

export function makePrivateDir(
  { commonDir, bare }: Repository,
  user: readonly Setting[],
  repository: readonly Setting[],
  attributes: string,
): Scratch | undefined {
  const settings: Setting[] = [
    ...OWN,
    ["core.bare", String(bare)],
    ["core.excludesfile", ignoreList(user)],
    ...user.filter(([key]) => OF_FILES.test(key)),
    ...repository.filter(([key]) => OF_FILES.test(key) || OF_THE_REPOSITORY.test(key)),
  ];
  const links = Object.fromEntries(SHARED.map((name) => [name, join(commonDir, name)]));
  return makeScratch(
    { config: settings.map(([key, value]) => settingText(key, value)).join(""), "info/attributes": attributes },
    links,
  );
}
