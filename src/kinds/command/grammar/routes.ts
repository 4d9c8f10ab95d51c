import { didYouMean, quoted } from "../../../base/text.ts";
import type { Node } from "../../../compile/node.ts";
import type { Wrap } from "../../../compile/wrap.ts";
import type { Denial } from "../../../model/guard.ts";
import type { CommandRule } from "../types.ts";
import { type CommandTool, commandName } from "./grant.ts";

/** The words after `run`, or all of a `withhold`'s. `"s3 ls"` and `s3 ls` are the same, and `"*"` is none at all. */
export function readWords(node: Node): string[] | undefined {
  const texts = node.texts(node.name === "withhold" ? 1 : 2);
  if (texts === undefined) return node.markRead() ?? undefined;
  if (node.name !== "withhold" && texts.shift() !== "run")
    return node.reject("grant.form", "a command is named with `run`", `write: ${node.name} run WORD…`);
  const words = texts.flatMap((text) => text.split(/\s+/)).filter(Boolean);
  if (words.length === 1 && words[0] === "*" && node.name === "can") return [];
  if (words.length > 0 && !words.includes("*")) return words;
  return node.reject("grant.form", `${node.name} needs the words of a command`, 'only `can run "*"` stands for all');
}

export function readDenial(wrap: Wrap, node: Node, words: readonly string[], tools: readonly CommandTool[]): Denial {
  const name = wrap.prefix + commandName(wrap, words);
  if (node.name !== "withhold") {
    const reason = node.child("reason") ?? node.child("message") ?? node.child("describe");
    return { name, words, message: reason?.text() ?? "the guardfile never runs it", listed: false, at: node.at };
  }
  const message = node.need("reason", 'reason "why it is withheld"')?.text() ?? "";
  const other = node.child("alternative");
  const wanted = other?.texts(1)?.join(" ");
  const spellings = tools.map((tool) => tool.words.join(" "));
  const alternative = tools.find((tool, at) => spellings[at] === wanted || tool.name === wanted)?.name;
  if (wanted !== undefined && alternative === undefined)
    other?.error(
      "tool.unknown",
      `${quoted(wanted)} is not granted`,
      didYouMean(wanted, spellings, "name a granted command"),
    );
  return { name, words, message, alternative, listed: true, at: node.at };
}

/** The rest of `words`, if `lead` is a proper prefix of them. */
function after(lead: readonly unknown[], words: readonly string[]): string[] | undefined {
  return words.length > lead.length && lead.every((word, at) => word === words[at])
    ? words.slice(lead.length)
    : undefined;
}

/** Keeps a tool's arguments from continuing its words into those of another grant, or of a denial. */
export function withRoutes(
  tool: CommandTool,
  tools: readonly CommandTool[],
  denials: readonly Denial[],
  prefix: readonly string[],
): CommandTool {
  const { argv, free, inputs } = tool.effect;
  if (!free && inputs.length === 0) return tool;
  // `argv` may spell another command than the grant's words do.
  const firstInput = argv.findIndex((argument) => argument.some((part) => typeof part !== "string"));
  const fixed = argv.slice(prefix.length, firstInput < 0 ? undefined : firstInput).map((argument) => argument.join(""));
  const spelt = fixed.filter((text) => !text.startsWith("-"));
  const route = (other: CommandTool | Denial, granted: boolean): CommandRule[] => {
    const words = after(tool.words, other.words) ?? (granted ? undefined : after(spelt, other.words));
    return words === undefined ? [] : [{ kind: "argv", test: "route", words, tool: other.name, granted, at: other.at }];
  };
  const routes = [
    ...denials.flatMap((denial) => route(denial, false)),
    ...tools.flatMap((other) => route(other, true)),
  ];
  return { ...tool, rules: [...routes, ...tool.rules] };
}
