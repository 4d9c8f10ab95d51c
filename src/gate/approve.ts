import { once } from "node:events";
import { cancelled, denied, isRefusal, notApproved, type Refusal } from "../base/failure.ts";
import { isList, isObject, type Json, parseJson, stringifyJson } from "../base/json.ts";
import { showDuration } from "../base/limits.ts";
import { place, type Span } from "../base/problem.ts";
import { valuesAt } from "../base/schema/schema.ts";
import { cutText } from "../base/text.ts";
import { boundOf } from "../decide/bound.ts";
import { waiverOf } from "../decide/decide.ts";
import { showRequest } from "../decide/dry-run.ts";
import { policyOf } from "../kinds/policies.ts";
import { canAnswer } from "../model/caller.ts";
import { envelope, type Result } from "../model/outcome.ts";
import type { Eventually } from "../system/eventually.ts";
import type { AllowedCall } from "./call.ts";
import type { Capability } from "./capability.ts";
import { withImagesNamed } from "./clean/mcp-images.ts";
import {
  ANSWER_MS,
  type Answer,
  type Consent,
  changedWhileAsked,
  type PendingQuestion,
  type Retry,
} from "./consent.ts";
import { checkStillAllowed } from "./recheck.ts";
import { issueTicket, redeemTicket } from "./ticket.ts";

/** `by` says who approved, for the record; it is absent when nobody had to. With `seen`, it was no mere waiver. */
export type Approval = { readonly ok: true; readonly by?: string; readonly seen?: boolean };

const NOBODY_NEEDED: Approval = { ok: true };
const [MAX_IN_SUMMARY, VALUE_LENGTH] = [6, 60];

/** Only someone who is watching can answer for a caller. Failing that, the operator is asked. */
function consentFor({ runtime, caller }: AllowedCall): Consent | undefined {
  const { consent, onlyOperator } = runtime.services.options;
  return (canAnswer(caller.principal) && !onlyOperator ? caller.consent : undefined) ?? consent;
}

/** The line that has a person asked. */
function askingLine({ asks, tool: { controls, at } }: AllowedCall, about: PendingQuestion["about"]): Span {
  return (about === "request" ? (asks ?? controls.confirm ?? controls.review) : controls.review)?.at ?? at;
}

function nobodyToAsk(call: AllowedCall, about: PendingQuestion["about"] = "request"): Refusal {
  const { tool } = call;
  const hint =
    "call from a terminal, or from an MCP client that has elicitation, with an attended key; or serve with --approvals operator, and answer with `remit approvals`";
  const message = `${tool.name} needs a person's approval, and nobody can be asked`;
  return { ...notApproved("approval.unavailable", tool.name, message, hint), rule: askingLine(call, about) };
}

/** What the call touches, and then the arguments which that does not show, those that a rule held first. */
function summaryOf(call: AllowedCall): string {
  const [target, bound] = [policyOf(call.tool).target(call.permit.request), boundOf(call) ?? {}];
  const inPath = policyOf(call.tool)
    .parameters(call.tool.effect)
    .flatMap((one) => (one.in === "path" ? one.input : []));
  // A value that only happens to equal a piece of the path is still shown.
  const isWord = (value: Json | undefined): boolean =>
    isList(value)
      ? value.length > 0 && value.every(isWord)
      : typeof value === "string" && `${target} `.includes(` ${value} `);
  const { redactor } = call.runtime.services;
  const brief = (text: string): string => (text.length > VALUE_LENGTH ? `${cutText(text, VALUE_LENGTH)}…` : text);
  const others = Object.entries(redactor.json({ ...bound, ...call.args }))
    .filter(([name, value]) => !inPath.includes(name) && !isWord(value))
    .map(([name, value]) => `${name}=${brief(stringifyJson(value ?? null))}`);
  return [target, ...others.slice(0, MAX_IN_SUMMARY), ...(others.length > MAX_IN_SUMMARY ? ["…"] : [])].join(" ");
}

function questionOf(call: AllowedCall, subject: Pick<PendingQuestion, "about" | "message" | "shown">): PendingQuestion {
  const { tool, caller } = call;
  // What changes something, or is held by an `after` block, is approved one request at a time, always.
  const waivable =
    caller.waivers !== undefined &&
    call.asks === undefined &&
    consentFor(call) === caller.consent &&
    tool.trait === "reads";
  const notice = `You may stop these questions about ${tool.name} until this connection ends. The agent will then send whatever it likes to that tool, private text included, and read whatever comes back, which may be written to mislead it. You will see neither.`;
  const about = { tool: tool.name, principal: caller.principal.name, expiresAt: Date.now() + ANSWER_MS };
  const summary = call.runtime.services.redactor.text(summaryOf(call));
  const held = { rule: place(askingLine(call, subject.about)), guard: call.guard.digest };
  return { ...subject, ...about, summary, held, notice: waivable ? notice : undefined };
}

function personRefused(call: AllowedCall, about: PendingQuestion["about"]): Refusal {
  const { name } = call.tool;
  const message = `the person refused ${about === "request" ? "this call" : "to pass on the result"} of ${name}`;
  return {
    ...denied("approval.refused", message, "do not try again unless they ask for it", { tool: name }),
    rule: askingLine(call, about),
  };
}

function applyAnswer(call: AllowedCall, question: PendingQuestion, answer: Answer): Approval | Refusal {
  if (!answer.approved) return { ...personRefused(call, question.about), by: answer.by };
  if (!answer.waive || question.notice === undefined) return { ok: true, seen: true, by: answer.by };
  call.caller.waivers?.add(waiverOf(call));
  return { ok: true, seen: true, by: `${answer.by}, and waived for this connection` };
}

