// How git spells its settings, and where it looks for the user's.
import { homedir } from "node:os";
import { join } from "node:path";

export const gitQuoted = (text: string): string => `"${text.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n")}"`;

/** One setting, such as `remote.origin.url`, as a config file has it. */
export function settingText(key: string, value: string): string {
  const [, section, subsection, name] = /^([^.]*)(?:\.(.*))?\.([^.]*)$/s.exec(key) ?? [];
  return `[${section}${subsection === undefined ? "" : ` ${gitQuoted(subsection)}`}]\n\t${name} = ${gitQuoted(value)}\n`;
}

/** The variables that say where the user's config is. */
export function userConfigVariables(): Record<string, string> {
  const names = ["XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM"];
  return Object.fromEntries(
    names.flatMap((name) => (process.env[name] === undefined ? [] : [[name, process.env[name]]])),
  );
}

/** The user's own `config` or `ignore`. */
export const userGitFile = (name: string): string =>
  join(process.env.XDG_CONFIG_HOME || join(homedir(), ".config"), "git", name);
