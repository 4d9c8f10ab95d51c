import { warning } from "../../base/problem.ts";
import { propertiesOf } from "../../base/schema/schema.ts";
import { listedUpTo, quoted } from "../../base/text.ts";
import { bindsNothing } from "../../decide/bind.ts";
import { keptInputs, namedInDocument } from "../../decide/flow/keep.ts";
import { dependsOnSteps } from "../../decide/flow/steps.ts";
import { takesAnyKeys } from "../../decide/restricted-names.ts";
import type { Agent } from "../../model/agent.ts";
import { seesFiles } from "../../model/agent.ts";
import type { Flow, ToolFlow } from "../../model/flow.ts";
import type { Tool } from "../../model/tool.ts";
import type { Catalog } from "../catalog.ts";
import type { Node } from "../node.ts";
import { readSubject } from "../restrict.ts";
import type { SourceFile } from "../source-file.ts";
import type { Shared } from "../wrap.ts";
import { readAfter } from "./after.ts";
import { readCondition, type SetNames } from "./conditions.ts";
import { ToolNames } from "./names.ts";
import { type Placed, readRemembered, rememberedName } from "./remember.ts";
import { renamedInputs, uncheckedInputs } from "./unchecked.ts";

type Draft = { -readonly [K in keyof ToolFlow]: ToolFlow[K][number][] };

/** `rulesOf` gives a tool's rules, to be added to. */
type Reading = Readonly<{ tools: ToolNames; names: SetNames; rulesOf(name: string): Draft }>;

const MAX_BUDGET = 1_000_000_000;

const namesOf = (tools: readonly Tool[]): string[] => [...new Set(tools.map(({ name }) => name))];

function labelName(node: Node, name: string): string {
  if (!/^[A-Za-z][\w.-]{0,63}$/.test(name))
    node.error(
      "flow.form",
      `${quoted(name)} cannot name a label`,
      'the label comes first, then the tools: label untrusted "get_*"',
    );
  return name;
}

function readLabel({ node, prefix }: Placed, { tools, names, rulesOf }: Reading): string[] {
  const [name, ...texts] = node.texts(2) ?? [];
  const found = tools.find(node, texts, prefix);
  const unless = node.children("unless").flatMap((one) => readCondition(one, found, names));
  if (name === undefined) return [];
  for (const tool of namesOf(found)) rulesOf(tool).labels.push({ name, unless, at: node.at });
  return [labelName(node, name)];
}

/** An upstream's resources and prompts can show what its tools do. So they give its tools' labels, unless named for one. */
function labelContent(catalog: Catalog, drafts: ReadonlyMap<string, Draft>, { rulesOf }: Reading): void {
  // Lists take no input, and clients ask for them unbidden.
  for (const content of [...catalog.inner.values()].filter(
    (one) => one.words.length === 0 && propertiesOf(one.schema).length > 0,
  )) {
    const siblings = [...catalog.tools.values()].filter(({ wrap }) => wrap === content.wrap);
    for (const rule of siblings.flatMap(({ name }) => drafts.get(name)?.labels ?? [])) {
      const { labels } = rulesOf(content.name);
      if (!labels.some(({ name }) => name === rule.name)) labels.push({ ...rule, unless: [] });
    }
  }
}

function readRequire({ node, prefix }: Placed, { tools, names, rulesOf }: Reading): void {
  const found = tools.find(node, node.texts(1) ?? [], prefix);
  if (!node.has("if")) node.error("node.missing", "require has no if", "add: if INPUT in SET");
  const conditions = node.children("if").flatMap((one) => readCondition(one, found, names));
  for (const name of namesOf(found)) rulesOf(name).requires.push(...conditions);
}

function readBudget({ node, prefix }: Placed, { tools, rulesOf }: Reading): undefined {
  const [texts, max] = [node.texts(2), node.args.at(-1)?.value];
  if (texts === undefined) return;
  if (typeof max !== "number" || !Number.isInteger(max) || max < 0 || max > MAX_BUDGET)
    return node.error("value.type", "budget must end with a whole number of calls", 'write: budget "create_pull" 3');
  const budget = { tools: namesOf(tools.find(node, texts.slice(0, -1), prefix)).sort(), max, at: node.at };
  for (const name of budget.tools) rulesOf(name).budgets.push(budget);
}

