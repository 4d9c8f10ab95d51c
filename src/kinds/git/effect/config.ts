import { join } from "node:path";
import { makeScratch, type Scratch } from "../../../system/scratch.ts";
import type { Repository } from "./repository.ts";

/** The settings that are copied: they say how the repository is stored and what tracks what, and name no program. */
const COPIED =
  /^(core\.(filemode|symlinks|ignorecase|precomposeunicode|autocrlf|eol)|extensions\.(objectformat|refstorage)|branch\..+\.(remote|merge)|remote\..+\.fetch)$/;

const OWN = [
  ["core.repositoryformatversion", "1"],
  ["core.quotepath", "false"],
  ["core.attributesfile", "/dev/null"],
  // Otherwise `git diff` rewrites the index.
  ["diff.autorefreshindex", "false"],
] as const;

/** What the private folder shares with the repository. Its config, hooks and `info/attributes` are not among them. */
const SHARED = ["objects", "refs", "packed-refs", "reftable", "shallow", "logs", "info/exclude"];

/** Set for every run, over whatever the wrap sets. */
export const FIXED_ENVIRONMENT: Readonly<Record<string, string>> = {
  GIT_CONFIG_NOSYSTEM: "1",
  GIT_CONFIG_GLOBAL: "/dev/null",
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

function entry(key: string, value: string): string {
  const quote = (text: string): string => `"${text.replace(/["\\]/g, "\\$&")}"`;
  const [, section, subsection, name] = /^([^.]+)(?:\.(.+))?\.([^.]+)$/.exec(key) ?? [];
  return `[${section}${subsection === undefined ? "" : ` ${quote(subsection)}`}]\n\t${name} = ${quote(value)}\n`;
}

/** `listing` is the repository's config, as `git config --list -z` prints it. */
export function makePrivateDir({ commonDir, bare }: Repository, listing: string): Scratch | undefined {
  const copied = listing.split("\0").flatMap((item) => {
    const [key = "", value = "true", ...more] = item.split("\n");
    return COPIED.test(key) && more.length === 0 && !/\p{Cc}/u.test(key + value) ? [entry(key, value)] : [];
  });
  const own = [...OWN.map(([key, value]) => entry(key, value)), entry("core.bare", String(bare))];
  const links = Object.fromEntries(SHARED.map((name) => [name, join(commonDir, name)]));
  return makeScratch({ config: [...own, ...copied].join("") }, links);
}
