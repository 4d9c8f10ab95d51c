import { type Problem, warning } from "../../../base/problem.ts";
import { quoted } from "../../../base/text.ts";
import { everyTool } from "../../../model/guard.ts";
import { programName } from "../../../model/program.ts";
import { confinesFully } from "../../../model/sandbox.ts";
import { allows, checkOneRule } from "../../../review/calls/witness.ts";
import { brief } from "../../../review/diff/change.ts";
import { findText } from "../../../review/language/search.ts";
import { globWarnings } from "../../../review/warnings/globs.ts";
import { neverApplies } from "../../../review/warnings/unused-rules.ts";
import type { Side } from "../../reviewers.ts";
import { spellingsOf } from "../policy/argv.ts";
import { commandRuleWords } from "../policy/rules.ts";
import type { CommandEffect, CommandRule } from "../types.ts";
import { takesFlag } from "./flag-gaps.ts";
import { argvRules, askedOf, sampleArguments } from "./sample.ts";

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
  ...["clone", "fetch", "pull", "ls-remote"].map((verb) => ["git", verb, "--upload-pack=PROGRAM"] as const),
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

const split = (text: string): string[] => text.split(" ").filter(Boolean);

const fixedWords = ({ argv }: CommandEffect): string[] =>
  argv.map((parts) => parts.join("")).filter((word) => !word.startsWith("-"));

/** The arguments with which a caller could have the tool start a program of its choosing. */
function wayThrough(side: Side<"command">): string | undefined {
  const { guard, tool } = side;
  const { effect } = tool;
  const fixed = fixedWords(effect);
  const ways = WAYS.filter(([programs]) => split(programs).includes(programName(effect.program.bin)));
  for (const [, subcommand, rest] of ways) {
    const words = subcommand === "*" ? fixed : split(subcommand);
    // With more fixed words than these, as with a script's name, the program is chosen already.
    const chosen = fixed.length > words.length && !rest.startsWith("-");
    if (chosen || !fixed.slice(0, words.length).every((word, at) => word === words[at])) continue;
    if (words.length === 0 && fixed.length > 0) continue;
    const args = [...words.slice(fixed.length), ...split(rest)];
    const tries = [args, [...sampleArguments(tool), ...args].filter(() => rest.startsWith("-"))];
    if (tries.some((one) => one.length > 0 && allows(guard, side, { args: one }))) return args.join(" ");
  }
  return undefined;
}

function fillsScript(effect: CommandEffect): boolean {
  const flag = effect.argv.findIndex((parts) => /^-[a-z]*c$/.test(parts.join("")));
  const script = flag < 0 ? [] : (effect.argv[flag + 1] ?? []);
  return split(SHELLS).includes(programName(effect.program.bin)) && script.some((part) => typeof part !== "string");
}

/** A command that is a way to run anything. The list of programs is a help, and cannot be complete. */
function runsPrograms(side: Side<"command">): Problem[] {
  const { name, effect, at } = side.tool;
  if (confinesFully(effect.program.sandbox)) return [];
  const way = effect.free ? wayThrough(side) : undefined;
  if (way === undefined && !fillsScript(effect)) return [];
  const how = way === undefined ? "an input is filled into a shell's script" : `it takes the arguments ${quoted(way)}`;
  const other =
    programName(effect.program.bin) === "git"
      ? "use remit:git-read and remit:git-write"
      : "require a sandbox for its files and network";
  const hint = `give it typed inputs or an allow-flag list, or ${other}`;
  return [warning("command.runs-programs", at, `${name} can run other programs: ${how}`, hint)];
}

const RUN_HOOKS = ["commit", "push", "merge", "pull", "rebase", "cherry-pick", "revert", "am", "checkout", "switch"];

/** A hook commonly runs the project's tests, which the agent can write. In a sandbox these commands cannot work at all. */
function writesWithGit({ guard, tool }: Side<"command">): Problem[] {
  const { name, effect, at } = tool;
  if (programName(effect.program.bin) !== "git") return [];
  const fixed = fixedWords(effect);
  const isOpen = (verb: string): boolean =>
    effect.free && fixed.length === 0 && allows(guard, { guard, tool }, { args: [verb] });
  const subcommand = effect.argv
    .map((parts) => parts.join(""))
    .find((word, index, all) => !word.startsWith("-") && !/^-[cC]$/.test(all[index - 1] ?? ""));
  const verb = RUN_HOOKS.find((one) => one === subcommand || isOpen(one));
  if (verb === undefined) return [];
  const takesRef = verb === "push" && (effect.free || effect.inputs.length > 0);
  const refs = takesRef ? ", and a value such as agent/x:main names another branch" : "";
  const message = `${name} runs git ${verb}, whose hooks can run the agent's code with your rights and credentials${refs}`;
  const hint =
    'use `inherit "remit:git-write"` with `branches`, which runs no hook; a sandbox is no remedy, as .git is read-only there';
  return [warning("command.git-write", at, message, hint)];
}

function unusedArgvRule({ guard, tool }: Side<"command">, rule: CommandRule): Problem[] {
  const { effect } = tool;
  const words = brief(commandRuleWords(rule));
  if (rule.test === "when" && findText(askedOf(tool, rule.selector), ["example"]) === undefined) {
    const hint = "put alternatives in one guard";
    return neverApplies(rule.at, `no argument passes this and the other guards of ${tool.name}`, hint);
  }
  // A wrap's guard is on all its grants, and need not bear on each.
  const own = (): boolean =>
    everyTool(guard).every((other) => other.name === tool.name || !other.rules.some(({ at }) => at === rule.at));
  const sealed = !effect.free && effect.inputs.length === 0;
  if (sealed && ["allow-flag", "deny-flag", "deny-when"].includes(rule.test) && own()) {
    const hint = "remove this, or `sealed`";
    return neverApplies(rule.at, `${tool.name} takes no arguments, so "${words}" has nothing to check`, hint);
  }
  if (rule.test === "allow-flag") {
    const denials = argvRules(tool).filter(({ test }) => test === "deny-flag");
    const denied = rule.flags.filter((flag) =>
      denials.some((one) => checkOneRule({ guard, tool }, one, { args: [flag] })),
    );
    return denied.flatMap((flag) =>
      neverApplies(rule.at, `${quoted(flag)} is also denied, and a denial wins`, "remove one of the two"),
    );
  }
  if (rule.test !== "when" || rule.selector.of !== "flag" || !effect.free) return [];
  const { flag } = rule.selector;
  const pinned = argvRules(tool).some((other) => other.test === "pin" && other.flag === flag);
  const spellings = spellingsOf(flag, effect.grammar);
  if (pinned || spellings.some((one) => takesFlag({ guard, tool }, one))) return [];
  const hint = `add: allow-flag ${quoted(flag)}`;
  return neverApplies(rule.at, `this needs ${quoted(flag)}, which ${tool.name} does not allow`, hint);
}

export function commandWarnings(side: Side<"command">): Problem[] {
  const ofRules = argvRules(side.tool).flatMap((rule) => [
    ...unusedArgvRule(side, rule),
    ...(rule.test === "when" ? globWarnings(rule) : []),
  ]);
  // An adapter's tool is reviewed as a command too, and runs no hook.
  const isPlain = side.guard.tools.get(side.tool.name) === side.tool;
  return [...ofRules, ...runsPrograms(side), ...(isPlain ? writesWithGit(side) : [])];
}
