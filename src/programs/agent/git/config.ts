import { dirname, resolve } from "node:path";
import { fromHome } from "../../../system/files.ts";
import { settingText, userConfigVariables } from "../../../system/git-config.ts";
import { findProgram } from "../../../system/programs.ts";
import { runProcess } from "../../../system/run.ts";

export type Setting = { readonly scope: string; readonly file?: string; readonly key: string; readonly value: string };

const SECRET_KEY = /^(extraheader|cookiefile|proxy|.*(pass|passwd|password|token|secret|api-?key|access-?key))$/i;
const INCLUDE = /^include(if\..*)?\.path$/s;
/** These come last, and so win. Precious objects are never pruned: some are in use where only the outside can see. */
const INSIDE = `[extensions]\n\tpreciousObjects = true
[gc]\n\tauto = 0\n\tpruneExpire = never\n\treflogExpire = never\n\treflogExpireUnreachable = never
[maintenance]\n\tauto = false
[core]\n\tfsmonitor = false\n\tsplitIndex = false
[index]\n\tsparse = false
[commit]\n\tgpgSign = false
[tag]\n\tgpgSign = false
`;

export const withoutUserinfo = (text: string): string => text.replace(/((?:http|ftp)s?:\/\/)[^/\s]{0,4096}@/gi, "$1");

/** A config file's text without credentials, the helpers that fetch them, and proxies, whose address may hold one. */
export function withoutCredentials(configText: string): string {
  let section = "";
  // A backslash continues a value on the next line, but not a comment.
  const lines = configText.match(/(?:"(?:\\\r\n|\\.|[^"\\\n])*"|\\\r\n|\\.|[^\n#;])*[^\n]*\n?/gs) ?? [];
  const kept = lines.map((line) => {
    const [, headers = "", key = ""] = /^((?:\s*\[(?:"(?:\\.|[^"\\])*"|[^\]"])*\])*)\s*([\w-]*)/.exec(line) ?? [];
    if (headers !== "") section = headers;
    return /\[credential\b/i.test(section) || SECRET_KEY.test(key) ? headers && `${headers}\n` : line;
  });
  return withoutUserinfo(kept.join(""));
}

async function listSettings(cwd: string): Promise<Setting[] | undefined> {
  const git = findProgram("git");
  if (git === undefined) return undefined;
  const env = userConfigVariables();
  const argv = [git, "config", "--list", "-z", "--show-origin", "--show-scope"];
  const { status, stdout } = await runProcess({ argv, cwd, env }, { timeoutMs: 10_000, maxBytes: 16 << 20 });
  if (status !== "ok") return undefined;
  return [...stdout.matchAll(/([^\0]*)\0([^\0]*)\0([^\0\n]*)(?:\n([^\0]*))?\0/g)].map(
    ([, scope = "", origin = "", key = "", value = "true"]) => {
      return { scope, key, value, file: origin.startsWith("file:") ? resolve(cwd, origin.slice(5)) : undefined };
    },
  );
}

const running = new Map<string, Promise<Setting[] | undefined>>();

/** All that the host's git reads in `cwd`, with includes resolved. Callers at the same time share one run. */
export function settingsAt(cwd: string): Promise<Setting[] | undefined> {
  const settings = running.get(cwd) ?? listSettings(cwd).finally(() => running.delete(cwd));
  running.set(cwd, settings);
  return settings;
}

export const settingOf = (settings: readonly Setting[], key: string): string | undefined =>
  settings.findLast((setting) => setting.key === key)?.value;

export const isOn = (value = ""): boolean => /^(true|yes|on|1)$/i.test(value);

/** `user.name` and `user.email` as the host's git sees them in `cwd`. */
export async function gitIdentity(cwd: string): Promise<{ name?: string; email?: string }> {
  const settings = (await settingsAt(cwd)) ?? [];
  return { name: settingOf(settings, "user.name"), email: settingOf(settings, "user.email") };
}

/** The repository's own settings as one file, for use inside. */
export function privateConfig(settings: readonly Setting[]): string {
  const lines = settings.flatMap(({ scope, key, value }) => {
    if (!["local", "worktree"].includes(scope) || INCLUDE.test(key) || key === "extensions.worktreeconfig") return [];
    return settingText(key, value);
  });
  return withoutCredentials(lines.join("")) + INSIDE;
}

export const pathFrom = (folder: string, path: string): string => resolve(folder, fromHome(path));

/** The files that the settings come from or could come from, and the hooks and monitor that they name. */
export function pathsNamed(settings: readonly Setting[], worktree: string): string[] {
  return settings.flatMap(({ file, key, value }) => {
    const isMonitor = key === "core.fsmonitor" && value.includes("/");
    return [
      ...(file === undefined ? [] : [file]),
      ...(file !== undefined && INCLUDE.test(key) ? [pathFrom(dirname(file), value)] : []),
      ...(isMonitor || (key === "core.hookspath" && value !== "") ? [pathFrom(worktree, value)] : []),
    ];
  });
}
