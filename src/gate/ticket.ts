import { isRefusal, notApproved, type Refusal } from "../base/failure.ts";
import { canonicalJson } from "../base/json.ts";
import { showRequest } from "../decide/dry-run.ts";
import type { AllowedCall } from "./call.ts";
import { TICKET } from "./consent.ts";

type Ticket = { readonly id: string; readonly expiresAt: number };

/** A ticket is encrypted for all of this, and can be decrypted for nothing else. */
function placeOf(call: AllowedCall): string {
  return `approval ${canonicalJson([call.guard.digest, call.caller.principal.name, call.tool.name, call.args, showRequest(call)])}`;
}

/** What a client must bring back with the person's answer to this very request. */
export async function issueTicket(call: AllowedCall, expiresAt: number): Promise<string | Refusal> {
  const seal = await call.runtime.services.state.seal();
  return isRefusal(seal) ? seal : TICKET + seal.encrypt(placeOf(call), { id: crypto.randomUUID(), expiresAt });
}

/** Uses a ticket up, on every node, whatever the answer that came with it. */
export async function redeemTicket(call: AllowedCall, text: string): Promise<Refusal | undefined> {
  const seal = await call.runtime.services.state.seal();
  if (isRefusal(seal)) return seal;
  const ticket = seal.decrypt<Ticket>(placeOf(call), text.slice(TICKET.length));
  const { name } = call.tool;
  const hint = "call again, and the person is asked anew";
  if (ticket === undefined)
    return notApproved("approval.mismatch", name, "this approval was not given for this call", hint);
  if (ticket.expiresAt <= Date.now()) return notApproved("approval.expired", name, "this approval has expired", hint);
  const first = await call.runtime.services.state.once(`approval ${ticket.id}`, ticket.expiresAt);
  if (isRefusal(first)) return first;
  return first ? undefined : notApproved("approval.used", name, "this approval has been used", hint);
}
