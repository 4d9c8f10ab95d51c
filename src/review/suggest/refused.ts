import { type JsonObject, own } from "../../base/json.ts";
import { place } from "../../base/problem.ts";
import { scalarText, valuesAt } from "../../base/schema/schema.ts";
import { DOT_PIECE } from "../../decide/input-rules.ts";
import { NO_TOOL } from "../../decide/proxied.ts";
import { type Remedy, reviewerOf } from "../../kinds/reviewers.ts";
import { callableTools, findTool, type Guard } from "../../model/guard.ts";
import { type GlobRule, inputPathsOf, isBindingRule, isCallerRule, isSharedRule } from "../../model/rules.ts";
import type { Rule, Tool } from "../../model/tool.ts";
import { presetOf } from "../agent.ts";
import { memberFor } from "../calls/tuples.ts";
import { allows, checkOneRule, sampleCall } from "../calls/witness.ts";
import { kdlGlob, kdlString } from "../kdl.ts";
import { grouped } from "./proposals.ts";
import { forRequest, namer } from "./requests.ts";
import { argumentsIn, type Seen } from "./usage.ts";

export type Refused = {
  readonly tool: string;
  readonly code?: string;
  readonly target?: string;
  readonly count: number;
  /** The KDL that would allow it, where there is any. */
  readonly line?: string;
  /** Where the line goes, or what else would have to change. */
  readonly advice: string;
};

const UNRECORDED = "the log does not keep the value, so fill it in";

function forGrant(guard: Guard, name: string): Remedy {
  const denial = guard.denials.get(name);
  if (denial !== undefined) return { advice: `it is denied on purpose, at ${place(denial.at)}` };
  const [first = "", ...rest] = name.split("_");
  const tools = callableTools(guard);
  const lineBeside = (tool: Tool): string | undefined => reviewerOf(tool).grantLine(tool, name);
  const sibling = tools.find((tool) => tool.name.startsWith(`${first}_`) && lineBeside(tool) !== undefined);
  const like = sibling ?? tools.find((tool) => tool.name.endsWith(`_${rest.join("_")}`)) ?? tools[0];
  const advice = like === undefined ? "in a wrap" : `beside ${place(like.at)}`;
  if (like !== undefined && lineBeside(like) !== undefined) return { line: lineBeside(like), advice };
  if (rest.length === 0) return { advice: "no grant is likely to have this name" };
  const line = `can ${kdlString(first)} ${kdlString(rest.join("_"))}`;
  return { line, advice: `${advice}, with a path unless the wrap has a spec` };
}

function forLike({ wireNames, restricted }: Tool, { input, globs, at }: GlobRule, value: string | undefined): Remedy {
  if (value !== undefined && DOT_PIECE.test(value)) return { advice: "`like` takes no value with a . or .. piece" };
  const wire = own(wireNames, input.join("."));
  const name = typeof wire === "string" && restricted?.includes(wire.toLowerCase()) ? wire : (input.at(-1) ?? "");
  const texts = [...globs.map(({ text }) => kdlString(text)), value === undefined ? '"…"' : kdlGlob(value)];
  const advice = `in place of ${place(at)}${value === undefined ? `; ${UNRECORDED}` : ""}`;
  return { line: `restrict ${kdlString(name)} like ${texts.join(" ")}`, advice };
}

/** One push may break several rules, and passes only when all of them are met. */
function forRefs(tool: Tool, args: JsonObject | undefined, target: string): Remedy {
  const lines = tool.rules.flatMap((rule) =>
    isSharedRule(rule) ? [] : [reviewerOf(tool).rules?.remedy(rule, args, target)],
  );
  const line = lines.includes(undefined) ? "" : lines.filter(Boolean).join("; ");
  if (line !== "") return { line, advice: `inside the git-remote at ${place(tool.at)}` };
  return { advice: "a git-remote can allow only branches and tags with plain names, and no deletion of a tag" };
}

function forProviderTools(guard: Guard, tool: Tool): Remedy {
  const preset = presetOf(guard, tool);
  const where = preset ? `inside a block after preset ${kdlString(preset)}` : `inside the route at ${place(tool.at)}`;
  return { line: "provider-tools", advice: `${where}; the provider can then carry data anywhere, unseen` };
}

