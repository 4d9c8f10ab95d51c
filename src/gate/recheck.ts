import { alike } from "../base/alike.ts";
import { blocked, cancelled, type Refusal } from "../base/failure.ts";
import { decide } from "../decide/decide.ts";
import { toolFor } from "../decide/lookup.ts";
import { checkToken } from "../decide/roles.ts";
import type { Principal } from "../model/caller.ts";
import { flowOf } from "../model/flow.ts";
import type { Guard } from "../model/guard.ts";
import { keyEnded } from "../state/keys/key.ts";
import { andThen, type Eventually } from "../system/eventually.ts";
import type { Approval } from "./approve.ts";
import type { AllowedCall, IncomingCall } from "./call.ts";
import { changedWhileAsked } from "./consent.ts";

/** A key that was found valid longer ago than this is looked up again. Whatever the call waited for, it has waited. */
const KEY_FRESH_MS = 25;

/** A background action that has begun keeps the authority that it began with. */
function checkKeyAgain({ runtime, caller }: IncomingCall): Eventually<Refusal | undefined> {
  const { key, token }: Partial<Principal> = caller.journal?.hasBegun ? {} : caller.principal;
  if (token !== undefined) return checkToken(token, Date.now(), runtime.services.options.callers?.roles());
  if (key === undefined || performance.now() - key.checkedAt < KEY_FRESH_MS) return undefined;
  return runtime.services.state.keys.isValid(key).then((valid) => (valid === true ? undefined : valid || keyEnded()));
}

/** Before the record. After a reload the call starts again under the new guard, but an approval does not carry over. */
export function checkAfterWait(call: AllowedCall, approval: Approval): Eventually<Refusal | "again" | undefined> {
  return andThen(checkKeyAgain(call), (revoked) => {
    if (revoked !== undefined || call.runtime.services.current().guard.digest === call.guard.digest) return revoked;
    return approval.by === undefined ? "again" : changedWhileAsked(call.tool.name);
  });
}

/** Whether the key is still valid, and the guard in force still allows the call. */
export function checkStillAllowed(call: AllowedCall): Eventually<Refusal | undefined> {
  return andThen(checkKeyAgain(call), (revoked) => {
    const { guard } = call.runtime.services.current();
    if (revoked !== undefined || guard.digest === call.guard.digest) return revoked;
    const again = decide(guard, call.caller, call.call);
    return again.ok ? undefined : again;
  });
}

/** After a reload the call goes on only if its tool is as it was. */
function checkUnchanged({ runtime, caller, call, tool }: AllowedCall): Refusal | undefined {
  const now = runtime.services.current().compiled;
  if (now.digest === runtime.compiled.digest) return undefined;
  const partOf = (guard: Guard): unknown => [toolFor(guard, caller, call), guard.hiding, flowOf(guard, tool)];
  if (alike(partOf(runtime.compiled), partOf(now))) return undefined;
  return blocked("guard.changed", `a reload changed ${tool.name} while this call waited`, "call again");
}

/** After the record, and before anything more is sent. */
export const checkBeforeSending = (call: AllowedCall): Eventually<Refusal | undefined> =>
  andThen(checkStillAllowed(call), (no) => no ?? (call.caller.signal?.aborted ? cancelled() : checkUnchanged(call)));
