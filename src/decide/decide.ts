import { isRefusal, type Refusal } from "../base/failure.ts";
import { deepFreeze } from "../base/json.ts";
import { capped, DEFAULT_LIMITS, type Limits } from "../base/limits.ts";
import { conform } from "../base/schema/conform.ts";
import { type Planning, policyOf } from "../kinds/policies.ts";
import type { Request } from "../kinds/types.ts";
import type { Caller } from "../model/caller.ts";
import { flowOf } from "../model/flow.ts";
import type { Guard, Hiding } from "../model/guard.ts";
import { type Redirect, redirectRefused } from "../model/outcome.ts";
import type { Reach } from "../model/reach.ts";
import { isCallerRule } from "../model/rules.ts";
import { checkCeiling } from "./ceiling.ts";
import { type Event, grantFor } from "./events.ts";
import { type Follows, judge, type Verdict } from "./flow/judge.ts";
import { toolFor } from "./lookup.ts";
import { checkRule } from "./rules.ts";

export type Call = {
  readonly tool: string;
  readonly args: unknown;
  /**
   * Set for a call that remit makes on the way. `inner` reaches an upstream's resources and prompts. A `step` runs on
   * the authority of its action. A `discovery` asks an upstream for its tools.
   */
  readonly via?: "inner" | "step" | "discovery";
  /** Set for a request at the proxy: the digest of the guard that it was read under, and why it could not be read. */
  readonly raw?: { readonly guard: string; readonly refusal?: Refusal };
  readonly follows?: Follows;
};

declare const brand: unique symbol;

/** Permission to cause one effect, once. Only this file makes one. */
export type Permit<R = Request> = {
  readonly request: R;
  readonly reaches: readonly Reach[];
  readonly limits: Limits;
  readonly hiding: Hiding;
  readonly [brand]: true;
};

/** `waived` says that the person has waived the tool's `confirm` and `review`. */
export type Allowed = Planning & Verdict & Readonly<{ ok: true; call: Call; permit: Permit; waived: boolean }>;

export type Decision = Allowed | Refusal;

/** A waiver ends with a reload, since the name may then be another tool's. */
export const waiverOf = ({ guard, tool }: Planning): string => `${guard.digest} ${tool.name}`;

/** The one decision. It reads nothing but its arguments, and whatever it cannot check it refuses. */
export function decide(guard: Guard, caller: Caller, call: Call): Decision {
  const tool = toolFor(guard, caller, call);
  if (isRefusal(tool)) return tool;
  const policy = policyOf(tool);
  const conformed = (policy.conform ?? conform)(tool.schema, call.args, tool.keepsNull);
  if (!conformed.ok) return conformed;
  const planning = { guard, caller, tool, args: conformed.args };
  const request = policy.plan(planning);
  for (const rule of tool.rules) {
    const refusal = call.via === "step" && isCallerRule(rule) ? undefined : checkRule(rule, planning, request);
    if (refusal === undefined) continue;
    const about = isRefusal(request) ? {} : { target: policy.target(request), bound: policy.rules?.bound?.(request) };
    return { rule: rule.at, ...about, ...refusal };
  }
  return isRefusal(request) ? { rule: tool.at, ...request } : allow(planning, call, request);
}

/** Decides the hop that an upstream asked for in answer to `previous`. */
export function decideRedirect(previous: Allowed, to: Redirect): Decision {
  const { guard, caller, tool, args, call, permit } = previous;
  const hop = policyOf(tool).redirect?.(to, permit.request, previous) ?? redirectRefused();
  if (isRefusal(hop)) return hop;
  // The arguments no longer say where such a request goes, so they exempt it from no label.
  const follows = { ...call.follows, gives: flowOf(guard, tool).labels.map(({ name }) => name) };
  if ("request" in hop) return allow({ guard, caller, tool, args }, { ...call, follows }, hop.request);
  const decision = decide(guard, caller, { ...call, args: hop.args });
  if (!decision.ok) return { ...redirectRefused(), rule: decision.rule };
  return decision.asks === undefined ? decision : { ...redirectRefused(), rule: decision.asks.at };
}

// Every call passes the profile's ceiling and the rules across calls here, whichever way it was planned.
function allow(planning: Planning, call: Call, request: Request): Decision {
  const { guard, caller, tool, args } = planning;
  const reaches = policyOf(tool).touches(request);
  const refusal = checkCeiling(guard, tool, reaches);
  if (refusal !== undefined) return refusal;
  const verdict: Verdict | Refusal = call.via === "discovery" ? { marks: [] } : judge(planning, call.follows);
  if (isRefusal(verdict)) return { target: policyOf(tool).target(request), ...verdict };
  const permit = mint(guard, deepFreeze(request), reaches, tool.limits);
  const waived = !!caller.waivers?.size && caller.waivers.has(waiverOf(planning));
  return { ok: true, guard, caller, tool, args, asks: verdict.asks, marks: verdict.marks, call, permit, waived };
}

/** `parent` is the permit of the call, or of the earlier event, that needs this one. */
export function decideEvent(guard: Guard, parent: Permit<unknown> | undefined, event: Event): Permit<Event> | Refusal {
  const granted = grantFor(event, parent);
  return isRefusal(granted) ? granted : mint(guard, event, granted.reaches, granted.limits);
}

/** Starting the program of `remit run`, which the operator names. All that it then causes is decided call by call. */
export function decideAgent(guard: Guard, argv: readonly string[]): Permit<readonly string[]> {
  return mint(guard, argv, [], DEFAULT_LIMITS);
}

const unspent = new WeakSet<Permit<unknown>>();

function mint<R>({ profile, hiding }: Guard, request: R, reaches: readonly Reach[], limits: Limits): Permit<R> {
  const permit = Object.freeze({ request, reaches, limits: capped(limits, profile.limits), hiding }) as Permit<R>;
  unspent.add(permit);
  return permit;
}

/** Every effect begins here. A copy, a look-alike and a second use are all bugs. */
export function spend(permit: Permit<unknown>): void {
  if (!unspent.delete(permit)) throw new Error("bug: the permit is forged or already spent");
}
