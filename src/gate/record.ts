import { isRefusal, type Refusal } from "../base/failure.ts";
import type { Permit } from "../decide/decide.ts";
import { type Event, eventTarget } from "../decide/events.ts";
import type { History } from "../model/history.ts";
import type { Result } from "../model/outcome.ts";
import { sinkFailed } from "../state/blocked.ts";
import type { Durability } from "../state/store/work.ts";
import type { AllowedCall, IncomingCall } from "./call.ts";
import { type About, aboutCall, aboutRefusal, factsOf, fitText, outcomeOf, type Subject } from "./facts.ts";
import { checkSession, MUST_ASK, type SessionCheck } from "./session/check.ts";

/** A record that is stored, and waits for its outcome. `history` is its session just after it. */
export type OpenRecord = {
  readonly ok: true;
  readonly seq: number;
  readonly history?: History;
  /** Adds a remark to the outcome. */
  note(text: string): void;
  finish(outcome: Result | "ok" | "redirected" | "cached" | "replayed"): void;
};

/** Stores a record. With `refusal`, no effect follows, and the record has its outcome already. */
async function store(
  subject: Subject,
  about: About,
  durability: Durability,
  refusal?: Refusal,
  check?: SessionCheck,
): Promise<OpenRecord | Refusal> {
  const { state, redactor, log } = subject.runtime.services;
  const facts = factsOf(subject, about, refusal);
  const [time, began, ending] = [Date.now(), performance.now(), refusal && outcomeOf(refusal)];
  const seq = await state.audit.writer.append(facts, durability, ending, time, check?.precondition);
  if (isRefusal(seq)) {
    log("warning", `no record was stored: ${seq.error.message}`, { tool: facts.tool });
    return seq;
  }
  if (check?.veto !== undefined) return check.veto;
  if (facts.event === undefined) subject.caller?.trace?.onRecord(seq);
  let note: string | undefined;
  const record: OpenRecord = {
    ok: true,
    seq,
    history: check?.history,
    note(text) {
      note = fitText(redactor, note === undefined ? text : `${note}; ${text}`);
    },
    finish(result) {
      const outcome = typeof result === "string" ? { outcome: result } : outcomeOf(result);
      if (ending === undefined)
        state.audit.writer.end(seq, { ms: Math.round(performance.now() - began), note, ...outcome });
    },
  };
  const sink = subject.guard.profile.auditSink;
  if (sink === undefined) return record;
  try {
    await sink(JSON.parse(JSON.stringify({ seq, time: new Date(time), ...facts, labels: check?.labels, ...ending })));
    return record;
  } catch {
    record.finish(sinkFailed());
    return sinkFailed();
  }
}

/** Stores the record that must precede a call's effect. `approvedBy` says who approved it, if someone had to. */
export async function recordCall(call: AllowedCall, approvedBy: string | undefined): Promise<OpenRecord | Refusal> {
  const { caller, tool, parent, marks } = call;
  const about = aboutCall(call, approvedBy);
  const check = checkSession(call);
  const harmless = tool.trait === "reads" && about.approval === undefined && marks.length === 0;
  const record = await store(call, about, harmless ? "committed" : "synced", undefined, check);
  if (!record.ok && record === check?.veto && record !== MUST_ASK)
    await recordRefusal(call, { target: about.target, ...record });
  if (!record.ok || parent || caller.journal === undefined) return record;
  const refusal = await caller.journal.begin(call, record.seq, approvedBy);
  if (refusal !== undefined) record.finish(refusal);
  return refusal ?? record;
}

export async function recordRefusal(incoming: IncomingCall, refusal: Refusal): Promise<void> {
  await store(incoming, aboutRefusal(incoming, refusal), "committed", refusal);
}

type Decided = Readonly<{ event: Event; permit: Permit<Event> | Refusal; tool: string; parent?: number }>;

export function recordEvent(subject: Subject, { event, permit, tool, parent }: Decided): Promise<OpenRecord | Refusal> {
  const refusal = isRefusal(permit) ? permit : undefined;
  const target = eventTarget(event, permit);
  return store(subject, { tool, target, parent, event: event.event, rule: refusal?.rule }, "committed", refusal);
}

export const recordAgent = (subject: Subject, program: string): Promise<OpenRecord | Refusal> =>
  store(subject, { tool: "agent", target: program, event: "agent", rule: subject.guard.agent?.at }, "committed");
