import { hash } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { cancelled, isRefusal, type Refusal } from "../base/failure.ts";
import { canonicalJson, type JsonObject } from "../base/json.ts";
import { deserialize, type Result, serialize } from "../model/outcome.ts";
import type { Tool } from "../model/tool.ts";
import { type Claim, checkKey, enter, keyId, leave } from "../state/admission.ts";
import { noFreeSlot, noStateKey, outcomeUnknown } from "../state/blocked.ts";
import type { Seal } from "../state/seal.ts";
import type { Caller } from "./caller.ts";
import type { AllowedCall, Context } from "./context.ts";

export type Admission = {
  readonly ok: true;
  /** What an earlier call with the same idempotency key gave. */
  readonly replay?: Result;
  /** `result` is absent when no effect was attempted. */
  release(result: Result | undefined): void | Promise<void>;
};

const FREE: Admission = { ok: true, release: () => {} };
/** What stops a call before anything has left remit. */
const BEFORE_THE_EFFECT = /^(state|audit|secret|vault|sandbox)\./;
/** The lease of each action in flight, under which its own steps run. */
const leaseOfAction = new WeakMap<Caller, string>();

/** Whether the same call can be made again with no risk of doing anything twice. */
function mayRepeat({ trait, effect, controls }: Tool, result: Result): boolean {
  if (result.ok) return false;
  if (trait === "reads") return true;
  const single = effect.kind !== "action" && controls.review === undefined;
  return single && result.error.class === "blocked" && BEFORE_THE_EFFECT.test(result.error.code);
}

function toReplay(tool: Tool, result: Result): JsonObject {
  return serialize(!result.ok && result.error.code === "call.cancelled" ? outcomeUnknown(tool.name) : result);
}

/** A step of an action runs in its action's slot, and under its Idempotency-Key. */
function claimOf({ options }: Context, { tool, args, caller, parent, permit }: AllowedCall, seal?: Seal): Claim {
  const { rate, exclusive } = tool.controls;
  const principal = caller.principal.name;
  // Names are hashed to fit any store. An untrusted file must not be able to hold the lease of a trusted one.
  const lease = exclusive === undefined ? undefined : hash("sha256", `${tool.trusted} ${exclusive}`);
  const limit = parent === undefined ? options.maxCallsPerKey : undefined;
  return {
    tool: tool.name,
    slot: limit === undefined ? undefined : { principal, limit },
    lease: parent !== undefined && leaseOfAction.get(caller) === lease ? undefined : lease,
    rate: rate && { ...rate, bucket: hash("sha256", rate.bucket), maxWaitMs: permit.limits.timeoutMs },
    replay: seal && {
      id: keyId(seal, principal, caller.idempotencyKey ?? ""),
      request: seal.digest(canonicalJson(["call", tool.name, args])),
      harmless: tool.trait === "reads",
    },
  };
}

async function admitInStore(context: Context, passage: AllowedCall, seal?: Seal): Promise<Admission | Refusal> {
  const { store, leases } = context.state;
  const { tool, caller, parent } = passage;
  const claim = claimOf(context, passage, seal);
  const place = `replay ${claim.replay?.id}`;
  const ticket = leases.issue();
  const entered = await store.write(() => enter(leases, ticket, claim), seal ? "synced" : "committed");
  if (isRefusal(entered) || "sealed" in entered) {
    leases.giveBack(ticket, entered.ok || entered.error.code !== "state.unavailable");
    if (isRefusal(entered)) return entered;
    const replay = deserialize(seal?.decrypt(place, entered.sealed));
    return replay === undefined ? noStateKey("different") : { ...FREE, replay };
  }
  if (parent === undefined && claim.lease !== undefined) leaseOfAction.set(caller, claim.lease);

  async function release(result: Result | undefined): Promise<void> {
    if (parent === undefined) leaseOfAction.delete(caller);
    const sealed =
      result === undefined || mayRepeat(tool, result) ? undefined : seal?.encrypt(place, toReplay(tool, result));
    const unused = result === undefined && "bucket" in entered ? entered.bucket : undefined;
    const held = (claim.slot ?? claim.lease ?? claim.replay ?? unused) !== undefined;
    const left = held && (await store.write(() => leave(leases, ticket, claim, { sealed, unused }), "committed"));
    leases.giveBack(ticket, !isRefusal(left));
  }

  if (entered.waitMs > 0) await sleep(entered.waitMs, undefined, { signal: caller.signal }).catch(() => {});
  if (!caller.signal?.aborted) return { ok: true, release };
  await release(undefined);
  return cancelled();
}

/** Bounds the calls in flight, and their rate. Where nothing is bounded it touches no store. */
export async function admit(context: Context, passage: AllowedCall): Promise<Admission | Refusal> {
  const { maxCalls, maxCallsPerKey } = context.options;
  const { rate, exclusive } = passage.tool.controls;
  const started = passage.parent === undefined;
  const key = started ? passage.caller.idempotencyKey : undefined;
  const seal = key === undefined ? undefined : (checkKey(key) ?? (await context.state.seal()));
  if (isRefusal(seal)) return seal;
  const stored = (seal ?? rate ?? exclusive ?? (started ? maxCallsPerKey : undefined)) !== undefined;
  if (maxCalls === undefined || !started) return stored ? admitInStore(context, passage, seal) : FREE;

  // The node's own slot is taken last, so that a key that is over its limit cannot crowd the others out.
  const node = context.keep("calls in flight", () => ({ calls: 0, close: (): void => {} }));
  if (node.calls >= maxCalls) return noFreeSlot("node", maxCalls);
  const admission = stored ? await admitInStore(context, passage, seal) : FREE;
  if (!admission.ok || admission.replay !== undefined) return admission;
  if (node.calls >= maxCalls) {
    await admission.release(undefined);
    return noFreeSlot("node", maxCalls);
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
