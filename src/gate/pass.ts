import { alike } from "../base/alike.ts";
import { isRefusal, logBug, type Refusal, withSent } from "../base/failure.ts";
import { decide, decideRedirect } from "../decide/decide.ts";
import { discoveryCall } from "../decide/lookup.ts";
import { type Redirected, type Result, sayIfSent, tooManyRedirects } from "../model/outcome.ts";
import { admit } from "./admit.ts";
import { approve, approveResult } from "./approve.ts";
import { type AllowedCall, asStep, forDiscovery, type IncomingCall } from "./call.ts";
import { Capability } from "./capability.ts";
import { clean, cleanRefusal } from "./clean/index.ts";
import { checkAfterWait } from "./recheck.ts";
import { type OpenRecord, recordCall, recordRefusal } from "./record.ts";
import { MUST_ASK } from "./session/check.ts";
import * as session from "./session/follow.ts";
import { remember } from "./session/remember.ts";
import type { Services } from "./types.ts";

const MAX_REDIRECTS = 5;

/** The one path of a call, from every surface: decide, admit, approve, record, act, clean. */
export async function pass(services: Services, asked: Omit<IncomingCall, "runtime" | "guard">): Promise<Result> {
  const runtime = services.current();
  const result = await runtime.use(() => passOnce({ runtime, guard: runtime.guard, ...asked }));
  return result === "again" ? pass(services, asked) : result;
}

async function passOnce(incoming: IncomingCall): Promise<Result | "again"> {
  const known = incoming.guard.flow === undefined ? incoming : await session.withHistory(incoming);
  const call = isRefusal(known) ? known : decideCall(known);
  if (!call.ok) return refuse(incoming, call);
  const cache = call.tool.controls.cacheMs === undefined ? undefined : await session.lookInCache(call);
  if (cache?.found !== undefined) return answerAgain(call, cache.found, "cached");
  const admission = await admit(call);
  if (!admission.ok) return refuse(call, admission);
  let result: Result | undefined;
  try {
    if (admission.replay !== undefined) return await answerAgain(call, admission.replay, "replayed");
    const approval = await approve(call);
    if (!approval.ok) return await refuse(call, approval);
    // The call may have waited for its turn or for a person, and may now wait for its upstream's schemas.
    const { discovery } = call.tool;
    let stale = await checkAfterWait(call, approval);
    const complete = stale === undefined && discovery !== undefined ? await withSchema(call, discovery) : call;
    if (complete !== call) stale = await checkAfterWait(call, approval);
    if (stale !== undefined) return stale === "again" ? stale : await refuse(call, stale);
    if (!complete.ok) return await refuse(call, complete);
    // The schema may have converted an argument. The person must then see the request as it will be sent.
    if (approval.by && complete !== call && !alike(complete.args, call.args, true)) return "again";
    const ran = await recordAndRun(approval.seen ? session.asApproved(complete) : complete, approval.by);
    if (ran === "again") return ran;
    result = ran;
    if (result.ok) call.runtime.cache.set(complete, cache?.logins, result);
    return result;
  } finally {
    await admission.release(result);
  }
}

function decideCall(incoming: IncomingCall): AllowedCall | Refusal {
  const { runtime, guard, caller, call, parent, action } = incoming;
  const decision = decide(guard, caller, session.asFirstDecided(incoming));
  return decision.ok ? { runtime, parent, action, ...decision, call } : decision;
}

/** Decides a call again, once its upstream has said what the tool's schema is. */
async function withSchema(call: AllowedCall, key: string): Promise<AllowedCall | Refusal> {
  const { runtime, tool } = call;
  const found = await pass(runtime.services, { caller: forDiscovery(call.caller), call: discoveryCall(key) });
  const defined = found.ok ? runtime.define(key, found.result).get(tool.name) : withSent(found, "no");
  return isRefusal(defined) ? { rule: tool.at, ...defined } : decideCall({ ...call, guard: runtime.guard });
}

// No record, no effect. Each hop of a redirect is a new decision, with a record of its own.
async function recordAndRun(allowed: AllowedCall, approval: string | undefined, hops = 0): Promise<Result | "again"> {
  const record = await recordCall(allowed, approval);
  if (!record.ok)
    return record === MUST_ASK && hops === 0 ? "again" : cleanRefusal(allowed, hops ? withSent(record, "yes") : record);
  const call = session.asRecorded(allowed);
  const capability = new Capability(call.permit, record, call, (step, exchange) =>
    pass(call.runtime.services, asStep(call, record.seq, session.stepOf(call, step), exchange)),
  );
  if (hops > 0) capability.markSent("yes");
  const result = await act(call, capability, record).catch((error) =>
    withSent(logBug(capability.log, error), "unknown"),
  );
  record.finish("redirect" in result ? "redirected" : result);
  if (!("redirect" in result)) return hops > 0 ? session.fromRedirect(call, result) : result;
  const hop = hops < MAX_REDIRECTS ? decideRedirect(call, result.redirect) : tooManyRedirects(MAX_REDIRECTS);
  const next = { ...call, parent: record.seq };
  return hop.ok
    ? recordAndRun({ ...next, ...hop, call: { ...call.call, follows: hop.call.follows } }, approval, hops + 1)
    : refuse(next, withSent(hop, "yes"));
}

async function act(call: AllowedCall, capability: Capability, record: OpenRecord): Promise<Result | Redirected> {
  const runner = await call.runtime.runner(call.tool);
  const outcome = (await capability.recheck()) ?? (await runner.run(call.permit.request, capability));
  if ("redirect" in outcome) return outcome;
  const approved = await approveResult(call, await clean(call, outcome), capability);
  const result = await session.unlessCleared(call, record.history, approved);
  return result.ok
    ? remember(call, result, record.seq, outcome)
    : sayIfSent(call.tool, result, outcome.ok ? "yes" : capability.sent);
}

async function answerAgain(call: AllowedCall, result: Result, how: "cached" | "replayed"): Promise<Result | "again"> {
  const record = await recordCall(session.asRepeated(call, result, how), undefined);
  if (!record.ok) return record === MUST_ASK ? "again" : cleanRefusal(call, record);
  record.finish(how);
  return remember(call, result, record.seq);
}

async function refuse(call: IncomingCall, refusal: Refusal): Promise<Refusal> {
  await recordRefusal(call, refusal);
  return cleanRefusal(call, refusal);
}
