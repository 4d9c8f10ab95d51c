import { denied, isRefusal, type Refusal } from "../base/failure.ts";
import type { JsonObject } from "../base/json.ts";
import { capped, type Limits } from "../base/limits.ts";
import { conform } from "../base/schema/conform.ts";
import { didYouMean, quoted } from "../base/text.ts";
import { planRedirect, type Redirect } from "../kinds/http/policy/redirect.ts";
import { kindOf } from "../kinds/policies.ts";
import type { Guard } from "../model/guard.ts";
import { isProfile, type Profile } from "../model/profile.ts";
import type { Request, Tool } from "../model/tool.ts";
import { aboveCeiling } from "./ceiling.ts";
import { checkRule } from "./rules.ts";

export type Call = {
  readonly tool: string;
  readonly args: unknown;
  /** Set for a call that remit makes on the way, such as a step of an action: it may name an inner tool. */
  readonly inner?: boolean;
};

declare const brand: unique symbol;
/** Leave to cause one effect, once. */
export type Permit<R extends Request = Request> = {
  readonly request: R;
  readonly limits: Limits;
  readonly [brand]: true;
};

export type Allowed = { readonly ok: true; readonly tool: Tool; readonly args: JsonObject; readonly permit: Permit };
export type Decision = Allowed | Refusal;

/** The one decision. It reads nothing but its arguments, and whatever it cannot check it refuses. */
export function decide(guard: Guard, profile: Profile, call: Call): Decision {
  const tool = (call.inner ? guard.inner.get(call.tool) : undefined) ?? guard.tools.get(call.tool);
  if (tool === undefined) return notGranted(guard, call.tool);
  return decideFor(guard, profile, tool, call.args);
}

/** Decides the hop that an upstream asked for in answer to `previous`. */
export function decideRedirect(guard: Guard, profile: Profile, previous: Allowed, redirect: Redirect): Decision {
  const { tool, permit } = previous;
  const hop = planRedirect(tool, permit.request, previous.args, redirect);
  if (isRefusal(hop)) return hop;
  if ("request" in hop) return mint(guard, profile, tool, previous.args, hop.request);
  const decision = decideFor(guard, profile, tool, hop.args);
  return decision.ok ? decision : { ...hop.otherwise, rule: decision.rule };
}

function decideFor(guard: Guard, profile: Profile, tool: Tool, given: unknown): Decision {
  const conformed = conform(tool.schema, given);
  if (!conformed.ok) return conformed;
  const { args } = conformed;
  const planning = { guard, tool };
  const kind = kindOf(tool.effect);
  const request = kind.plan(tool.effect, args, planning);
  for (const rule of tool.rules) {
    const refusal = checkRule(rule, args, planning);
    if (refusal !== undefined)
      return { rule: rule.at, target: isRefusal(request) ? undefined : kind.target(request), ...refusal };
  }
  return isRefusal(request) ? { rule: tool.at, ...request } : mint(guard, profile, tool, args, request);
}

const unspent = new WeakSet<Permit>();

// Every permit passes the caller's ceiling here, whichever way it was planned.
function mint(guard: Guard, profile: Profile, tool: Tool, args: JsonObject, request: Request): Decision {
  if (!isProfile(profile) || profile !== guard.profile) {
    return denied(
      "profile.mismatch",
      "this guard was not compiled under the given profile",
      "open the guard with the profile that it is to obey",
    );
  }
  if (!tool.trusted) {
    for (const reach of kindOf(request).touches(request)) {
      const reason = aboveCeiling(profile, guard.folders, reach);
      if (reason !== undefined)
        return denied("profile.ceiling", reason, "only the caller's profile can allow this", { profile: profile.name });
    }
  }
  const permit = Object.freeze({
    request: Object.freeze(request),
    limits: capped(tool.limits, profile.limits),
  }) as Permit;
  unspent.add(permit);
  return { ok: true, tool, args, permit };
}

/** Every effect begins here. A copy, a look-alike and a second use are all bugs. */
export function spend<R extends Request>(permit: Permit<R>): R {
  if (!unspent.delete(permit)) throw new Error("bug: the permit is forged or already spent");
  return permit.request;
}

function notGranted(guard: Guard, name: string): Refusal {
  const dropped = guard.filtered.dropped.find(({ grant }) => grant === name);
  if (dropped !== undefined)
    return denied(
      "tool.not-granted",
      `${name} is dropped by the profile: ${dropped.reason}`,
      "only the caller's profile can allow this",
    );
  const denial = guard.denials.get(name);
  if (denial === undefined) {
    return denied(
      "tool.not-granted",
      `no tool named ${quoted(name)} is granted`,
      didYouMean(name, guard.tools.keys(), "list the tools to see what is"),
    );
  }
  const { listed, message, alternative, at } = denial;
  const hint =
    alternative === undefined
      ? "the guardfile rules this out; do not look for another way"
      : `use ${alternative} instead`;
  const refusal = denied(listed ? "tool.withheld" : "tool.denied", `${name} is refused: ${message}`, hint, {
    reason: message,
    alternative,
  });
  return { ...refusal, rule: at };
}
