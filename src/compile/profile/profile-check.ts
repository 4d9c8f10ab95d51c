import { aboveCeiling } from "../../decide/ceiling.ts";
import { OVERRIDING_QUERY, stemOf } from "../../kinds/http/policy/parameters.ts";
import { kindOf } from "../../kinds/policies.ts";
import type { Profile } from "../../model/profile.ts";
import type { Reach } from "../../model/reach.ts";
import type { Tool } from "../../model/tool.ts";
import type { Node } from "../node.ts";

/** Other headers can change a request's method, path or user behind the profile's back. */
const PLAIN_HEADER = /^(accept|accept-language|user-agent|if-[a-z-]+|[a-z-]+-version)$/i;

export const OVERRIDES = "it sends a parameter that overrides the method or the user";

// PHP reads a dot or a space in a name as `_`, and drops leading spaces.
const overrides = (name: string): boolean => OVERRIDING_QUERY.test(stemOf(name).trimStart().replace(/[. ]/g, "_"));

/** A `pin` is put on its tool after the tools are filtered, so it is judged by itself. */
export function pinsOverride({ name, nodes }: Node): boolean {
  return name === "pin" && nodes.some((pinned) => pinned.name === "query" && overrides(pinned.args[0]?.text ?? ""));
}

// The exact path is known only at the call, and is checked there.
function couldBeUnder(template: string, prefix: string, open: boolean): boolean {
  const segments = template.replace(/\/$/, "").split("/");
  for (const [at, wanted] of prefix.replace(/\/$/, "").split("/").entries()) {
    const segment = segments[at];
    if (segment === undefined) return open;
    if (segment.includes("{+")) return true;
    if (segment !== wanted && !segment.includes("{")) return false;
  }
  return true;
}

function whyNotHost(
  { origins }: Profile,
  { origin, method, path, web = false }: Reach & { kind: "host" },
): string | undefined {
  const atOrigin = origins.filter((one) => one.origin === origin);
  const withMethod = atOrigin.filter(({ methods }) => methods.includes(method));
  if (atOrigin.length === 0) return "the profile lacks its origin";
  if (withMethod.length === 0) return "the profile does not allow its method";
  const possible = withMethod.some(
    ({ paths }) => paths.length === 0 || paths.some((prefix) => couldBeUnder(path, prefix, web)),
  );
  return possible ? undefined : "the profile does not allow its path";
}

function whyNotRequest({ effect }: Tool): string | undefined {
  if (effect.kind !== "http") return undefined;
  const sentIn = (place: string): string[] =>
    effect.parameters.filter((one) => one.in === place).map(({ name }) => name);
  const headers = [...effect.headers.map(([name]) => name), ...sentIn("header")];
  const parameters = [
    ...effect.query.map(([name]) => name),
    ...sentIn("query"),
    ...new URLSearchParams(effect.fixedQuery.replaceAll(";", "&")).keys(),
    ...(effect.body?.fields ?? []).map(({ name }) => name),
    ...Object.keys(effect.body?.fixed ?? {}),
  ];
  if (!headers.every((name) => PLAIN_HEADER.test(name)) || sentIn("cookie").length > 0)
    return "it sends a header that the profile does not admit";
  return parameters.some(overrides) ? OVERRIDES : undefined;
}

/** Why no call of an untrusted tool could pass the profile, if none could. */
export function neverAllowed(profile: Profile, folders: readonly string[], tool: Tool): string | undefined {
  const reasons = kindOf(tool.effect)
    .reaches(tool.effect)
    .map((reach) => (reach.kind === "host" ? whyNotHost(profile, reach) : aboveCeiling(profile, folders, reach)));
  return reasons.find((reason) => reason !== undefined) ?? whyNotRequest(tool);
}

/** The tools that an action calls. */
export function stepsOf({ effect }: Tool): string[] {
  return effect.kind === "action" ? effect.steps.map(({ tool }) => tool) : [];
}
