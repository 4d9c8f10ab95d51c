import type { JsonObject } from "../../base/json.ts";
import { place, type Span } from "../../base/problem.ts";
import { scalarText, valuesAt } from "../../base/schema/schema.ts";
import { counted, listed } from "../../base/text.ts";
import type { Outline } from "../../compile/outline.ts";
import { allSteps } from "../../decide/flow/steps.ts";
import { everyTool, type Guard } from "../../model/guard.ts";
import type { Rule, Tool } from "../../model/tool.ts";
import { checkOneRule } from "../calls/witness.ts";
import { freeName } from "../free-name.ts";
import { kdlGlob, kdlString } from "../kdl.ts";
import { globLanguage } from "../language/globs.ts";
import type { Edit } from "./patch.ts";
import { argumentsIn, boundAt, type Seen } from "./usage.ts";

/** The file that was named. Only it is edited: another file may inherit the same parent. */
export type Subject = Readonly<{ guard: Guard; name: string; text: string; outline: readonly Outline[] }>;

export type Proposal = {
  readonly kind: "unused-grant" | "glob-to-set";
  readonly tools: readonly string[];
  readonly text: string;
  readonly at: string;
  /** The node that it removes, or that `edits` change. Absent for a node of another file. */
  readonly node?: Outline;
  readonly edits?: readonly Edit[];
};

/** Past this, the values seen say that the glob is meant. */
const MAX_VALUES = 200;

export function nodeAt({ name, outline }: Subject, at: Span): Outline | undefined {
  const search = (nodes: readonly Outline[]): Outline | undefined => {
    const node = nodes.findLast(({ line, column }) => line < at.line || (line === at.line && column <= at.column));
    return node === undefined || (node.line === at.line && node.column === at.column) ? node : search(node.nodes);
  };
  return at.file === name ? search(outline) : undefined;
}

export function grouped<T>(items: readonly T[], keyOf: (item: T) => string): [T, ...T[]][] {
  const groups = new Map<string, [T, ...T[]]>();
  for (const item of items) if (groups.get(keyOf(item))?.push(item) === undefined) groups.set(keyOf(item), [item]);
  return [...groups.values()];
}

export function unusedGrants(subject: Subject, allowed: readonly Seen[]): Proposal[] {
  const tools = everyTool(subject.guard);
  const used = new Set(allowed.map(({ tool }) => tool));
  // An action that always ended early still needs its later steps.
  for (const tool of tools.filter(({ name }) => used.has(name)))
    for (const { name } of allSteps(subject.guard, tool)) used.add(name);
  // One line may grant several tools, as a wildcard does.
  return grouped(tools, ({ at }) => place(at)).flatMap((group): Proposal[] => {
    const [{ at }] = group;
    const idle = group.map(({ name }) => name).filter((name) => !used.has(name));
    const node = idle.length === group.length ? nodeAt(subject, at) : undefined;
    const text = `${listed(idle, "and")} ${idle.length === 1 ? "was" : "were"} never used`;
    return idle.length === 0 ? [] : [{ kind: "unused-grant", tools: idle, text, at: place(at), node }];
  });
}

type Globbed = { readonly tool: Tool; readonly rule: Extract<Rule, { kind: "glob" | "path" }> };

/** The values that passed a rule, in the log and in the file's own examples. Nothing, if some are not on record. */
function valuesSeen(guard: Guard, uses: readonly Globbed[], allowed: readonly Seen[]): string[] | undefined {
  const logged: string[] = [];
  const expected: string[] = [];
  for (const { tool, rule } of uses) {
    const texts = (args: JsonObject): string[] =>
      checkOneRule({ guard, tool }, rule, args) === undefined
        ? valuesAt(args, rule.input).flatMap((value) => scalarText(value) ?? [])
        : [];
    for (const call of allowed.filter((one) => one.tool === tool.name)) {
      // `like` also binds what no target tells: a query, a body, an upstream's argument.
      if (rule.kind === "glob" && rule.like) {
        const values = boundAt(call, rule.input);
        if (values === undefined) return undefined;
        logged.push(...values.filter((value) => globLanguage(rule.globs).has(value)));
        continue;
      }
      const args = argumentsIn(tool, call.target);
      if (args === undefined) return undefined;
      logged.push(...texts(args));
    }
    const examples = guard.examples.filter((one) => one.expects === "allows" && one.tool === tool.name);
    expected.push(...examples.flatMap(({ args }) => texts(args)));
  }
  return logged.length === 0 ? undefined : [...new Set([...logged, ...expected])].sort();
}

function setEdits({ text }: Subject, node: Outline, name: string, values: readonly string[]): Edit[] {
  const [, mode] = node.args;
  const newline = text.includes("\r\n") ? "\r\n" : "\n";
  const indent = /^[ \t]+(?=\S)/m.exec(text)?.[0] ?? "    ";
  // The older KDL has no bare words.
  const word = (one: string): string => (text[mode?.start ?? 0] === '"' ? kdlString(one) : one);
  const members = values.map((value) => `${indent}member ${kdlString(value)}`);
  const block = ["", `options ${word(name)} {`, ...members, "}", ""];
  return [
    { start: mode?.start ?? node.end, end: node.args.at(-1)?.end ?? node.end, text: `${word("in")} ${word(name)}` },
    { start: text.length, end: text.length, text: (text.endsWith("\n") ? "" : newline) + block.join(newline) },
  ];
}

/** `restrict … matches` or `like` becomes a set, and the `path` of a file grant a list of the files. */
export function narrowerGlobs(subject: Subject, allowed: readonly Seen[]): Proposal[] {
  const { guard } = subject;
  const globbed = everyTool(guard).flatMap((tool) =>
    tool.rules.flatMap((rule): Globbed[] => {
      const recorded = rule.kind === "glob" || (rule.kind === "path" && rule.access !== "browse");
      return recorded && globLanguage(rule.globs).words === undefined ? [{ tool, rule }] : [];
    }),
  );
  const taken = new Set(guard.sets.keys());
  return grouped(globbed, ({ rule }) => place(rule.at)).flatMap((uses): Proposal[] => {
    const [{ rule }] = uses;
    const values = valuesSeen(guard, uses, allowed);
    if (values === undefined || values.length > MAX_VALUES) return [];
    const input = rule.input.join(".");
    const items = rule.globs.map(({ text }) => kdlString(text));
    const globs = listed(items, "or");
    const text = `${input} matches ${globs}, and only ${counted(values.length, "value was", "values were")} seen`;
    const about = { kind: "glob-to-set", tools: uses.map(({ tool }) => tool.name), text, at: place(rule.at) } as const;
    const node = nodeAt(subject, rule.at);
    if (node?.name === "path") {
      const [start, end] = [node.args[0]?.start ?? node.end, node.args.at(-1)?.end ?? node.end];
      return [{ ...about, node, edits: [{ start, end, text: values.map(kdlGlob).join(" ") }] }];
    }
    if (node?.name !== "restrict") return [about];
    const stem = `${input.replace(/^\d|\W/g, "_").slice(0, 50)}_seen`;
    const name = freeName(stem, (tried) => taken.has(tried));
    taken.add(name);
    return [{ ...about, node, edits: setEdits(subject, node, name, values) }];
  });
}