function readKeep({ node }: Placed, { tools, rulesOf }: Reading): void {
  const subject = node.text();
  const { names } = (subject === undefined ? undefined : readSubject(node, subject)) ?? {};
  if (subject === undefined || names === undefined) return;
  const keep = { subject, names, at: node.at };
  const lacking = (tool: Tool): string[] => names.filter((_, at) => keptInputs(tool)(keep)[at]?.length === 0);
  const bound = tools.all.filter(
    (tool) => tool.discovery !== undefined || namedInDocument(tool, names) || lacking(tool).length === 0,
  );
  // Any other tool could be given the input inside a free-form one, and is refused that.
  for (const name of namesOf([...bound, ...tools.all.filter(takesAnyKeys)])) rulesOf(name).keeps.push(keep);
  const partly = tools.all.filter((tool) => !bound.includes(tool) && lacking(tool).length < names.length);
  if (bound.length === 0 && !tools.incomplete) {
    const { code, hint } = bindsNothing(names, tools.all);
    node.error(code, `no tool has ${quoted(subject)} among its inputs`, hint);
  } else if (partly.length > 0) {
    const message = `${listedUpTo(5, namesOf(partly), "and", String)} cannot be kept to one ${quoted(subject)}, having only a part of it`;
    node.warn(
      "restrict.partial-tuple",
      message,
      "remove such a grant, or hold it with an `after` block",
      partly[0]?.at,
    );
  }
}

function startLabels(files: readonly SourceFile[], agent: Agent | undefined): string[] {
  const nodes = files.flatMap((file) => file.all("agent")).flatMap((block) => block.children("label"));
  const given = nodes.flatMap((node) => (node.texts(1) ?? []).map((name) => labelName(node, name)));
  return [...new Set([...given, ...(seesFiles(agent) ? ["private"] : [])])].sort();
}

/** The rules across calls of all files, once every tool is known. */
export function readFlow(
  shared: Shared,
  catalog: Catalog,
  files: readonly SourceFile[],
  agent: Agent | undefined,
): Flow {
  const all = (name: string): Placed[] =>
    files.flatMap((file) => file.all(name).map((node) => ({ node, prefix: file.prefixOf(node) })));
  const [tools, drafts] = [new ToolNames(catalog, shared.locks === "ignore"), new Map<string, Draft>()];
  const rulesOf = (name: string): Draft => {
    const draft = drafts.get(name) ?? { labels: [], holds: [], requires: [], budgets: [], keeps: [], remembers: [] };
    drafts.set(name, draft);
    return draft;
  };
  const remembered = readRemembered(all("remember"), tools, shared.sets);
  const unused = new Map(remembered);
  const names: SetNames = {
    sets: shared.sets,
    remembered(name) {
      unused.delete(name);
      return remembered.get(name)?.set;
    },
  };
  const reading = { tools, names, rulesOf };
  const readingOf = (placed: Placed): Reading => ({
    ...reading,
    names: { ...names, remembered: (name) => names.remembered(rememberedName(placed, name)) },
  });

  const start = startLabels(files, agent);
  const given = new Set([...start, ...all("label").flatMap((one) => readLabel(one, readingOf(one)))]);
  labelContent(catalog, drafts, reading);
  for (const one of all("after"))
    for (const [name, hold] of readAfter(one, { tools, names: readingOf(one).names, given, guard: catalog }))
      rulesOf(name).holds.push(hold);
  for (const one of all("require")) readRequire(one, readingOf(one));
  for (const one of all("budget")) readBudget(one, reading);
  for (const one of all("keep-to-one")) readKeep(one, reading);
  for (const { set } of remembered.values())
    for (const { tool, select } of set.sources) rulesOf(tool).remembers.push({ set, select });
  for (const [name, { node }] of unused)
    node.error(
      "set.unused",
      `nothing references the set ${name}, so it allows nothing`,
      `add \`if INPUT in ${name}\`, or delete it`,
    );

  const flow = { tools: drafts, start };
  if (!tools.incomplete)
    shared.loader.problems.push(...uncheckedInputs(flow, tools.all), ...renamedInputs(flow, tools.all));
  for (const tool of tools.all.filter(
    (one) => one.controls.cacheMs && dependsOnSteps({ tools: catalog.tools, inner: catalog.inner, flow }, one),
  )) {
    const message = `${tool.name} is never answered from its cache, as a step of it has a rule across calls`;
    shared.loader.problems.push(warning("flow.uncached", tool.at, message, "remove the cache"));
  }
  return flow;
}
