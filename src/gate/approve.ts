import { once } from "node:events";
import { cancelled, denied, isRefusal, notApproved, type Refusal } from "../base/failure.ts";
import { type Json, parseJson } from "../base/json.ts";
import { showDuration } from "../base/limits.ts";
import { ANSWER_MS } from "../kinds/mcp/protocol.ts";
import { kindOf } from "../kinds/policies.ts";
import { envelope, type Result } from "../model/outcome.ts";
import type { Answer, Consent, PendingQuestion, Retry } from "./consent.ts";
import type { AllowedCall, Context } from "./context.ts";
import { learn } from "./learn.ts";
import { issueTicket, redeemTicket } from "./ticket.ts";

/** `by` says who approved, for the record; it is absent when nobody had to. */
export type Approval = { readonly ok: true; readonly by?: string };

type Subject = Pick<PendingQuestion, "about" | "message" | "shown">;

const NOBODY_NEEDED: Approval = { ok: true };
const WAIVED: Approval = { ok: true, by: "waived for this connection" };

/** Only someone who is watching can answer for a caller. Failing that, the operator is asked. */
function consentFor({ options }: Context, { caller }: AllowedCall): Consent | undefined {
  return (caller.principal.attended ? caller.consent : undefined) ?? options.consent;
}

/** A waiver ends with a reload, since the tool may then be another. */
const waiverOf = ({ guard }: Context, { tool }: AllowedCall): string => `${guard.digest} ${tool.name}`;

function nobodyToAsk({ tool }: AllowedCall): Refusal {
  const hint =
    "call from a terminal, or from an MCP client that has elicitation, with an attended key; or serve with --approvals console";
  const message = `${tool.name} needs a person's approval, and nobody can be asked`;
  return { ...notApproved("approval.unavailable", tool.name, message, hint), rule: tool.at };
}

function questionOf(consent: Consent, { tool, caller }: AllowedCall, subject: Subject): PendingQuestion {
  // What changes something is approved one request at a time, always.
  const waivable = consent.waived !== undefined && tool.trait === "reads";
  const notice = `You may stop these questions about ${tool.name} until this connection ends. The agent will then send whatever it likes to that tool, private text included, and read whatever comes back, which may be written to mislead it. You will see neither.`;
  return {
    ...subject,
    tool: tool.name,
    principal: caller.principal.name,
    notice: waivable ? notice : undefined,
    expiresAt: Date.now() + ANSWER_MS,
  };
}

function applyAnswer(
  context: Context,
  passage: AllowedCall,
  consent: Consent,
  question: PendingQuestion,
  answer: Answer,
): Approval | Refusal {
  const { tool } = passage;
  if (!answer.approved) {
    const message = `the person refused ${question.about === "request" ? "this call" : "to pass on the result"} of ${tool.name}`;
    return {
      ...denied("approval.refused", message, "do not try again unless they ask for it", { tool: tool.name }),
      rule: tool.at,
    };
  }
  if (!answer.waive || question.notice === undefined) return { ok: true, by: answer.by };
  consent.waived?.add(waiverOf(context, passage));
  return { ok: true, by: `${answer.by}, and waived for this connection` };
}

async function ask(
  context: Context,
  passage: AllowedCall,
  consent: Consent,
  question: PendingQuestion,
): Promise<Approval | Refusal> {
  const { signal } = passage.caller;
  if (signal?.aborted) return cancelled();
  const over = new AbortController();
  const end = (): void => over.abort();
  const deadline = setTimeout(end, ANSWER_MS);
  signal?.addEventListener("abort", end);
  const asking = consent.ask({ ...question, signal: over.signal });
  const answer = await Promise.race([asking, once(over.signal, "abort").then(() => undefined)]).finally(() => {
    clearTimeout(deadline);
    signal?.removeEventListener("abort", end);
  });
  if (signal?.aborted) return cancelled();
  if (over.signal.aborted || Date.now() >= question.expiresAt) {
    const message = `nobody answered within ${showDuration(ANSWER_MS)}`;
    return notApproved("approval.expired", question.tool, message, "call again when the person is there");
  }
  return answer === undefined ? nobodyToAsk(passage) : applyAnswer(context, passage, consent, question, answer);
}

// Nothing waits meanwhile, so the client may come back to any node.
async function askByTicket(
  context: Context,
  passage: AllowedCall,
  consent: Consent,
  retry: Retry,
  question: PendingQuestion,
): Promise<Approval | Refusal> {
  const { ticket, answer } = retry;
  if (ticket !== undefined && answer !== undefined)
    return (await redeemTicket(context, passage, ticket)) ?? applyAnswer(context, passage, consent, question, answer);
  const issued = await issueTicket(context, passage, question.expiresAt);
  if (isRefusal(issued)) return issued;
  const waiting = notApproved(
    "approval.pending",
    question.tool,
    `${question.tool} waits for the person's answer`,
    "call again with it",
  );
  return { ...waiting, rule: passage.tool.controls.confirm?.at, pending: retry.pending(question, issued) };
}

/** The call was decided before the person was asked. Since then its guardfile, or its upstream's tool, may have changed. */
async function outdated(context: Context, { tool, caller }: AllowedCall, digest: string): Promise<Refusal | undefined> {
  const changed = await learn(context, tool.name, caller.signal);
  if (context.guard.digest === digest) return changed;
  const message = "the guardfile changed while the person was asked";
  return notApproved("approval.mismatch", tool.name, message, "call again, and the person is asked anew");
}

/** `confirm`: the person sees the exact request. A call whose result nobody could `review` is not made either. */
export async function approve(context: Context, passage: AllowedCall): Promise<Approval | Refusal> {
  const { confirm, review } = passage.tool.controls;
  if (confirm === undefined && review === undefined) return NOBODY_NEEDED;
  const consent = consentFor(context, passage);
  if (consent === undefined) return nobodyToAsk(passage);
  if (consent.waived?.has(waiverOf(context, passage))) return WAIVED;
  if (confirm === undefined) return NOBODY_NEEDED;
  const { request } = passage.permit;
  const shown = context.redactor.json(kindOf(request).show(request));
  const question = questionOf(consent, passage, { about: "request", message: confirm.message, shown });
  // Calling an action again would repeat its earlier steps, so a step waits for its answer.
  const retry = passage.parent === undefined ? consent.retry : undefined;
  if (retry !== undefined) return askByTicket(context, passage, consent, retry, question);
  const { digest } = context.guard;
  const approval = await ask(context, passage, consent, question);
  return approval.ok ? ((await outdated(context, passage, digest)) ?? approval) : approval;
}

/** Shows a cleaned result to the person before the agent gets it, where the guardfile says so. */
export async function review(
  context: Context,
  passage: AllowedCall,
  result: Result,
  note?: (text: string) => void,
): Promise<Result> {
  const { name, controls } = passage.tool;
  // A failure can carry what the upstream said, in its details.
  if (controls.review === undefined || (!result.ok && Object.keys(result.error.details).length === 0)) return result;
  const consent = consentFor(context, passage);
  if (consent === undefined) return nobodyToAsk(passage);
  if (consent.waived?.has(waiverOf(context, passage))) return result;
  const shown: Json = parseJson(envelope(result)) ?? null;
  const question = questionOf(consent, passage, {
    about: "result",
    message: `Give this result of ${name} to the agent?`,
    shown,
  });
  const approval = await ask(context, passage, consent, question);
  if (!approval.ok) return approval;
  note?.(`result passed on: ${approval.by}`);
  return result;
}
