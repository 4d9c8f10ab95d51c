import type { Refusal } from "../base/failure.ts";
import { place, type Span } from "../base/problem.ts";
import { boundOf } from "../decide/bound.ts";
import type { Permit } from "../decide/decide.ts";
import type { Event } from "../decide/events.ts";
import { policyOf } from "../kinds/policies.ts";
import type { Caller } from "../model/caller.ts";
import { findTool, type Guard } from "../model/guard.ts";
import type { Result } from "../model/outcome.ts";
import { valuesSentBy } from "../model/reach.ts";
import { isPerCaller, tokenSourcesOf } from "../model/token.ts";
import type { Redactor } from "../secrets/redactor.ts";
import type { Facts, RecordedOutcome } from "../state/audit/chain.ts";
import { recordText, TEXT_BYTES } from "../state/audit/text.ts";
import type { AllowedCall, IncomingCall } from "./call.ts";
import { fitBound } from "./fit-bound.ts";
import { sessionName } from "./session/name.ts";

// What a record says. That it is stored before the effect is the job of record.ts.

const NAME_BYTES = 128;

/** `behalf` is the caller that an event works for, once no call stands behind it. */
export type Subject = Pick<IncomingCall, "runtime" | "guard"> &
  Partial<Pick<IncomingCall, "caller" | "parent">> & { readonly behalf?: Pick<Caller, "principal" | "surface"> };
export type About = Pick<Facts, "tool" | "target" | "bound" | "approval" | "event" | "parent"> & {
  readonly rule?: Span;
};

/** A login is its caller's, and so is a connection that has that caller's own login. Any other serves all callers. */
export function behalfOf({ caller, behalf }: Subject, { request, reaches }: Permit<Event>): Subject["behalf"] {
  const isOwn = "source" in request || tokenSourcesOf(reaches.flatMap(valuesSentBy)).some(isPerCaller);
  return isOwn && caller !== undefined ? { principal: caller.principal, surface: caller.surface } : behalf;
}

/** An agent may have chosen this text. It is redacted first, so that the cut cannot split a secret. */
export function fitText(redactor: Redactor, text: string, bytes = TEXT_BYTES): string {
  return recordText(redactor.text(text), bytes);
}

export function outcomeOf(result: Result): RecordedOutcome {
  if (result.ok) return { outcome: "ok" };
  const outcome = result.pending === undefined ? result.error.class : "pending";
  return {
    outcome,
    code: result.error.code,
    sent: result.error.sent,
    ...(result.rule && { rule: place(result.rule) }),
    ...(result.by && { note: `refused: ${result.by}` }),
  };
}

export function factsOf(
  { runtime: { services }, guard, caller, behalf = caller, parent }: Subject,
  about: About,
  refusal?: Refusal,
): Facts {
  const fit = (text: string, bytes?: number): string => fitText(services.redactor, text, bytes);
  return {
    principal: behalf?.principal.name ?? "local",
    surface: behalf?.surface ?? "process",
    tool: fit(about.tool, NAME_BYTES),
    guard: guard.digest,
    // A call that waits for its client's answer has not been refused.
    decision: refusal === undefined || refusal.pending !== undefined ? "allow" : "deny",
    rule: about.rule && place(about.rule),
    target: about.target && fit(about.target),
    bound: about.bound && fitBound(about.bound, fit, TEXT_BYTES),
    run: caller?.journal?.id,
    approval: about.approval && fit(about.approval),
    parent: about.parent ?? parent,
    event: about.event,
    session: guard.flow && caller && sessionName(services, caller.principal),
    user: behalf?.principal.user,
    trace: (about.parent ?? parent) === undefined ? caller?.trace?.parent : undefined,
  };
}

export function aboutCall(call: AllowedCall, approvedBy: string | undefined): About {
  const { caller, tool, permit, action } = call;
  const unattended = caller.principal.attended || action !== undefined ? undefined : tool.controls.unattended;
  const approval = approvedBy ?? (unattended && `unattended at ${place(unattended.at)}: ${unattended.reason}`);
  const event = call.call.via === "discovery" ? "discovery" : undefined;
  const target = policyOf(tool).target(permit.request);
  return { tool: tool.name, rule: tool.at, target, bound: boundOf(call), approval, event };
}

/** The line that refused a call. For an argument that its schema refuses, that is the input's own, or else the grant. */
export function refusingLine(guard: Guard, name: string, { rule, error }: Refusal): Span | undefined {
  if (rule !== undefined || !error.code.startsWith("argument.")) return rule;
  const [tool, path] = [guard.tools.get(name) ?? findTool(guard, name), String(error.details.input)];
  const holds = (input: string): boolean => path === input || [".", "["].some((next) => path.startsWith(input + next));
  return tool?.declared?.find(({ input }) => holds(input))?.at ?? tool?.at;
}

export function aboutRefusal(incoming: IncomingCall | AllowedCall, refusal: Refusal): About {
  const { guard, call } = incoming;
  const { tool, via } = call;
  const named = via === "discovery" ? { tool: guard.discovery.get(tool)?.name ?? tool, event: via } : { tool };
  // The permit behind a refused redirect is that of the hop before it.
  const isPlanned = "permit" in incoming && refusal.error.sent !== "yes";
  const target = refusal.target ?? (isPlanned ? policyOf(incoming.tool).target(incoming.permit.request) : undefined);
  return { rule: refusingLine(guard, tool, refusal), target, bound: refusal.bound, ...named };
}
