import { bug, failed, type Refusal } from "../base/failure.ts";
import { maySee, mayStart, notForThisKey } from "../decide/caller.ts";
import { type Call, decide, decideRedirect } from "../decide/decide.ts";
import type { Result } from "../model/outcome.ts";
import { act } from "./act.ts";
import { admit } from "./admit.ts";
import { approve, review } from "./approve.ts";
import { cacheOf } from "./cache.ts";
import type { Caller } from "./caller.ts";
import { clean, cleanRefusal } from "./clean/index.ts";
import type { AllowedCall, Context } from "./context.ts";
import { learn } from "./learn.ts";
import { record, recordRefusal } from "./record.ts";

const MAX_REDIRECTS = 5;

/**
 * The one path of a call, from every surface: decide, admit, approve, record, act, clean.
 * A step of an action comes this way too, with its action's record as `parent`.
 */
export async function pass(context: Context, caller: Caller, call: Call, parent?: string): Promise<Result> {
  const refuse = async (refusal: Refusal): Promise<Refusal> =>
    cleanRefusal(context, await recordRefusal(context, caller, call.tool, refusal, parent));

  // An action's steps run on the authority with which the action was started.
  const started = parent === undefined;
  if (started && !maySee(caller.principal, call.tool)) return refuse(notForThisKey(call.tool));
  const unsure = await learn(context, call.tool, caller.signal);
  if (unsure !== undefined) return refuse(unsure);
  const decision = decide(context.guard, context.profile, call);
  if (!decision.ok) return refuse(decision);
  const barred = started ? mayStart(caller.principal, caller.surface, decision.tool) : undefined;
  if (barred !== undefined) return refuse(barred);

  const passage: AllowedCall = { caller, parent, ...decision };
  const cache = cacheOf(context, passage);
  if (cache?.hit !== undefined) return answerAgain(context, passage, cache.hit, "cached");
  const admission = await admit(context, passage);
  if (!admission.ok) return refuse(admission);
  let result: Result | undefined;
  try {
    if (admission.replay !== undefined) return await answerAgain(context, passage, admission.replay, "replayed");
    const approval = await approve(context, passage);
    if (!approval.ok) return await refuse(approval);
    // If a bug is thrown from here on, the effect may have happened, and admission must not forget the call.
    result = bug();
    result = await cause(context, passage, approval.by);
    if (result.ok) cache?.store(result);
    return result;
  } finally {
    await admission.release(result);
  }
}

// No record, no effect. Each hop of a redirect is a new decision, with a record of its own.
async function cause(context: Context, passage: AllowedCall, approval: string | undefined, hops = 0): Promise<Result> {
  const { caller, tool } = passage;
  const entry = await record(context, passage, approval);
  if (!entry.ok) return cleanRefusal(context, entry);
  let result: Result | undefined;
  try {
    const outcome = await act(context, passage, entry, (step) => pass(context, caller, step, entry.id));
    if (!("redirect" in outcome)) {
      result = await review(context, passage, await clean(context, passage, outcome), entry.note);
      return result;
    }
    entry.finish("redirected");
    const hop =
      hops < MAX_REDIRECTS
        ? decideRedirect(context.guard, context.profile, passage, outcome.redirect)
        : tooManyRedirects();
    if (hop.ok) return await cause(context, { caller, parent: passage.parent, ...hop }, approval, hops + 1);
    return cleanRefusal(context, await recordRefusal(context, caller, tool.name, hop, entry.id));
  } finally {
    entry.finish(result ?? "internal");
  }
}

async function answerAgain(
  context: Context,
  passage: AllowedCall,
  result: Result,
  how: "cached" | "replayed",
): Promise<Result> {
  const entry = await record(context, passage, undefined);
  if (!entry.ok) return cleanRefusal(context, entry);
  entry.finish(how);
  return result;
}

function tooManyRedirects(): Refusal {
  return failed(
    "redirect.too-many",
    `the upstream redirected more than ${MAX_REDIRECTS} times`,
    "ask for the final address directly",
  );
}