function forRule(tool: Tool, rule: Rule, args: JsonObject | undefined, target = ""): Remedy {
  const at = place(rule.at);
  const textAt = (path: readonly string[]): string | undefined => scalarText(valuesAt(args, path)[0]);
  if (rule.kind === "set") {
    const texts = rule.inputs.map(textAt);
    const where = `in the set ${rule.set.name} at ${place(rule.set.at)}`;
    if (texts.includes(undefined)) return { line: 'member "…"', advice: `${where}; ${UNRECORDED}` };
    const member = memberFor(rule, texts);
    return { line: `member ${kdlString(member)}`, advice: where };
  }
  if (rule.kind === "glob" && rule.like) return forLike(tool, rule, textAt(rule.input));
  if (rule.kind === "glob" && textAt(rule.input) !== undefined) {
    const globs = [...rule.globs.map(({ text }) => kdlString(text)), kdlGlob(textAt(rule.input) ?? "")];
    return {
      line: `restrict ${kdlString(rule.input.join("."))} matches ${globs.join(" ")}`,
      advice: `in place of ${at}`,
    };
  }
  if (tool.proxyOnly && !isSharedRule(rule)) return forRefs(tool, args, target);
  const path = rule.kind === "path" ? textAt(rule.input) : undefined;
  const line = isSharedRule(rule)
    ? path && `path ${kdlGlob(path)}`
    : reviewerOf(tool).rules?.remedy(rule, args, target);
  if (line) return { line, advice: `beside ${at}` };
  return { advice: `only a change to the rule at ${at} would allow it` };
}

/** The rule that refuses the call today. The log cites a line, which an edit since then may have moved. */
function refusing(guard: Guard, tool: Tool, call: Seen, args: JsonObject | undefined): Rule | undefined {
  const told = (rule: Rule): boolean =>
    isBindingRule(rule) ? inputPathsOf(rule).every((path) => valuesAt(args, path).length > 0) : !isCallerRule(rule);
  const replayed = tool.rules.find(
    (rule) => args !== undefined && told(rule) && checkOneRule({ guard, tool }, rule, args)?.error.code === call.code,
  );
  const position = (at = ""): string | undefined => /[^/\\]*$/.exec(at)?.[0];
  const untold = tool.rules.filter((rule) => args === undefined || !told(rule) || rule.kind === "pattern");
  return (
    replayed ?? untold.find((rule) => call.guard === guard.digest && position(place(rule.at)) === position(call.rule))
  );
}

function remedyFor(guard: Guard, call: Seen, nameFor: (wanted: string) => string): Remedy {
  if (call.tool === NO_TOOL)
    return call.code === "proxy.not-granted"
      ? forRequest(guard, call.target, nameFor)
      : { advice: "no line of a guardfile would allow it" };
  const tool = findTool(guard, call.tool);
  if (tool === undefined) return forGrant(guard, call.tool);
  if (call.code === "approval.unattended" && !tool.controls.unattended)
    return { line: `unattended ${kdlString(tool.name)} { reason "…"; }`, advice: "beside the wrap" };
  if (
    call.code === "route.provider-tools" &&
    !allows(guard, { guard, tool }, sampleCall({ guard, tool }, { provider_tools: ["any"] }))
  )
    return forProviderTools(guard, tool);
  if (call.code === "path.hidden") return { advice: "the path is hidden on purpose" };
  const args = argumentsIn(tool, call.target);
  const rule = refusing(guard, tool, call, args);
  if (rule !== undefined && !/^(path\.(outside|unwritable)|address\.|url\.(scheme|credentials))/.test(call.code ?? ""))
    return forRule(tool, rule, args, call.target);
  const changed = call.guard !== guard.digest;
  return { advice: changed ? "the guardfile has changed since" : "no line of a guardfile would allow it" };
}

/** Refused calls, the most frequent first. Arguments of the wrong shape are the caller's mistake, and are left out. */
export function refusedCalls(guard: Guard, calls: readonly Seen[]): Refused[] {
  const refused = calls.filter(({ decision, code = "" }) => decision === "deny" && !code.startsWith("argument."));
  const newestFirst = refused.toSorted((a, b) => Number(b.guard === guard.digest) - Number(a.guard === guard.digest));
  const nameFor = namer(guard);
  return grouped(newestFirst, ({ tool, code, target }) => JSON.stringify([tool, code, target]))
    .map((group): Refused => {
      const [{ tool, code, target }] = group;
      const count = group.reduce((sum, one) => sum + one.count, 0);
      return { tool, code, target, count, ...remedyFor(guard, group[0], nameFor) };
    })
    .sort((a, b) => b.count - a.count);
}
