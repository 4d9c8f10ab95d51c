import { evaluate, isTrue } from "../../../base/expression.ts";
import { failed, type Refusal } from "../../../base/failure.ts";
import type { Json, JsonObject } from "../../../base/json.ts";
import { quoted } from "../../../base/text.ts";
import type { Capability } from "../../../gate/capability.ts";
import type { Result } from "../../../model/outcome.ts";

/** What a step of an action is given. */
export type StepContext = {
  /** Calls the step's tool through the whole gate, with the step's arguments and `more`. */
  call(more: JsonObject): Promise<Result>;
  /** A poll adds the defaults that it finds to `inputs`. */
  readonly known: { readonly inputs: Record<string, Json | undefined>; readonly results: JsonObject };
  readonly capability: Pick<Capability, "signal" | "progress" | "limits">;
};

export type StepResult = { readonly ok: true; readonly value: Json; readonly coverage: JsonObject };

export function expressionFailed(node: string, fault: string): Refusal {
  const message = `the action's ${node} could not be evaluated: ${quoted(fault)}`;
  return failed("action.expression", message, "correct the expression in the guardfile");
}

export function evaluatesTrue(node: string, expression: string, value: Json, variables: JsonObject): boolean | Refusal {
  const found = evaluate(expression, value, variables);
  return "fault" in found ? expressionFailed(node, found.fault) : isTrue(found.value);
}
