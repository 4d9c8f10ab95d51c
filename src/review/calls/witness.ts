import type { Refusal } from "../../base/failure.ts";
import type { Json, JsonObject } from "../../base/json.ts";
import { type InputPath, requiredOf } from "../../base/schema/schema.ts";
import { decide } from "../../decide/decide.ts";
import { keptInputs } from "../../decide/flow/keep.ts";
import { checkRule, checkSharedRule } from "../../decide/rules.ts";
import { policyOf } from "../../kinds/policies.ts";
import type { Side } from "../../kinds/reviewers.ts";
import { LOCAL, SURFACES } from "../../model/caller.ts";
import { conditionsIn, flowOf } from "../../model/flow.ts";
import type { Guard } from "../../model/guard.ts";
import { isSharedRule } from "../../model/rules.ts";
import type { Rule } from "../../model/tool.ts";
import { both, findText } from "../language/search.ts";
import { conditionsOn } from "./conditions.ts";
import { withText } from "./inputs.ts";
import { filesOf } from "./paths.ts";
import { completed } from "./sample.ts";

/** `partial` made a whole call, with a path for each required input that a path rule holds. */
export function sampleCall({ guard, tool }: Side, partial: JsonObject): JsonObject {
  let paths: JsonObject = {};
  for (const rule of tool.rules) {
    if (rule.kind !== "path" || rule.input.length > 1 || !requiredOf(tool.schema).includes(rule.input.join())) continue;
    const path = findText(both(filesOf(guard, rule), conditionsOn(tool, rule.input)), ["example"]);
    if (typeof path === "string") paths = withText(tool.schema, rule.input, path, paths);
  }
  return completed(tool, { ...paths, ...partial });
}

/** Whether the guard allows this call of the tool of that name, to a watched caller on some surface. */
export function allows(guard: Guard, { guard: own, tool }: Side, args: JsonObject): boolean {
  const call = { tool: tool.name, args, via: own.inner.get(tool.name) === tool ? ("step" as const) : undefined };
  return SURFACES.some((surface) => decide(guard, { principal: LOCAL, surface }, call).ok);
}

/** Whether one rule of a tool refuses these arguments, and why. */
export function checkOneRule({ guard, tool }: Side, rule: Rule, args: JsonObject): Refusal | undefined {
  const call = { guard, tool, args, caller: { principal: LOCAL, surface: "mcp" } } as const;
  return isSharedRule(rule) ? checkSharedRule(rule, call) : checkRule(rule, call, policyOf(tool).plan(call));
}

/** The rules across calls see only inputs, so a value that is fixed can no longer bring a label or a question. */
function isSeenAcrossCalls({ guard, tool }: Side, input: string): boolean {
  const rules = flowOf(guard, tool);
  const isIn = (paths: readonly InputPath[]): boolean => paths.some(([name]) => name === input);
  return (
    conditionsIn(rules).some(({ inputs }) => isIn(inputs)) ||
    rules.keeps.some((keep) => isIn(keptInputs(tool)(keep).flat())) ||
    rules.holds.some(({ exceptions }) =>
      exceptions.some(({ free }) => !isIn(free.filter(({ length }) => length === 1))),
    )
  );
}

/** Whether the old tool let its caller choose `value` for `input`: then fixing it only takes choices away. */
export function couldChoose<S extends Side>(
  before: S,
  input: string | undefined,
  value: Json | undefined,
  sample: (side: S, partial: JsonObject) => JsonObject,
): boolean {
  if (input === undefined || value === undefined) return false;
  // Under a rule on several inputs, one call with the value says nothing of the others.
  const tied = before.tool.rules.some(
    (rule) =>
      (rule.kind === "set" || rule.kind === "at-most-one") &&
      rule.inputs.length > 1 &&
      rule.inputs.flat().includes(input),
  );
  return !tied && !isSeenAcrossCalls(before, input) && allows(before.guard, before, sample(before, { [input]: value }));
}
