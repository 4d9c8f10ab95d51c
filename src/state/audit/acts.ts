import { hostname, userInfo } from "node:os";
import type { Refusal } from "../../base/failure.ts";
import type { Work } from "../store/work.ts";
import { extend, type Facts } from "./chain.ts";
import { ACT_TOOL } from "./status.ts";
import { recordText } from "./text.ts";
import { draftOf } from "./writer.ts";

export type ActEvent =
  | `key-${"create" | "update" | "rotate" | "revoke"}`
  | `vault-${"init" | "unlock" | "set" | "remove" | "password" | "recover"}`
  | `action-${"settle" | "cancel"}`
  | "setting"
  | "reload"
  | "approve"
  | "refuse"
  | "session-clear"
  | "prune";

/** Who acts: the operator, or a person whose role approves. */
export type Actor = Pick<Facts, "principal" | "surface" | "user">;

/** With `refusal`, it was tried and not done. */
export type Act = Partial<Pick<Facts, "target" | "guard" | "run" | "session">> &
  Readonly<{ event: ActEvent; note?: string; refusal?: Refusal }>;

function account(): string {
  try {
    return userInfo().username;
  } catch {
    // A container may run under an id that has no name.
    return `uid ${process.getuid?.()}`;
  }
}

/** The account that runs this process, and its host. */
export function processUser(): string {
  const { SUDO_USER } = process.env;
  return recordText(`${SUDO_USER ? `${SUDO_USER} as ` : ""}${account()}@${hostname()}`);
}

/** Whoever ran this command, or started this process. */
export const operatorAt = (surface: "cli" | "process"): Actor => ({
  principal: "operator",
  surface,
  user: processUser(),
});

/** Steps for the transaction that makes the change, so that there is both the change and its record, or neither. */
export function* recordAct({ event, target, note, refusal, ...more }: Act, by = operatorAt("cli")): Work<undefined> {
  const decision = refusal === undefined ? "allow" : "deny";
  const facts = { ...by, ...more, tool: ACT_TOOL, event, target: target && recordText(target), decision } as const;
  const ending = {
    outcome: refusal?.error.class ?? "ok",
    code: refusal?.error.code,
    note: note && recordText(note),
  } as const;
  yield* extend([draftOf({ facts, time: Date.now(), ending }, undefined)]);
}
