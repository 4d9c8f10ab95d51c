import { hash } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { cancelled, isRefusal, notApproved, type Refusal } from "../base/failure.ts";
import { canonicalJson } from "../base/json.ts";
import { memoize } from "../base/lazy.ts";
import { runsFreeUnwatched } from "../kinds/policies.ts";
import { deserialize, type Result, sentOf, serialize } from "../model/outcome.ts";
import type { Tool } from "../model/tool.ts";
import { type Claim, checkKey, enter, keyId, leave } from "../state/admission.ts";
import { noFreeSlot, noStateKey, outcomeUnknown } from "../state/blocked.ts";
import type { Seal } from "../state/seal.ts";
import { readSettings } from "../state/settings.ts";
import { andThen, type Eventually } from "../system/eventually.ts";
import type { AllowedCall } from "./call.ts";
import type { Services } from "./types.ts";

type Admission = {
  readonly ok: true;
  /** What an earlier call with the same Idempotency-Key gave. */
  readonly replay?: Result;
  /** `result` is absent when the call was refused before its record. */
  release(result: Result | undefined): void | Promise<void>;
};

const FREE: Admission = { ok: true, release: () => {} };

/** The calls that each gate has in flight. */
const inFlight = memoize((_services: Services) => ({ calls: 0 }));

// Names are hashed to fit any store. An untrusted file must not be able to hold the lease of a trusted one.
function leaseOf({ controls, trusted }: Tool): string | undefined {
  return controls.exclusive === undefined ? undefined : hash("sha256", `${trusted} ${controls.exclusive}`);
}

/** A step or a discovery runs in the slot of the call that needs it, and under that call's Idempotency-Key. */
const isTopLevel = ({ call }: AllowedCall): boolean => call.via !== "step" && call.via !== "discovery";

/** What the call must get from the store. `seal` is given with an Idempotency-Key. */
function claimOf(call: AllowedCall, seal: Seal | undefined): Claim {
  const { runtime, tool, args, caller, permit } = call;
  const principal = caller.principal.name;
  const lease = leaseOf(tool);
  const { rate } = tool.controls;
  const limit = isTopLevel(call) ? runtime.services.options.maxCallsPerKey : undefined;
  const own =
    call.call.via === "discovery" ? undefined : (caller.principal.rate ?? runtime.services.options.ratePerKey);
  // A step counts, so that an action is no way around the rate, but it is never refused halfway for it.
  const maxWaitMs = isTopLevel(call) ? 0 : Number.POSITIVE_INFINITY;
  return {
    tool: tool.name,
    ownRate: own && { ...own, bucket: `key ${hash("sha256", principal)}`, maxWaitMs },
    slot: limit === undefined ? undefined : { principal, limit },
    lease: caller.within?.some((action) => leaseOf(action) === lease) ? undefined : lease,
    rate: rate && { ...rate, bucket: hash("sha256", rate.bucket), maxWaitMs: permit.limits.timeoutMs },
    replay: seal && {
      id: keyId(seal, principal, caller.idempotencyKey ?? ""),
      request: seal.digest(canonicalJson(["call", tool.name, args])),
      harmless: tool.trait === "reads",
    },
  };
}

/** The result that a repeat of this call gets. There is none where a repeat cannot do anything twice. */
function toReplay(tool: Tool, result: Result | undefined): Result | undefined {
  if (result === undefined || result.ok) return result;
  if (tool.trait === "reads" || sentOf(result) === "no") return undefined;
  return result.error.code === "call.cancelled" ? outcomeUnknown(tool.name) : result;
}

/** Takes all of the claim in one transaction, then waits for the call's turn under its rate limit. */
async function admitInStore(call: AllowedCall, claim: Claim, seal?: Seal): Promise<Admission | Refusal> {
  const { runtime, tool, caller } = call;
  const { store, leases } = runtime.services.state;
  const [holder, row] = [leases.issue(), `replay ${claim.replay?.id}`];
  const entered = await store.write(() => enter(leases, holder, claim), seal ? "synced" : "committed");
  if (isRefusal(entered) || "sealed" in entered) {
    leases.giveBack(holder, entered.ok || entered.error.code !== "state.unavailable");
    if (isRefusal(entered)) return entered;
    const replay = deserialize(seal?.decrypt(row, entered.sealed));
    return replay === undefined ? noStateKey("different") : { ...FREE, replay };
  }
  const release = async (result: Result | undefined): Promise<void> => {
    const replay = seal && toReplay(tool, result);
    const sealed = replay && seal?.encrypt(row, serialize(replay));
    const unused = result === undefined ? entered : undefined;
    const held = (claim.slot ?? claim.lease ?? claim.replay ?? unused?.bucket ?? unused?.own) !== undefined;
    const left = held && (await store.write(() => leave(leases, holder, claim, { sealed, unused }), "committed"));
    leases.giveBack(holder, !isRefusal(left));
  };
  if (entered.waitMs > 0) await sleep(entered.waitMs, undefined, { signal: caller.signal }).catch(() => {});
  if (!caller.signal?.aborted) return { ok: true, release };
  await release(undefined);
  return cancelled();
}

/** The node's own slot is taken last, so that a key that is over its limit cannot crowd the others out. */
async function withNodeSlot(node: { calls: number }, max: number, admission: Admission): Promise<Admission | Refusal> {
  if (node.calls >= max) {
    await admission.release(undefined);
    return noFreeSlot("node", max);
  }
  node.calls++;
  return {
    ok: true,
    release(result) {
      node.calls--;
      return admission.release(result);
    },
  };
}

/** The setting is in the store, so `decide` cannot know it. */
async function checkSecurity({ runtime, tool }: AllowedCall): Promise<Refusal | undefined> {
  const settings = await readSettings(runtime.services.state);
  if (isRefusal(settings)) return settings;
  if (settings.security === "low") return undefined;
  const message = `${tool.name} takes free-form arguments, nobody is watching this key, and security is high`;
  const hint = "use a key created with --attended, or give the command typed inputs";
  return { ...notApproved("approval.unattended", tool.name, message, hint), rule: tool.at };
}

/** `seal` is given with an Idempotency-Key. */
function takeClaim(call: AllowedCall, seal?: Seal): Eventually<Admission | Refusal> {
  const { services } = call.runtime;
  const max = isTopLevel(call) ? services.options.maxCalls : undefined;
  if (max !== undefined && inFlight(services).calls >= max) return noFreeSlot("node", max);
  const claim = claimOf(call, seal);
  const isFree = (claim.slot ?? claim.lease ?? claim.rate ?? claim.ownRate ?? claim.replay) === undefined;
  return andThen(isFree ? FREE : admitInStore(call, claim, seal), (admission) =>
    max === undefined || !admission.ok || admission.replay
      ? admission
      : withNodeSlot(inFlight(services), max, admission),
  );
}

function admitWithKey(call: AllowedCall): Eventually<Admission | Refusal> {
  const key = isTopLevel(call) ? call.caller.idempotencyKey : undefined;
  if (key === undefined) return takeClaim(call);
  return (
    checkKey(key) ?? call.runtime.services.state.seal().then((seal) => (isRefusal(seal) ? seal : takeClaim(call, seal)))
  );
}

/** Bounds the calls in flight, and their rate. Where nothing is bounded it touches no store. */
export function admit(call: AllowedCall): Eventually<Admission | Refusal> {
  const isUnwatched = !call.caller.principal.attended && runsFreeUnwatched(call.tool);
  return andThen(isUnwatched ? checkSecurity(call) : undefined, (refusal) => refusal ?? admitWithKey(call));
}
