import { denied, isRefusal, type Refusal } from "../base/failure.ts";
import { memoize } from "../base/lazy.ts";
import { fixedLength, pathFault } from "../base/path-template.ts";
import { listedUpTo, quoted } from "../base/text.ts";
import { policyOf, reachesOf, wordsOf } from "../kinds/policies.ts";
import { type Caller, maySee } from "../model/caller.ts";
import { everyTool, type Guard } from "../model/guard.ts";
import { FITS, malformedRequest, type RawClaim, type RawRequest } from "../model/raw.ts";
import type { Tool } from "../model/tool.ts";
import { type Call, decide } from "./decide.ts";

/** The name in the record of a request that is no tool's. No tool can have it. */
export const NO_TOOL = "(request)";
const MAX_OFFERED = 12;

/** The tools that a raw request can fit, by their origin, or for a tunnel by `host:port`. */
export const proxiedTools = memoize((guard: Pick<Guard, "tools" | "inner">): ReadonlyMap<string, readonly Tool[]> => {
  const found = new Map<string, Tool[]>();
  for (const tool of everyTool(guard).filter((one) => policyOf(one).proxy !== null)) {
    const host = reachesOf(tool).find((reach) => reach.kind === "host");
    if (host === undefined || host.base !== undefined) continue;
    if (found.get(host.origin)?.push(tool) === undefined) found.set(host.origin, [tool]);
  }
  return found;
});

/** The origins whose requests the proxy opens. */
export const openedOrigins = (guard: Pick<Guard, "tools" | "inner">): string[] =>
  [...proxiedTools(guard).keys()].filter((origin) => origin.includes("://"));

export const tunnelEndpoints = (guard: Pick<Guard, "tools" | "inner">): string[] =>
  [...proxiedTools(guard).keys()].filter((key) => !key.includes("://"));

export type Claimant = RawClaim & { readonly tool: Tool };

/** The tools that fit a request best. So one that a grant refuses never falls through to a route. */
export function claimantsOf(guard: Guard, request: RawRequest): Claimant[] {
  const all = (proxiedTools(guard).get(request.origin) ?? []).flatMap((tool) => {
    const claim = policyOf(tool).proxy?.claim(tool.effect, request);
    return claim === undefined ? [] : [{ tool, ...claim }];
  });
  const best = FITS.find((fit) => all.some((one) => one.fit === fit));
  return all.filter(({ fit }) => fit === best).sort((a, b) => fixedLength(b.template) - fixedLength(a.template));
}

const targetOf = ({ method, origin, path }: RawRequest): string => `${method} ${origin}${path}`;

/** A call that `decide` can only refuse, so that a request which cannot be read is recorded like any other. */
export function unreadCall(guard: Guard, request: RawRequest | undefined, refusal: Refusal, tool = NO_TOOL): Call {
  return {
    tool,
    args: {},
    raw: { guard: guard.digest, refusal: { target: request && targetOf(request), ...refusal } },
  };
}

function notGranted(guard: Guard, { principal }: Caller, request: RawRequest): Refusal {
  const visible = (tools: readonly Tool[] = []): Tool[] =>
    tools.filter((tool) => guard.tools.get(tool.name) === tool && maySee(principal, tool.name));
  const here = visible(proxiedTools(guard).get(request.origin));
  const origins = [...proxiedTools(guard)].flatMap(([origin, tools]) => (visible(tools).length > 0 ? origin : []));
  const offers = here.length > 0 ? here.map(wordsOf) : origins;
  const hint = `the guardfile allows ${listedUpTo(MAX_OFFERED, offers, "and", String) || "no request"}`;
  const what = here.length > 0 ? `${request.method} ${request.path}` : request.origin;
  return denied("proxy.not-granted", `nothing in the guardfile allows ${quoted(what)}`, hint);
}

/** Why a request could be read in more than one way, if it could. */
export function checkRaw({ method, path, search }: RawRequest): Refusal | undefined {
  const fault = method === "CONNECT" ? undefined : pathFault(path);
  if (fault !== undefined) return malformedRequest(`has a path that ${fault}`, "send the path in its plain spelling");
  return /[^\x21-\x7e]|#/.test(search)
    ? malformedRequest("has a query that is not encoded", "percent-encode it")
    : undefined;
}

/** The call that a raw request stands for: that of the first claimant which allows it, or else the best refusal. */
export function callFor(
  guard: Guard,
  caller: Caller,
  request: RawRequest,
  claimants: readonly Claimant[],
  body: Uint8Array,
): Call {
  const calls = claimants
    // A grant that only an action may use claims its requests too, and then refuses them.
    .filter(
      ({ tool, fit }) => fit !== "nearly" && guard.tools.get(tool.name) === tool && maySee(caller.principal, tool.name),
    )
    .map(
      ({ tool }) =>
        [tool, policyOf(tool).proxy?.read(tool, request, body) ?? notGranted(guard, caller, request)] as const,
    )
    .sort(([, a], [, b]) => Number("forAnother" in a) - Number("forAnother" in b))
    .map(([tool, read]): Call => {
      if (isRefusal(read)) return unreadCall(guard, request, { rule: tool.at, ...read }, tool.name);
      return { tool: tool.name, args: read.args, raw: { guard: guard.digest } };
    });
  const allowed = calls.length > 1 ? calls.find((call) => decide(guard, caller, call).ok) : undefined;
  const best = allowed ?? calls.find(({ raw }) => raw?.refusal === undefined) ?? calls[0];
  return best ?? unreadCall(guard, request, notGranted(guard, caller, request));
}
