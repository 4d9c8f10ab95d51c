import { isRefusal, type Refusal } from "../../base/failure.ts";
import type { Call } from "../../decide/decide.ts";
import { type Follows, givesLabel } from "../../decide/flow/judge.ts";
import { isExcepted } from "../../decide/flow/meets.ts";
import { dependsOnSteps, labelsOfSteps } from "../../decide/flow/steps.ts";
import { flowOf } from "../../model/flow.ts";
import type { History } from "../../model/history.ts";
import type { Result, Success } from "../../model/outcome.ts";
import type { Eventually } from "../../system/eventually.ts";
import { type LoginIds, loginsForCache } from "../cache.ts";
import type { AllowedCall, IncomingCall } from "../call.ts";
import { mayLabel, resultCleared } from "./cleared.ts";
import { sessionName } from "./name.ts";

// How a call's session goes along with it: into the decision, and on to its steps, redirects and repeats.

export async function withHistory(incoming: IncomingCall): Promise<IncomingCall | Refusal> {
  const { runtime, caller } = incoming;
  const history = await runtime.services.state.sessions.read(sessionName(runtime.services, caller.principal));
  return isRefusal(history) ? history : { ...incoming, caller: { ...caller, history } };
}

function following(call: AllowedCall, follows: Follows): AllowedCall {
  return call.guard.flow ? { ...call, call: { ...call.call, follows: { ...call.call.follows, ...follows } } } : call;
}

/** With an Idempotency-Key the call may be the repeat of one that is counted. If not, its record's transaction finds that. */
export function asFirstDecided({ guard, caller, call }: IncomingCall): Call {
  return guard.flow && caller.idempotencyKey !== undefined
    ? { ...call, follows: { ...call.follows, counted: true } }
    : call;
}

/** A person has seen this very request, which is all that any block could ask for. */
export const asApproved = (call: AllowedCall): AllowedCall => following(call, { lifted: "all" });

/** A call is not held by the labels and counts that it has caused itself, when it is redirected or decided again. */
export const asRecorded = (call: AllowedCall): AllowedCall =>
  following(call, { counted: true, labels: call.call.follows?.labels ?? call.caller.history?.labels });

/** The result of a redirect keeps the labels that it gave, for when it is given again. */
export function fromRedirect(hop: AllowedCall, result: Result): Result {
  const names = new Set(flowOf(hop.guard, hop.tool).labels.map(({ name }) => name));
  const labels = [...names].filter((name) => givesLabel(hop, name, hop.call.follows));
  return result.ok && labels.length > 0 ? { ...result, labels } : result;
}

/** An earlier result is given again. No step is taken, so the call gives every label that one could. */
export function asRepeated(call: AllowedCall, result: Result, how: "cached" | "replayed"): AllowedCall {
  const gives = [...labelsOfSteps(call.guard, call.tool), ...((result.ok && result.labels) || [])];
  return following(call, how === "cached" ? { gives } : { gives, counted: true, lifted: "all" });
}

/** The cache must not answer in place of a person, or of a step that has rules of its own. */
export async function lookInCache(call: AllowedCall): Promise<Readonly<{ found?: Success; logins: LoginIds }>> {
  const logins = await loginsForCache(call);
  const found = call.asks === undefined ? call.runtime.cache.get(call, logins) : undefined;
  return { found: found && !dependsOnSteps(call.guard, call.tool) ? found : undefined, logins };
}

/** A step is not asked about by a block that its action has got past. One with the action's own name is the same call. */
export function stepOf(action: AllowedCall, step: Call): Call {
  const { lifted = [] } = action.call.follows ?? {};
  const excepted = flowOf(action.guard, action.tool).holds.filter(({ exceptions }) => isExcepted(exceptions, action));
  const all = lifted === "all" ? lifted : [...lifted, ...excepted.map(({ after }) => after)];
  const cleared = action.caller.history?.cleared ?? 0;
  return { ...step, follows: { counted: step.tool === action.tool.name, lifted: all, cleared } };
}

/** `result`, unless the session has been cleared `since` the call's record. `watchSession` sees to what is streamed. */
export function unlessCleared(call: AllowedCall, since: History | undefined, result: Result): Eventually<Result> {
  const { guard, tool, caller, runtime } = call;
  if (tool.proxyOnly || !mayLabel(guard, tool)) return result;
  return runtime.services.state.sessions.read(sessionName(runtime.services, caller.principal)).then((now) => {
    if (isRefusal(now)) return now;
    return now.cleared === (since ?? caller.history)?.cleared ? result : resultCleared();
  });
}
