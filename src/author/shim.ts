import { join } from "node:path";
import { blocked, invalid, type Refusal } from "../base/failure.ts";
import { quoted } from "../base/text.ts";
import type { Guard } from "../model/guard.ts";
import type { Tool } from "../model/tool.ts";
import { installShim, SHIM_HEAD } from "../system/programs.ts";
import { shellQuoted } from "../system/shell.ts";
import { ownCommand } from "./own-command.ts";

const FORMAT = 1;

/** The command tools of a guard, by the name of the shim that reaches them. */
export function toolsByShim(guard: Guard): Map<string, Tool[]> {
  const found = new Map<string, Tool[]>();
  for (const tool of guard.tools.values())
    if (tool.cli !== undefined) found.set(tool.cli.shim, [...(found.get(tool.cli.shim) ?? []), tool]);
  return found;
}

/** A shim holds no policy: it hands its arguments to remit, which reads the guardfile anew on each run. */
function script(name: string, file: string, options: readonly string[]): string {
  const argv = [...ownCommand(), "shim", ...options, "--run", name, "--", file];
  return `${SHIM_HEAD}${FORMAT}\nexec ${argv.map(shellQuoted).join(" ")} "$@"\n`;
}

/** Writes a shim into `folder` for each program of the guard, and gives their paths. `file` is absolute. */
export function writeShims(guard: Guard, file: string, folder: string, options: readonly string[]): string[] | Refusal {
  const names = [...toolsByShim(guard).keys()].sort();
  if (process.platform === "win32")
    return blocked("shim.platform", "shims are shell scripts, which Windows does not run", "use `remit call`");
  if (names.length === 0)
    return invalid("shim.no-program", "this guardfile grants no command", "add a wrap with `exec PROGRAM`");
  for (const name of names) {
    const fault = installShim(join(folder, name), script(name, file, options));
    if (fault === "EEXIST") {
      const hint = "give shims a folder of their own";
      return invalid("shim.occupied", `${quoted(name)} is there already, and is no shim`, hint);
    }
    if (fault !== undefined)
      return blocked("shim.unwritable", `${quoted(name)} could not be written (${fault})`, "name a writable folder");
  }
  return names.map((name) => join(folder, name));
}