async function ask(call: AllowedCall, consent: Consent, question: PendingQuestion): Promise<Approval | Refusal> {
  const { signal } = call.caller;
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
    const hint = "call again when the person is there; where no question appears, `remit approvals list` shows it";
    return { ...notApproved("approval.expired", question.tool, message, hint), rule: askingLine(call, question.about) };
  }
  if (answer !== undefined) return applyAnswer(call, question, answer);
  const isOutdated = question.about === "request" && call.runtime.services.current().guard.digest !== call.guard.digest;
  return isOutdated ? changedWhileAsked(question.tool) : nobodyToAsk(call, question.about);
}

// Nothing waits meanwhile, so the client may come back to any node.
async function askByTicket(call: AllowedCall, retry: Retry, question: PendingQuestion): Promise<Approval | Refusal> {
  const { ticket, answered, answer } = retry;
  if (ticket !== undefined && answered)
    return (await redeemTicket(call, ticket)) ?? (answer ? applyAnswer(call, question, answer) : nobodyToAsk(call));
  const issued = await issueTicket(call, question.expiresAt);
  if (isRefusal(issued)) return issued;
  const message = `${question.tool} waits for the person's answer`;
  const waiting = notApproved("approval.pending", question.tool, message, "call again with it");
  return { ...waiting, rule: call.tool.controls.confirm?.at, pending: retry.pending(question, issued) };
}

/** `confirm`: the person sees the exact request. A call whose result nobody could `review` is not made either. */
export function approve(call: AllowedCall): Eventually<Approval | Refusal> {
  return call.asks === undefined
    ? confirmCall(call, call.tool.controls.confirm?.message)
    : confirmHeld(call, call.asks);
}

/** For a call that an `after` block holds. No waiver counts, and a refusal says why the person was asked. */
async function confirmHeld(call: AllowedCall, asks: NonNullable<AllowedCall["asks"]>): Promise<Approval | Refusal> {
  const { tool } = call;
  const message = `${tool.controls.confirm?.message ?? `Allow ${tool.name}?`} You are asked as ${asks.because}.`;
  const approval = await confirmCall({ ...call, waived: false }, message);
  if (approval.ok || !approval.error.code.startsWith("approval.")) return approval;
  const { error } = approval;
  const hint = asks.hint === undefined ? error.hint : `${error.hint}; ${asks.hint}`;
  const details = { ...error.details, ...asks.details };
  return {
    ...approval,
    rule: asks.at,
    error: { ...error, message: `${error.message}; ${asks.because}`, hint, details },
  };
}

/** `confirm` is the question, if there is one. */
function confirmCall(call: AllowedCall, confirm: string | undefined): Eventually<Approval | Refusal> {
  const { review } = call.tool.controls;
  const { ticket, answer } = call.caller.consent?.retry ?? {};
  // A person's no holds, even if a reload or a waiver has since taken the question away.
  if (ticket !== undefined && answer?.approved === false && (confirm === undefined || call.waived))
    return personRefused(call, "request");
  if (confirm === undefined && review === undefined) return NOBODY_NEEDED;
  if (call.waived) return { ok: true, by: "waived for this connection" };
  const consent = consentFor(call);
  if (consent === undefined) return nobodyToAsk(call);
  if (confirm === undefined) return NOBODY_NEEDED;
  const shown = call.runtime.services.redactor.json(showRequest(call));
  const question = questionOf(call, { about: "request", message: confirm, shown });
  // Calling an action again would repeat its earlier steps, so a step waits for its answer.
  const retry = call.action === undefined ? consent.retry : undefined;
  return retry === undefined ? ask(call, consent, question) : askByTicket(call, retry, question);
}

/** The result as the agent would get it, but for the base64 of images and sounds, which nobody can read. */
function shownOf(result: Result): Json {
  const whole = parseJson(envelope(result)) ?? null;
  if (!result.ok) {
    const { error } = result;
    return error.code === "upstream.tool-error"
      ? { error: { ...error, details: withImagesNamed(error.details) } }
      : whole;
  }
  if (result.form === "mcp") return isObject(whole) ? withImagesNamed(whole) : whole;
  if (result.form === "json") return whole;
  return { coverage: result.coverage, result: valuesAt(withImagesNamed({ content: [result.result] }), ["content"])[0] };
}

/** `review`: the person sees the cleaned result before the agent gets it. */
export function approveResult(call: AllowedCall, result: Result, capability: Capability): Eventually<Result> {
  // A failure can carry what the upstream said, in its details.
  if (call.tool.controls.review === undefined || (!result.ok && Object.keys(result.error.details).length === 0))
    return result;
  // The person may have waived it while confirming this very call.
  return call.caller.waivers?.has(waiverOf(call)) ? result : reviewResult(call, result, capability);
}

async function reviewResult(call: AllowedCall, result: Result, capability: Capability): Promise<Result> {
  const { name } = call.tool;
  const consent = consentFor(call);
  if (consent === undefined) return nobodyToAsk(call, "result");
  const shown = shownOf(result);
  const approval = await ask(
    call,
    consent,
    questionOf(call, { about: "result", message: `Give this result of ${name} to the agent?`, shown }),
  );
  if (!approval.ok) return approval;
  // A request at the proxy has been sent as this tool, so how a new guard would read it no longer matters.
  const stale = await checkStillAllowed({ ...call, call: { ...call.call, raw: undefined } });
  if (stale === undefined) capability.note(`result passed on: ${approval.by}`);
  return stale ?? result;
}
