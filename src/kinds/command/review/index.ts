import { basename } from "node:path";
import { quoted } from "../../../base/text.ts";
import type { Tool } from "../../../model/tool.ts";
import type { Side } from "../../../review/calls/witness.ts";
import { added, alike, byField, SKIP } from "../../../review/diff/alike.ts";
import { type Finding, narrower, shown, wider } from "../../../review/diff/change.ts";
import { launchComparers, visiblePaths } from "../../../review/diff/program.ts";
import { compareSent, insteadOf } from "../../../review/diff/values.ts";
import { couldChoose } from "../../http/review.ts";
import type { Argument, CommandEffect } from "../types.ts";
import { argvRules, sampleArguments } from "./sample.ts";

/** The folders that a sandbox shows its program, less what is hidden. */
export function foldersSeen({ effect }: Tool): { readonly root: string; readonly writes: boolean }[] {
  const launch = effect.kind === "upstream" ? effect.upstream.server : effect;
  const files = "sandbox" in launch ? launch.sandbox?.filesystem : undefined;
  return files === undefined
    ? []
    : visiblePaths(files).map((one) => ({ root: one.path, writes: files.write.includes(one) }));
}

/** Less the arguments of inputs that `other` lacks: those are left out unless given, and so show in the schema. */
function sharedArgv({ argv, inputs }: CommandEffect, other: CommandEffect): Argument[] {
  const own = inputs.filter(
    (input) => input.default === undefined && !other.inputs.some(({ name }) => name === input.name),
  );
  return argv.filter(
    (parts) => !parts.some((part) => own.some(({ name }) => typeof part !== "string" && part.input === name)),
  );
}

function lineOf({ bin, argv }: CommandEffect): string {
  const words = argv.map((parts) =>
    parts.map((part) => (typeof part === "string" ? part : `{${part.input}}`)).join(""),
  );
  return quoted([bin, ...words].join(" "));
}

function compareInputs(was: CommandEffect["inputs"], now: CommandEffect["inputs"]): Finding[] {
  return now.flatMap((input) => {
    const old = was.find(({ name }) => name === input.name);
    const words = (value: string | boolean | undefined): string =>
      value === undefined ? "none" : shown(String(value));
    const other = (what: string) => (a: string | boolean | undefined, b: string | boolean | undefined) => [
      wider("scope", `now has ${words(b)} as the ${what} of ${shown(input.name)}, not ${words(a)}`),
    ];
    // A path input's rule has its scope too.
    return old ? byField("an input", old, input, { flag: other("flag"), default: other("default"), scope: SKIP }) : [];
  });
}

export function compareCommand(after: Side, was: CommandEffect, now: CommandEffect): Finding[] {
  const same = alike([was.bin, sharedArgv(was, now)], [now.bin, sharedArgv(now, was)]);
  return [
    ...(same ? [] : [wider("destination", `now runs ${insteadOf(lineOf(was), lineOf(now))}`)]),
    ...byField("how it is started", was, now, {
      ...launchComparers(after.guard),
      bin: SKIP,
      argv: SKIP,
      shim: SKIP,
      // With the calls that they let through.
      free: SKIP,
      grammar: SKIP,
      inputs: compareInputs,
      env: (a, b) => compareSent("variable", a, b),
      embedded: (a, b) =>
        added(a, b).map(({ path }) => wider("destination", `now runs other content as ${shown(basename(path))}`)),
      sha256: (a, b) => [
        a === undefined
          ? narrower("destination", "now has its program pinned by sha256")
          : wider("destination", b ? "now has another program pinned by sha256" : "no longer has its program pinned"),
      ],
    }),
  ];
}

/** A pin adds its flag to every call, which is something new unless a caller could have given it. */
export function newPins(before: Side, after: Side): Finding[] {
  const pins = ({ tool }: Side): string[][] =>
    argvRules(tool).flatMap((rule) => (rule.test === "pin" ? [[rule.flag, rule.value]] : []));
  return added(pins(before), pins(after))
    .filter((pin) => !couldChoose(before, "args", [...sampleArguments(before.tool), ...pin]))
    .map((pin) => wider("scope", `now always gives its program ${quoted(pin.join(" "))}`));
}
