import { basename, relative } from "node:path";
import { type JsonObject, stringifyJson } from "../base/json.ts";
import { capped, DEFAULT_LIMITS, showDuration, showSize } from "../base/limits.ts";
import { place } from "../base/problem.ts";
import { counted, listed, printable, quoted } from "../base/text.ts";
import { ruleWords } from "../decide/rules.ts";
import { listTools, shownSchema } from "../gate/listing.ts";
import { kindOf } from "../kinds/policies.ts";
import type { Guard } from "../model/guard.ts";
import type { Reach } from "../model/reach.ts";
import type { Tool, Trait } from "../model/tool.ts";
import { showValue } from "../model/value.ts";
import { everyTool } from "./reached.ts";

export type DescribedTool = {
  readonly name: string;
  /** The command words, joined by spaces. */
  readonly words: string;
  /** A denial or a `withhold`: it only refuses. */
  readonly refuses: boolean;
  readonly description: string;
  readonly at: string;
  readonly kind?: string;
  readonly trait?: Trait;
  readonly does?: string;
  readonly method?: string;
  readonly path?: string;
  readonly uses?: readonly string[];
  readonly rules?: readonly { readonly text: string; readonly at: string }[];
  readonly controls?: readonly string[];
  readonly inputSchema?: JsonObject;
};

export type Description = {
  readonly name: string;
  readonly description: string;
  readonly digest: string;
  readonly profile: string;
  /** What `tools/list` costs an agent. */
  readonly toolListBytes: number;
  readonly tools: readonly DescribedTool[];
  /** Reached only as a step of an action, or as an upstream's resource or prompt. */
  readonly inner: readonly DescribedTool[];
  /** Each host, program and folder, with the values that go there. */
  readonly reaches: readonly {
    readonly target: string;
    readonly uses: readonly string[];
    readonly tools: readonly string[];
  }[];
  /** The guard's own resources and prompts. */
  readonly offers: readonly string[];
  readonly sets: readonly { readonly name: string; readonly description: string; readonly count: number }[];
  readonly hide: readonly { readonly glob: string; readonly byRepository: boolean }[];
} & Guard["filtered"];

function controlWords({ controls, shaping, limits }: Tool, guard: Guard): string[] {
  const { confirm, review, cacheMs, rate, exclusive, unattended, sources } = controls;
  const { timeoutMs, bodyBytes, resultBytes } = capped(limits, guard.profile.limits);
  const words = [
    confirm && "a person approves each call",
    review && "a person sees the result first",
    cacheMs && `cached for ${showDuration(cacheMs)}`,
    rate && `at most ${counted(rate.calls, "call")} in ${showDuration(rate.perMs)}, shared`,
    exclusive && "one call at a time",
    unattended && `may run unattended: ${unattended.reason}`,
    sources && `only from ${listed(sources, "or")}`,
    shaping.select && `the result is shaped by ${shaping.select}`,
    timeoutMs !== DEFAULT_LIMITS.timeoutMs && `ends after ${showDuration(timeoutMs)}`,
    bodyBytes !== DEFAULT_LIMITS.bodyBytes && `reads at most ${showSize(bodyBytes)}`,
    resultBytes !== DEFAULT_LIMITS.resultBytes && `shows at most ${showSize(resultBytes)}`,
  ];
  return words.filter((text) => typeof text === "string");
}

export function describeTool(tool: Tool, guard: Guard): DescribedTool {
  const { name, description, trait, effect } = tool;
  const kind = kindOf(effect);
  return {
    name,
    words: tool.words.join(" "),
    refuses: false,
    description,
    at: place(tool.at),
    kind: effect.kind,
    trait,
    does: kind.words(effect),
    ...(effect.kind === "http" && {
      method: effect.method,
      path: effect.path + (effect.fixedQuery && `?${effect.fixedQuery}`),
    }),
    uses: [
      ...new Set(kind.reaches(effect).flatMap((reach) => (reach.kind === "folder" ? [] : reach.values.map(showValue)))),
    ],
    rules: tool.rules.map((rule) => ({ text: ruleWords(rule), at: place(rule.at) })),
    controls: controlWords(tool, guard),
    inputSchema: shownSchema(tool),
  };
}

