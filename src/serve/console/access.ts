import { dirname, relative, sep } from "node:path";
import { invalid, isRefusal, type Refusal } from "../../base/failure.ts";
import { isList, isObject } from "../../base/json.ts";
import { isWithin } from "../../base/paths.ts";
import { place } from "../../base/problem.ts";
import { propertiesOf, requiredOf, type Schema, scalarText, typesOf } from "../../base/schema/schema.ts";
import { printable, printableLines, quoted } from "../../base/text.ts";
import { allSteps } from "../../decide/flow/steps.ts";
import { flowWords } from "../../decide/flow/words.ts";
import type { Gate } from "../../gate/types.ts";
import { reachesOf } from "../../kinds/policies.ts";
import { flowOf } from "../../model/flow.ts";
import type { Guard } from "../../model/guard.ts";
import type { HostReach, Reach } from "../../model/reach.ts";
import type { Tool } from "../../model/tool.ts";
import { showValue } from "../../model/value.ts";
import { agentFacts } from "../../review/agent.ts";
import { describeGuard, describeTool } from "../../review/describe.ts";
import { hiddenWords } from "../../review/words.ts";
import { cite, rulesOf } from "./cite.ts";
import type { Access, InputView, Members, SandboxView, TargetView, ToolCard } from "./wire.ts";

const MAX_MEMBERS = 60;
const SCALARS = ["string", "number", "integer", "boolean"];

function isScalar(schema: Schema): boolean {
  return typesOf(schema)?.every((type) => type === "null" || SCALARS.includes(type)) ?? false;
}

function inputOf(name: string, schema: Schema, required: boolean): InputView {
  const label = typesOf(schema)?.join(" or ") ?? "any";
  const listed = isList(schema.enum) ? schema.enum : label === "boolean" ? [true, false] : [];
  const choices = listed.flatMap((choice) => scalarText(choice) ?? []);
  const ofScalars = label === "array" && isObject(schema.items) && isScalar(schema.items);
  const scalar = choices.length > 0 ? "choice" : "text";
  const type = isScalar(schema) ? scalar : ofScalars ? "lines" : "json";
  return { name, type, label, required, choices, description: String(schema.description ?? "") };
}

/** A folder at or below the guardfile's is named from there, as its start would only hide its end. */
function folderName({ folders: [home] }: Guard, root: string): string {
  const near = home !== undefined && isWithin(home, root);
  return near ? relative(dirname(home), root) + sep : root;
}

/** An address that is read at each call is named by its written default, if it has one. */
function hostOf({ origin }: HostReach): TargetView {
  const [, unless, name = origin] = /^<(?:(.+) or )?literal (.+)>$/.exec(origin) ?? [];
  return { kind: "host", name: name.replace(/^https:\/\//, "").replace(/^<(.+)>$/, "from $1"), unless };
}

function targetOf(guard: Guard, reach: Reach): TargetView {
  if (reach.kind === "host") return hostOf(reach);
  if (reach.kind === "database") return { kind: "database", name: `${reach.driver} ${showValue(reach.address)}` };
  return { kind: reach.kind, name: reach.kind === "program" ? reach.program.bin : folderName(guard, reach.root) };
}

/** By the rule that a call meets, as `remit doctor` shows it. */
async function sandboxStates({ guard, state }: Gate): Promise<Map<string, SandboxView>> {
  const starting = [...guard.tools.values()].filter((tool) => reachesOf(tool).some(({ kind }) => kind === "program"));
  if (starting.length === 0) return new Map();
  const diagnosis = await (await import("../../author/doctor.ts")).diagnose(state, guard);
  if (!isRefusal(diagnosis)) return new Map(diagnosis.tools.map((report) => [report.name, report]));
  return new Map(starting.map(({ name }) => [name, { state: "unknown", words: diagnosis.error.message }]));
}

function cardOf(guard: Guard, tool: Tool): ToolCard {
  const { uses = [], controls = [], inputSchema } = describeTool(tool, guard);
  // An action reaches what its steps do.
  const targets = [tool, ...allSteps(guard, tool)].flatMap(reachesOf).map((reach) => targetOf(guard, reach));
  const [required, rules] = [requiredOf(inputSchema), rulesOf(guard, tool)];
  const cited = new Set([...flowWords(flowOf(guard, tool)), ...rules.map(({ words }) => words)]);
  return {
    name: tool.name,
    description: printableLines(tool.description),
    trait: tool.trait,
    wrap: tool.wrap,
    proxyOnly: tool.proxyOnly === true,
    targets: [...new Map(targets.map((target) => [target.kind + target.name, target])).values()],
    rules,
    notes: [...uses.map((value) => `uses ${value}`), ...controls.filter((fact) => !cited.has(fact))],
    inputs: propertiesOf(inputSchema).map(([name, schema]) => inputOf(name, schema, required.includes(name))),
  };
}

export async function accessOf(gate: Gate): Promise<Access> {
  const { guard } = gate;
  const sandboxes = await sandboxStates(gate);
  const { description, toolListBytes, sets, agent, assumptions, tokens = [], providers } = describeGuard(guard);
  const { dropped, ignored } = guard.filtered;
  return {
    description: printableLines(description),
    toolListBytes,
    sets,
    agent: agent && guard.agent && { facts: agentFacts(agent).map(printable), at: place(guard.agent.at) },
    startLabels: guard.flow?.start ?? [],
    logins: tokens.map(printable),
    providers: providers.map(printable),
    assumptions: assumptions.map(printable),
    tools: [...guard.tools.values()].map((tool) => ({ ...cardOf(guard, tool), sandbox: sandboxes.get(tool.name) })),
    denials: [...guard.denials.values()].map(({ name, message, at }) => cite(guard, `${name}: ${message}`, at)),
    hidden: guard.hiding.globs.map((one) => cite(guard, `nothing shows ${hiddenWords(one)}`, one.at)),
    dropped: [
      ...dropped.map(({ grant, reason }) => ({ what: printable(grant), reason })),
      ...ignored.map(({ key, reason }) => ({ what: printable(key), reason: `ignored: ${reason}` })),
    ],
  };
}

/** Finding ignores case, to be of use. `exact` is membership as the gate judges it. */
export function findMembers({ sets }: Guard, name: string, words: string): Members | Refusal {
  const set = sets.get(name);
  if (set === undefined) return invalid("set.not-found", `no set is named ${quoted(name)}`, "load the page again");
  const wanted = words.toLowerCase();
  const exact = set.members.has(words);
  const others = [...set.members].filter((member) => member !== words && member.toLowerCase().includes(wanted));
  const found = exact ? [words, ...others] : others;
  return { matches: found.length, exact, members: found.slice(0, MAX_MEMBERS).map(printable) };
}
