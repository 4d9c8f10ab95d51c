import { isRefusal, type Refusal } from "../base/failure.ts";
import { place } from "../base/problem.ts";
import { cutText, printable } from "../base/text.ts";
import type { Principal } from "../decide/caller.ts";
import { kindOf } from "../kinds/policies.ts";
import type { Result } from "../model/outcome.ts";
import type { Facts, RecordedOutcome } from "../state/audit/chain.ts";
import { sinkFailed } from "../state/blocked.ts";
import { withoutKeys } from "../state/keys.ts";
import type { Durability } from "../state/store/work.ts";
import type { Caller } from "./caller.ts";
import type { AllowedCall, Context } from "./context.ts";

const NAME_BYTES = 128;
const TEXT_BYTES = 2048;

/** A call's record, stored and waiting for its outcome. */
export type OpenRecord = {
  readonly ok: true;
  readonly id: string;
  /** A remark to store with the outcome. */
  note(text: string): void;
  /** Stores the outcome. Only the first call counts. */
  finish(outcome: Result | "redirected" | "cached" | "replayed" | "internal"): void;
};

/** Text that an agent may have chosen: redacted first, so that the cut cannot split a secret. */
function recordText({ redactor }: Context, text: string, bytes = TEXT_BYTES): string {
  const shown = printable(cutText(withoutKeys(redactor.text(text)), bytes)).toWellFormed();
  return cutText(shown, bytes);
}

function endingOf(result: Result): Pick<RecordedOutcome, "outcome" | "code"> {
  if (result.ok) return { outcome: "ok" };
  return { outcome: result.pending === undefined ? result.error.class : "pending", code: result.error.code };
}

/** A person who was asked, or else the guardfile's leave to go on with nobody watching. */
function approvalOf({ caller, tool, parent }: AllowedCall, by: string | undefined): string | undefined {
  const { unattended } = tool.controls;
  if (by !== undefined || caller.principal.attended || parent !== undefined || unattended === undefined) return by;
  return `unattended at ${place(unattended.at)}: ${unattended.reason}`;
}

async function store(
  context: Context,
  facts: Facts,
  need: Durability,
  ending?: RecordedOutcome,
): Promise<number | Refusal> {
  const time = Date.now();
  const { writer } = context.state.audit;
  const seq = await writer.append(facts, need, ending, time);
  const sink = context.profile.auditSink;
  if (isRefusal(seq)) context.log("warning", `no record was stored: ${seq.error.message}`, { tool: facts.tool });
  if (isRefusal(seq) || sink === undefined) return seq;
  try {
    await sink(JSON.parse(JSON.stringify({ seq, time: new Date(time), ...facts, ...ending })));
    return seq;
  } catch {
    const refusal = sinkFailed();
    if (ending === undefined) writer.end(seq, endingOf(refusal));
    return refusal;
  }
}

/** Stores the record that must precede the effect. `approval` says who approved the call, if someone had to. */
export async function record(
  context: Context,
  passage: AllowedCall,
  approval: string | undefined,
): Promise<OpenRecord | Refusal> {
  const { caller, tool, permit, parent } = passage;
  const approved = approvalOf(passage, approval);
  const facts: Facts = {
    principal: caller.principal.name,
    surface: caller.surface,
    tool: recordText(context, tool.name, NAME_BYTES),
    guard: context.guard.digest,
    decision: "allow",
    rule: place(tool.at),
    target: recordText(context, kindOf(permit.request).target(permit.request)),
    run: caller.journal?.run,
    approval: approved && recordText(context, approved),
    parent: parent === undefined ? undefined : Number(parent),
  };
  const seq = await store(context, facts, tool.trait === "reads" && approved === undefined ? "committed" : "synced");
  if (isRefusal(seq)) return seq;

  const unbegun = parent === undefined && caller.journal && (await caller.journal.begin(seq, approval));
  if (unbegun) {
    context.state.audit.writer.end(seq, endingOf(unbegun));
    return unbegun;
  }

  const began = performance.now();
  let notes: string | undefined;
  let finished = false;
  return {
    ok: true,
    id: String(seq),
    note(text) {
      notes = recordText(context, notes === undefined ? text : `${notes}; ${text}`);
    },
    finish(result) {
      if (finished) return;
      finished = true;
      const { outcome, code } = typeof result === "string" ? { outcome: result, code: undefined } : endingOf(result);
      context.state.audit.writer.end(seq, { outcome, code, ms: Math.round(performance.now() - began), note: notes });
    },
  };
}

/** Stores the record of a call that will have no effect, and gives the refusal back. */
export async function recordRefusal(
  context: Context,
  caller: Caller,
  tool: string,
  refusal: Refusal,
  parent?: string,
): Promise<Refusal> {
  const facts: Facts = {
    principal: caller.principal.name,
    surface: caller.surface,
    tool: recordText(context, tool, NAME_BYTES),
    guard: context.guard.digest,
    // A call that waits for its client's answer has not been refused.
    decision: refusal.pending === undefined ? "deny" : "allow",
    rule: refusal.rule && place(refusal.rule),
    target: refusal.target && recordText(context, refusal.target),
    run: caller.journal?.run,
    parent: parent === undefined ? undefined : Number(parent),
  };
  await store(context, facts, "committed", endingOf(refusal));
  return refusal;
}

/** Something that a long-lived effect is about to do, or was kept from doing. */
export type Event = {
  /** Its kind, such as `egress`. */
  readonly event: string;
  readonly tool: string;
  readonly target: string;
  readonly refusal?: Refusal;
  /** The call that it happens in, and that call's record. Absent for a program that outlives any one call. */
  readonly caller?: { readonly principal: Principal; readonly surface: string };
  readonly parent?: string;
};

/** No record, no effect: what this refuses must not go ahead. */
export async function recordEvent(context: Context, happening: Event): Promise<Refusal | undefined> {
  const { event, tool, target, refusal, caller, parent } = happening;
  const facts: Facts = {
    principal: caller?.principal.name ?? "local",
    surface: caller?.surface ?? "process",
    tool: recordText(context, tool, NAME_BYTES),
    guard: context.guard.digest,
    decision: refusal === undefined ? "allow" : "deny",
    rule: refusal?.rule && place(refusal.rule),
    target: recordText(context, target),
    parent: parent === undefined ? undefined : Number(parent),
    event,
  };
  const seq = await store(context, facts, "committed", refusal === undefined ? { outcome: "ok" } : endingOf(refusal));
  return isRefusal(seq) ? seq : undefined;
}
