import { setTimeout as sleep } from "node:timers/promises";
import { isRefusal } from "../../base/failure.ts";
import type { Answer, Consent, Question } from "../../gate/consent.ts";
import type { Gate } from "../../gate/types.ts";

const POLL_MS = 200;

/** Says that a question has begun to wait. */
export type Announce = (gate: Gate, question: Question, id: string) => void;

const inTheLog: Announce = ({ log }, { tool, principal }, id) =>
  log("info", "waiting for approval in the console", { tool, principal, id });

async function waitForOperator(gate: Gate, question: Question, announce: Announce): Promise<Answer | undefined> {
  const {
    state: { approvals },
    log,
  } = gate;
  const { about, tool, principal, message, shown, held, expiresAt, signal } = question;
  const id = await approvals.put({ about, tool, principal, message, shown, ...held }, expiresAt);
  if (isRefusal(id)) return void log("warning", `the console cannot be asked: ${id.error.message}`, { tool });
  announce(gate, question, id);
  // An approval does not carry over to another guard, so a reload takes the question away.
  const outdated = new AbortController();
  const checkGuard = (): void => {
    if (about === "request" && held !== undefined && held.guard !== gate.guard.digest) outdated.abort();
  };
  const unwatch = gate.watch(checkGuard);
  checkGuard();
  const over = AbortSignal.any([signal, outdated.signal]);
  try {
    while (!over.aborted) {
      await sleep(POLL_MS, undefined, { signal: over }).catch(() => {});
      const status = await approvals.status(id);
      if (status === "approved" || status === "refused") {
        const by = await approvals.answeredBy(id);
        if (!isRefusal(by)) return { approved: status === "approved", by: by ?? "operator" };
      }
      if (status === "expired" && Date.now() < expiresAt) break;
    }
    return undefined;
  } finally {
    unwatch();
    await approvals.expire(id);
  }
}

/** Leaves each question in the state, where any console over that state and `remit approvals` show it. */
export function consoleConsent(gate: () => Gate, announce = inTheLog): Consent {
  return { ask: (question) => waitForOperator(gate(), question, announce) };
}
