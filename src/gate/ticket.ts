import { isRefusal, notApproved, type Refusal } from "../base/failure.ts";
import { canonicalJson } from "../base/json.ts";
import { kindOf } from "../kinds/policies.ts";
import { TICKET } from "./consent.ts";
import type { AllowedCall, Context } from "./context.ts";

type Ticket = { readonly id: string; readonly expiresAt: number };

/** A ticket is sealed to all of this, and opens for nothing else. */
function placeOf({ guard }: Context, { caller, tool, args, permit: { request } }: AllowedCall): string {
  return `approval ${canonicalJson([guard.digest, caller.principal.name, tool.name, args, kindOf(request).show(request)])}`;
}

/** What a client must bring back with the person's answer to this very request. */
export async function issueTicket(
  context: Context,
  passage: AllowedCall,
  expiresAt: number,
): Promise<string | Refusal> {
  const seal = await context.state.seal();
  return isRefusal(seal)
    ? seal
    : TICKET + seal.encrypt(placeOf(context, passage), { id: crypto.randomUUID(), expiresAt });
}

/** Uses a ticket up, on every node, whatever the answer that came with it. */
export async function redeemTicket(context: Context, passage: AllowedCall, text: string): Promise<Refusal | undefined> {
  const seal = await context.state.seal();
  if (isRefusal(seal)) return seal;
  const ticket = seal.decrypt<Ticket>(placeOf(context, passage), text.slice(TICKET.length));
  const { name } = passage.tool;
  const hint = "call again, and the person is asked anew";
  if (ticket === undefined)
    return notApproved("approval.mismatch", name, "this approval was not given for this call", hint);
  if (ticket.expiresAt <= Date.now()) return notApproved("approval.expired", name, "this approval has expired", hint);
  const first = await context.state.once(`approval ${ticket.id}`, ticket.expiresAt);
  if (isRefusal(first)) return first;
  return first ? undefined : notApproved("approval.used", name, "this approval has been used", hint);
}
