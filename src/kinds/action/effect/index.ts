import { failed, type Refusal } from "../../../base/failure.ts";
import { type Json, type JsonObject, put } from "../../../base/json.ts";
import type { Capability } from "../../../gate/capability.ts";
import { jsonReply, type Outcome, type Result } from "../../../model/outcome.ts";
import type { Runner } from "../../effects.ts";
import { bindArguments, variablesOf } from "../policy/arguments.ts";
import type { ActionRequest, ActionStep } from "../types.ts";
import { collect, evaluatesTrue, poll, type StepContext, type StepResult } from "./step.ts";

async function take(step: ActionStep, context: StepContext): Promise<StepResult | Refusal> {
  if (step.kind === "collect") return collect(step, context);
  if (step.kind === "poll") return poll(step, context);
  const result = await context.call({});
  return result.ok ? { ok: true, value: result.result, coverage: result.coverage } : result;
}

/** Nothing is rolled back, so a failure says which steps had been taken. */
function stopped(refusal: Refusal, step: ActionStep, completed: readonly string[], changed: boolean): Refusal {
  const { error, pending } = refusal;
  const hint = changed ? `${error.hint}; the steps in details.completed are not undone` : error.hint;
  const details = { ...error.details, step: step.tool, completed };
  // A client that is asked a question calls again from the start, which would repeat a change.
  return { ...refusal, pending: changed ? undefined : pending, error: { ...error, hint, details } };
}

/** Which step comes next follows from the results so far and from nothing else, so that a run can be resumed. */
async function run({ steps, gives, failWhen, inputs: given }: ActionRequest, capability: Capability): Promise<Outcome> {
  const inputs: Record<string, Json | undefined> = { ...given };
  const results: Record<string, Json> = {};
  const known = { inputs, results };
  const completed: string[] = [];
  let last: StepResult = { ok: true, value: null, coverage: {} };
  let changed = false;
  let truncated = false;
  for (const [index, step] of steps.entries()) {
    const bound = bindArguments(step, step.args, known);
    if (!bound.ok) return stopped(bound, step, completed, changed);
    const message = `step ${index + 1} of ${steps.length}: ${step.tool}`;
    if (steps.length > 1) capability.progress?.({ progress: index, total: steps.length, message });
    const call = (more: JsonObject): Promise<Result> => capability.step(step.tool, { ...bound.args, ...more });
    const taken = await take(step, { call, known, capability });
    if (!taken.ok) return stopped(taken, step, completed, changed);
    completed.push(step.tool);
    changed ||= step.trait !== "reads";
    truncated ||= taken.coverage.truncated === true;
    if (step.as !== undefined) put(results, step.as, taken.value);
    last = taken;
  }

  const value = gives === "named" ? results : last.value;
  const verdict = failWhen === undefined ? false : evaluatesTrue("fail-when", failWhen, last.value, variablesOf(known));
  if (verdict === true) {
    const hint = `every step was taken, and it was: ${failWhen}`;
    return failed("action.fail-when", "the result meets the action's fail-when", hint, { result: value });
  }
  if (verdict !== false) return verdict;
  const { pages, more, polls } = last.coverage;
  return jsonReply(value, { truncated, pages, more, polls });
}

export const createRunner = (): Runner<"action"> => ({ run });
