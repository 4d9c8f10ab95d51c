import type { Refusal } from "../base/failure.ts";
import type { JsonObject } from "../base/json.ts";
import { decide } from "../decide/decide.ts";
import { kindOf } from "../kinds/policies.ts";
import type { Guard } from "../model/guard.ts";

/** The real decision, and the request that it would permit. It reads no secret, and causes and records nothing. */
export function dryRun(
  guard: Guard,
  tool: string,
  args: unknown,
): { readonly ok: true; readonly request: JsonObject } | Refusal {
  const decision = decide(guard, guard.profile, { tool, args });
  if (!decision.ok) return decision;
  const { request } = decision.permit;
  return { ok: true, request: kindOf(request).show(request) };
}