function targetOf(reach: Reach, { folders }: Guard): string {
  if (reach.kind === "host") return reach.origin;
  if (reach.kind === "program") return `the program ${basename(reach.bin)}`;
  return `the folder ${quoted(relative(folders[0] ?? reach.root, reach.root) || ".")}, to ${reach.writes ? "write" : "read"}`;
}

function describeReaches(guard: Guard): Description["reaches"] {
  const found = new Map<string, { readonly uses: Set<string>; readonly tools: Set<string> }>();
  for (const { name, effect } of everyTool(guard)) {
    for (const reach of kindOf(effect).reaches(effect)) {
      const target = targetOf(reach, guard);
      const entry = found.get(target) ?? { uses: new Set(), tools: new Set() };
      found.set(target, entry);
      entry.tools.add(name);
      for (const value of reach.kind === "folder" ? [] : reach.values) entry.uses.add(showValue(value));
    }
  }
  return [...found].map(([target, { uses, tools }]) => ({ target, uses: [...uses], tools: [...tools] }));
}

export function describeGuard(guard: Guard): Description {
  const denials = [...guard.denials.values()].map(({ name, words, message, at }) => ({
    name,
    words: words.join(" "),
    refuses: true,
    description: message,
    at: place(at),
  }));
  return {
    name: guard.name,
    description: guard.description,
    digest: guard.digest,
    profile: guard.profile.name,
    toolListBytes: Buffer.byteLength(stringifyJson({ tools: listTools(guard) })),
    tools: [...[...guard.tools.values()].map((tool) => describeTool(tool, guard)), ...denials],
    inner: [...guard.inner.values()].map((tool) => describeTool(tool, guard)),
    reaches: describeReaches(guard),
    offers: [
      ...guard.resources.map(({ name, uri }) => `resource ${name} at ${uri}`),
      ...guard.prompts.map(({ name }) => `prompt ${name}`),
    ],
    sets: [...guard.sets.values()].map(({ name, description, members }) => ({
      name,
      description,
      count: members.size,
    })),
    hide: guard.hiding.globs.map(({ glob, trusted }) => ({ glob: glob.text, byRepository: !trusted })),
    ...guard.filtered,
  };
}

export function toolLines({
  name,
  trait,
  does,
  description,
  uses = [],
  rules = [],
  controls = [],
}: DescribedTool): string[] {
  const facts = [description, ...uses.map((value) => `uses ${value}`), ...rules.map(({ text }) => text), ...controls];
  return [`${name} (${trait}): ${does}`, ...facts.map((fact) => `    ${fact}`)];
}

export function renderDescription(described: Description): string {
  const granted = described.tools.filter(({ refuses }) => !refuses);
  const section = (title: string, lines: readonly string[]): string[] =>
    lines.length === 0 ? [] : ["", title, ...lines.map((line) => `  ${line}`)];
  const lines = [
    `${described.name}: ${counted(granted.length, "tool")} under the profile ${described.profile}; the tool list costs an agent ${counted(described.toolListBytes, "byte")}`,
    ...(described.description === "" ? [] : [described.description]),
    ...section("Tools", granted.flatMap(toolLines)),
    ...section("Reached by actions, or as an upstream's resources and prompts", described.inner.flatMap(toolLines)),
    ...section("Text for the agent", described.offers),
    ...section(
      "Refused by name",
      described.tools.filter(({ refuses }) => refuses).map(({ name, description }) => `${name}: ${description}`),
    ),
    ...section(
      "Sets",
      described.sets.map(({ name, count, description }) =>
        `${name} (${counted(count, "member")}) ${description}`.trim(),
      ),
    ),
    ...section(
      "Hidden",
      described.hide.map(({ glob, byRepository }) => glob + (byRepository ? " (by the repository)" : "")),
    ),
    ...section(
      "Dropped by the profile",
      described.dropped.map(({ grant, reason }) => `${grant}: ${reason}`),
    ),
    ...section(
      "Ignored by the profile",
      described.ignored.map(({ key, reason }) => `${key}: ${reason}`),
    ),
    "",
    "Everything else is refused.",
  ];
  return lines.map(printable).join("\n");
}
