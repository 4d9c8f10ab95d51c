import { setTimeout as sleep } from "node:timers/promises";
import { isRefusal } from "../../base/failure.ts";
import type { Answer, Consent, Question } from "../../gate/consent.ts";
import type { Gate } from "../../gate/types.ts";

const POLL_MS = 200;

async function waitForOperator({ state: { approvals }, log }: Gate, question: Question): Promise<Answer | undefined> {
  const { about, tool, principal, message, shown, expiresAt, signal } = question;
  const id = await approvals.put({ about, tool, principal, message, shown }, expiresAt);
  if (isRefusal(id)) return void log("warning", `the console cannot be asked: ${id.error.message}`, { tool });
  log("info", "waiting for approval in the console", { tool, principal });
  try {
    while (!signal.aborted) {
      await sleep(POLL_MS, undefined, { signal }).catch(() => {});
      const status = await approvals.status(id);
      if (status === "approved" || status === "refused") return { approved: status === "approved", by: "console" };
      if (status === "expired" && Date.now() < expiresAt) break;
    }
    return undefined;
  } finally {
    await approvals.expire(id);
  }
}

/** Leaves each question in the state, where any console over that state shows it, in this process or another. */
export const consoleConsent = (gate: () => Gate): Consent => ({ ask: (question) => waitForOperator(gate(), question) });
