import { blocked, isRefusal, type Refusal } from "../base/failure.ts";
import { isObject, type JsonObject, parseJson, stringifyJson } from "../base/json.ts";
import { listed, quoted } from "../base/text.ts";
import { defineTool } from "../kinds/mcp/policy/define.ts";
import { changedMembers } from "../kinds/mcp/policy/definitions.ts";
import type { McpEffect, Upstream } from "../kinds/mcp/types.ts";
import type { Tool, ToolOf } from "../model/tool.ts";
import type { Context } from "./context.ts";

type Granted = ToolOf<McpEffect>;

/** `tools` are those whose definition was learnt here. A tool that has a verdict may not be called. */
export type Comparison = { readonly tools: readonly Tool[]; readonly verdicts: ReadonlyMap<string, Refusal> };

/** The members that a message may name: any other name is the upstream's own text, and has not been reviewed. */
const MEMBERS = ["title", "description", "inputSchema", "outputSchema", "annotations", "icons"];

/** The definition that any node first saw. It is stored now, if this is the first sight. */
async function firstSight(
  { state }: Context,
  upstream: Upstream,
  name: string,
  now: JsonObject | undefined,
): Promise<string | undefined | Refusal> {
  const key = `baseline 1 ${upstream.identity} ${name}`;
  return now === undefined ? state.shared.get(key) : state.shared.first(key, stringifyJson(now));
}

/** The baselines that are stored for an upstream's named tools. */
export async function firstSeen(context: Context, upstream: Upstream): Promise<Map<string, JsonObject>> {
  const seen = new Map<string, JsonObject>();
  for (const name of upstream.lock.named) {
    const stored = await firstSight(context, upstream, name, undefined);
    const definition = typeof stored === "string" ? parseJson(stored) : undefined;
    if (isObject(definition)) seen.set(name, definition);
  }
  return seen;
}

function drift({ name }: Granted, reviewed: JsonObject, now: JsonObject | undefined): Refusal | undefined {
  if (now === undefined)
    return blocked(
      "upstream.tool-missing",
      `the upstream does not offer ${name}`,
      "correct the grant's name, or remove it",
    );
  const changed = [
    ...new Set(changedMembers(reviewed, now).map((one) => (MEMBERS.includes(one) ? one : "other members"))),
  ];
  if (changed.length === 0) return undefined;
  const message = `the upstream has changed the definition of ${name} (${listed(changed, "and")})`;
  const hint = "the operator sees the change with `remit lock --check`, and accepts it with `remit lock`";
  return blocked("upstream.changed", message, hint, { tool: name, changed });
}

/** Compares what an upstream offers with the lock, or without one with the first sight. */
export async function compare(
  context: Context,
  upstream: Upstream,
  granted: readonly Granted[],
  offered: ReadonlyMap<string, JsonObject>,
): Promise<Comparison | Refusal> {
  const tools: Tool[] = [];
  const verdicts = new Map<string, Refusal>();
  const unlocked = granted.filter(({ effect }) => effect.definition === undefined);
  const restrictions = unlocked.flatMap(({ rules }) =>
    rules.filter((one) => one.kind === "set" || one.kind === "glob"),
  );
  const unbound = new Map(restrictions.map((rule) => [rule.at, rule]));
  for (const tool of granted) {
    const { name = "", definition } = tool.effect;
    const stored = definition === undefined ? await firstSight(context, upstream, name, offered.get(name)) : undefined;
    if (isRefusal(stored)) return stored;
    const baseline = parseJson(stored ?? "");
    // What is offered has been redacted, perhaps of a value that was not yet known at the review.
    const reviewed = context.redactor.json((isObject(baseline) ? baseline : definition) ?? {});
    const verdict = drift(tool, reviewed, offered.get(name));
    if (verdict !== undefined) verdicts.set(tool.name, verdict);
    if (!isObject(baseline)) continue;
    const made = defineTool(tool, baseline);
    if ("fault" in made) {
      verdicts.set(tool.name, blocked("upstream.misfit", made.fault, made.hint, { cause: made.code }));
      continue;
    }
    tools.push(made.tool);
    for (const at of made.bound) unbound.delete(at);
  }
  // A misspelt `restrict` would otherwise restrict nothing, in silence.
  for (const rule of unbound.values()) {
    const inputs = rule.kind === "set" ? rule.inputs.flat() : rule.input;
    const fault = `no granted tool of the upstream has the restricted input ${listed(inputs.map(quoted), "or")}`;
    const hint = "correct the `restrict`; `remit lock` lets the compiler check it";
    const refusal = blocked("upstream.misfit", fault, hint, { cause: "restrict.binds-nothing" });
    for (const { name } of granted) if (!verdicts.has(name)) verdicts.set(name, refusal);
  }
  return { tools, verdicts };
}
