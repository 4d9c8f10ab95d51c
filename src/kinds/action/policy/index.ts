import { denied, type Refusal } from "../../../base/failure.ts";
import { globMatches } from "../../../base/glob.ts";
import { type Json, type JsonObject, own } from "../../../base/json.ts";
import { showDuration } from "../../../base/limits.ts";
import { conform } from "../../../base/schema/conform.ts";
import { propertiesOf, valuesAt } from "../../../base/schema/schema.ts";
import { quoted } from "../../../base/text.ts";
import { checkInputRule } from "../../../decide/rules.ts";
import type { Guard } from "../../../model/guard.ts";
import type { Kind, Planning } from "../../../model/kind.ts";
import type { Rule, Tool } from "../../../model/tool.ts";
import type { ActionEffect, ActionRequest, ActionStep, InputMatch, StepValue } from "../types.ts";
import { bindArguments } from "./arguments.ts";

/** The tool that a step calls. */
export function stepTool(guard: Guard, step: ActionStep): Tool | undefined {
  return guard.inner.get(step.tool) ?? guard.tools.get(step.tool);
}

function checkDemand({ input, list, globs, message, at }: InputMatch, args: JsonObject): Refusal | undefined {
  const values = valuesAt(args, [input]);
  const holds = values.some((value) => globs.some((glob) => globMatches(glob, String(value))));
  if (holds || (values.length === 0 && !list)) return undefined;
  const says = `${quoted(input)} ${list ? "has no value that matches" : "does not match"} what the guardfile asks for`;
  return { ...denied("value.no-match", says, message ?? "use a value that it allows", { input }), rule: at };
}

/**
 * Nothing is rolled back, so what a later step is certain to refuse is refused before the first is taken. This only
 * refuses early: each step is still decided in full when its turn comes.
 */
function precheck(step: ActionStep, tool: Tool, inputs: JsonObject): Refusal | undefined {
  const bound = bindArguments(
    tool,
    step.args.filter(({ value }) => value.from !== "step"),
    { inputs, results: {} },
  );
  const known = bound.ok ? conform(withNothingRequired(tool), bound.args) : bound;
  if (!known.ok) return known;
  const isKnown = (path: readonly string[]): boolean => own(known.args, path[0] ?? "") !== undefined;
  const check = (rule: Rule): Refusal | undefined =>
    (rule.kind === "set" && rule.inputs.every(isKnown)) ||
    ((rule.kind === "glob" || rule.kind === "pattern") && isKnown(rule.input))
      ? checkInputRule(rule, known.args)
      : undefined;
  for (const rule of tool.rules) {
    const refusal = check(rule);
    if (refusal !== undefined) return { ...refusal, rule: rule.at };
  }
  return undefined;
}

// A schema's validator is compiled once for each object, so the copy is kept.
const lenient = new WeakMap<Tool, JsonObject>();

function withNothingRequired(tool: Tool): JsonObject {
  const schema = lenient.get(tool) ?? { ...tool.schema, required: undefined };
  lenient.set(tool, schema);
  return schema;
}

function plan(effect: ActionEffect, inputs: JsonObject, { guard, tool: action }: Planning): ActionRequest | Refusal {
  for (const demand of effect.demands) {
    const refusal = checkDemand(demand, inputs);
    if (refusal !== undefined) return refusal;
  }
  for (const step of effect.steps) {
    const tool = stepTool(guard, step);
    if (tool?.wrap !== action.wrap || tool.trusted !== action.trusted)
      return denied(
        "tool.not-granted",
        `the step ${quoted(step.tool)} is not granted`,
        "grant it in the action's wrap",
      );
    const refusal = precheck(step, tool, inputs);
    if (refusal !== undefined) return refusal;
  }
  // An expression may name an optional input that was not supplied.
  const absent = Object.fromEntries(propertiesOf(action.schema).map(([name]) => [name, null]));
  return { ...effect, inputs: { ...absent, ...inputs } };
}

function showValue(value: StepValue, inputs: JsonObject): Json | undefined {
  if (value.from === "literal") return value.value;
  return value.from === "input" ? (own(inputs, value.name) ?? undefined) : `<${value.expression} of ${value.name}>`;
}

function stepWords(step: ActionStep): string {
  if (step.kind === "call") return `calls ${step.tool}`;
  if (step.kind === "collect") return `collects up to ${step.maxPages} pages of ${step.tool}`;
  return `polls ${step.tool} every ${showDuration(step.everyMs)} for up to ${showDuration(step.timeoutMs)}`;
}

export const actionKind: Kind<ActionEffect, ActionRequest> = {
  plan,
  reaches: () => [],
  touches: () => [],
  target: ({ steps }) => `action ${steps.map(({ tool }) => tool).join(", ")}`,
  words: ({ steps }) => steps.map(stepWords).join(", then "),
  show: ({ steps, inputs }) => ({
    steps: steps.map((step) => ({
      does: stepWords(step),
      args: Object.fromEntries(step.args.map((one) => [one.inputs.join("/"), showValue(one.value, inputs)])),
      as: step.as,
    })),
  }),
};
