import { basename } from "node:path";
import { type Problem, warning } from "../../../base/problem.ts";
import { quoted } from "../../../base/text.ts";
import type { Guard } from "../../../model/guard.ts";
import { confinesFiles } from "../../../model/sandbox.ts";
import type { Tool } from "../../../model/tool.ts";
import { allows } from "../../../review/calls/witness.ts";
import { everyTool } from "../../../review/reached.ts";
import type { CommandEffect } from "../types.ts";
import { sampleArguments } from "./sample.ts";

const SHELLS = "sh bash dash zsh ksh fish pwsh powershell cmd";

/** For some programs, the subcommand and the further arguments with which each starts another. These are only decided. */
const WAYS: readonly (readonly [programs: string, subcommand: string, rest: string])[] = [
  [`${SHELLS} python node perl ruby php lua awk gawk osascript`, "", "PROGRAM"],
  [`${SHELLS} python`, "", "-c PROGRAM"],
  ["env xargs sudo doas nohup nice time watch busybox strace parallel npx uvx bunx", "", "PROGRAM"],
  ["ssh timeout flock chroot", "*", "ARGUMENT PROGRAM"],
  ["make", "*", "SHELL=PROGRAM"],
  ["find", "*", ". -exec PROGRAM {} +"],
  ["find", "*", ". -exec PROGRAM +"],
  ["tar", "*", "--to-command=PROGRAM"],
  ["rsync", "*", "--rsh=PROGRAM"],
  ["rg", "*", "--pre=PROGRAM"],
  ["fd", "*", "--exec=PROGRAM"],
  ["sort", "*", "--compress-program=PROGRAM"],
  ["git", "", "-c core.pager=PROGRAM"],
  ["git", "clone", "--upload-pack=PROGRAM"],
  ["git", "fetch", "--upload-pack=PROGRAM"],
  ["git", "pull", "--upload-pack=PROGRAM"],
  ["git", "ls-remote", "--upload-pack=PROGRAM"],
  ["git", "push", "--receive-pack=PROGRAM"],
  ["git", "rebase", "--exec=PROGRAM"],
  ["git", "grep", "--open-files-in-pager=PROGRAM"],
  ["git", "config", "core.pager PROGRAM"],
  ["git", "bisect run", "PROGRAM"],
  ["git", "submodule foreach", "PROGRAM"],
  ["docker podman", "run", "IMAGE PROGRAM"],
  ["docker podman kubectl", "exec", "NAME PROGRAM"],
  ["npm pnpm yarn bundle", "exec", "PROGRAM"],
  ["uv poetry deno bun go", "run", "PROGRAM"],
];

const programOf = ({ bin }: CommandEffect): string =>
  basename(bin)
    .replace(/\.exe$/i, "")
    .replace(/(?<=[a-z])[\d.]+$/, "");
const split = (text: string): string[] => text.split(" ").filter(Boolean);

/** The arguments with which a caller could have the tool start a program of its choosing. */
function wayThrough(guard: Guard, tool: Tool, effect: CommandEffect): string | undefined {
  const fixed = effect.argv.map((parts) => parts.join("")).filter((word) => !word.startsWith("-"));
  const ways = WAYS.filter(([programs]) => split(programs).includes(programOf(effect)));
  for (const [, subcommand, rest] of ways) {
    const words = subcommand === "*" ? fixed : split(subcommand);
    // With more fixed words than these, as with a script's name, the program is chosen already.
    const chosen = fixed.length > words.length && !rest.startsWith("-");
    if (chosen || !fixed.slice(0, words.length).every((word, at) => word === words[at])) continue;
    if (words.length === 0 && fixed.length > 0) continue;
    const args = [...words.slice(fixed.length), ...split(rest)];
    const tries = [args, [...sampleArguments(tool), ...args].filter(() => rest.startsWith("-"))];
    if (tries.some((one) => one.length > 0 && allows(guard, tool.name, { args: one }, true))) return args.join(" ");
  }
  return undefined;
}

function fillsScript(effect: CommandEffect): boolean {
  const flag = effect.argv.findIndex((parts) => /^-[a-z]*c$/.test(parts.join("")));
  const script = flag < 0 ? [] : (effect.argv[flag + 1] ?? []);
  return split(SHELLS).includes(programOf(effect)) && script.some((part) => typeof part !== "string");
}

/** Commands that are a way to run anything. The list of programs is a help, and cannot be complete. */
export function programRunners(guard: Guard): Problem[] {
  return everyTool(guard).flatMap((tool) => {
    const { effect } = tool;
    if (effect.kind !== "command" || (confinesFiles(effect.sandbox) && effect.sandbox?.network.required)) return [];
    const way = effect.free ? wayThrough(guard, tool, effect) : undefined;
    if (way === undefined && !fillsScript(effect)) return [];
    const how =
      way === undefined ? "an input is filled into a shell's script" : `it takes the arguments ${quoted(way)}`;
    const hint = "give it typed inputs or an allow-flag list, or require a sandbox for its files and network";
    return [warning("command.runs-programs", tool.at, `${tool.name} can run other programs: ${how}`, hint)];
  });
}
