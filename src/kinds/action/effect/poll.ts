import { setTimeout as sleep } from "node:timers/promises";
import { evaluate } from "../../../base/expression.ts";
import { cancelled, failed, type Refusal } from "../../../base/failure.ts";
import { type Json, own, put } from "../../../base/json.ts";
import { showDuration } from "../../../base/limits.ts";
import { quoted } from "../../../base/text.ts";
import { variablesOf } from "../policy/arguments.ts";
import type { PollStep } from "../types.ts";
import { evaluatesTrue, expressionFailed, type StepContext, type StepResult } from "./step.ts";

function fillDefaults({ defaults }: PollStep, { known }: StepContext, reply: Json): Refusal | undefined {
  for (const { input, expression } of defaults) {
    if ((own(known.inputs, input) ?? null) !== null) continue;
    const found = evaluate(expression, reply, variablesOf(known));
    if ("fault" in found) return expressionFailed("default", found.fault);
    if (typeof found.value === "object")
      return failed("action.no-value", `the default of ${quoted(input)} finds no single value`, "supply that input");
    put(known.inputs, input, found.value);
  }
  return undefined;
}

/** Calls at once, and then after each interval, until `until` holds or the time is up. */
export async function poll(step: PollStep, context: StepContext): Promise<StepResult | Refusal> {
  const { known, capability } = context;
  const deadline = performance.now() + step.timeoutMs;
  for (let polls = 1; ; polls++) {
    const reply = await context.call({});
    if (!reply.ok) return reply;
    const value = reply.result;
    const variables = (): ReturnType<typeof variablesOf> => ({ ...variablesOf(known), [step.as ?? ""]: value });
    const done = fillDefaults(step, context, value) ?? evaluatesTrue("until", step.until, value, variables());
    if (done === true) return { ok: true, value, coverage: { polls } };
    if (done !== false) return done;
    // A resumed run recalls its earlier polls, and has already waited between them.
    if (reply.coverage.recalled === true) continue;
    if (performance.now() + step.everyMs > deadline) {
      const message = `${step.tool} did not give the awaited result within ${showDuration(step.timeoutMs)}`;
      return failed("action.timeout", message, "details.result has the last reply", { polls, result: value });
    }
    capability.progress?.({
      progress: polls,
      message: `poll ${polls}: not yet; again in ${showDuration(step.everyMs)}`,
    });
    const waited = await sleep(step.everyMs, true, { signal: capability.signal }).catch(() => false);
    if (!waited) return cancelled();
  }
}
