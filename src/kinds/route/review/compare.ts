import { added, alike } from "../../../base/alike.ts";
import { type JsonObject, own } from "../../../base/json.ts";
import { namesIn } from "../../../base/path-template.ts";
import { scalarText } from "../../../base/schema/schema.ts";
import { encode, PLACEHOLDER } from "../../../base/url.ts";
import { proxiedTools } from "../../../decide/proxied.ts";
import type { Guard } from "../../../model/guard.ts";
import type { HostReach } from "../../../model/reach.ts";
import { isCallerRule } from "../../../model/rules.ts";
import type { Tool } from "../../../model/tool.ts";
import { decideRequest } from "../../../review/calls/requests.ts";
import { allows, sampleCall } from "../../../review/calls/witness.ts";
import { brief, byField, type Finding, narrower, shown, skip, unknown, wider } from "../../../review/diff/change.ts";
import type { Language } from "../../../review/language/language.ts";
import { patternLanguage } from "../../../review/language/patterns.ts";
import { findText, UNDECIDED, type Wanted } from "../../../review/language/search.ts";
import { compareEndpoint } from "../../http/review/endpoint.ts";
import { reachesOf } from "../../policies.ts";
import type { Side } from "../../reviewers.ts";
import { valuesInPath } from "../policy/index.ts";
import { INPUTS, isPassed } from "../types.ts";

type Route = Side<"route">;

/** A call that `after` allows and the `other` guard refuses. */
function witness(after: Route, other: Guard, partial: JsonObject): JsonObject | undefined {
  const args = sampleCall(after, partial);
  return allows(after.guard, after, args) && !allows(other, after, args) ? args : undefined;
}

/** The paths that fit a template, taking a name that stands twice for two. */
function languageOf(template: string): Language {
  const pieces = template.split(PLACEHOLDER).map((piece, at) => {
    if (at % 3 === 0) return piece.replace(/[^\w/%-]/g, "\\$&");
    return at % 3 === 2 ? "" : piece === "+" ? ".+" : "[^/]+";
  });
  return patternLanguage(`(?s)^${pieces.join("")}$`);
}

/** Those of the templates whose language is exact, which alone can prove that a path was covered. */
const covering = (templates: readonly string[]): Language[] =>
  templates.filter((one) => new Set(namesIn(one)).size === namesIn(one).length).map(languageOf);

/** A template with values that the tool's rules allow, if there are any. */
function filled(side: Side, template: string): string {
  const args = sampleCall(side, {});
  return template.replace(PLACEHOLDER, (_, _several, name: string) =>
    (scalarText(own(args, name)) ?? "example").split("/").map(encode).join("/"),
  );
}

/** The call for `path`, if `after` takes that very request and `before` does not. */
function takenOnlyBy(after: Route, before: Route, path: string): JsonObject | undefined {
  const gained = witness(after, before.guard, { ...valuesInPath(after.tool.effect, path), [INPUTS.path]: path });
  // The two may give the parts of one path different names.
  const { guard, tool } = before;
  const { origin, path: base } = tool.effect.endpoint.base;
  const request = { origin, method: tool.effect.methods[0] ?? "", path: base + path, search: "", headers: {} };
  const earlier = decideRequest(guard, request);
  return earlier.ok && earlier.name === tool.name ? undefined : gained;
}

type PathGap = { readonly template: string; readonly args?: JsonObject; readonly certain: boolean };

/** The templates of `after` that take a path which `before` may not. */
function pathGaps(before: Route, after: Route): PathGap[] {
  const [was, now] = [before.tool.effect.paths, after.tool.effect.paths];
  const restricted = before.tool.rules.some((rule) => !isCallerRule(rule));
  return now.flatMap((template, at) => {
    const [language, earlier] = [languageOf(template), covering(now.slice(0, at))];
    const fresh: Wanted[] = was.includes(template) ? [] : [{ within: [language], outside: covering(was) }];
    // The first template that fits gives the values that `restrict` sees, so another one may let the same path pass.
    const reread = (restricted ? was : []).flatMap((old, index): Wanted[] =>
      old === template
        ? []
        : [{ within: [language, languageOf(old)], outside: [...earlier, ...covering(was.slice(0, index))] }],
    );
    const likely = filled(after, template);
    const found = [...fresh, ...reread].map((wanted) => findText(wanted, [likely]));
    if (found.every((path) => path === undefined)) return [];
    const paths = [likely, ...found].filter((path) => typeof path === "string");
    const args = paths.map((path) => takenOnlyBy(after, before, path)).find(Boolean);
    return [{ template, args, certain: args !== undefined || (fresh.length > 0 && typeof found[0] === "string") }];
  });
}

function comparePaths(before: Route, after: Route): Finding[] {
  return [
    ...pathGaps(before, after).map(({ template, args, certain }) =>
      certain
        ? { ...wider("scope", `now also reaches ${brief(template)}`), args }
        : unknown("scope", `may now also reach other paths, by way of ${brief(template)}`),
    ),
    ...pathGaps(after, before).map(({ template, certain }) =>
      narrower("scope", `${certain ? "no longer reaches" : "may no longer reach"} all of ${brief(template)}`),
    ),
  ];
}

/** The requests that other tools take away from a route: those of a grant, or of a route that treats them otherwise. */
function claimsBeside(guard: Guard, route: Tool<"route">): { tool: Tool; reach: HostReach }[] {
  const differs = ({ effect, controls }: Tool): boolean =>
    effect.kind !== "route" || controls.confirm !== undefined || !alike(effect.endpoint, route.effect.endpoint);
  return (proxiedTools(guard).get(route.effect.endpoint.base.origin) ?? [])
    .filter((tool) => tool.name !== route.name && differs(tool))
    .flatMap((tool) => reachesOf(tool).flatMap((reach) => (reach.kind === "host" ? { tool, reach } : [])));
}

/** A request that a grant refuses never falls through to a route. Once the grant is gone, it does. */
function uncovered(before: Route, after: Route): Finding[] {
  const { methods, paths, endpoint } = after.tool.effect;
  const remaining = claimsBeside(after.guard, after.tool);
  const lost = claimsBeside(before.guard, before.tool).filter(({ reach }) => methods.includes(reach.method));
  return lost.flatMap(({ tool, reach: { method, path: template, search = "" } }) => {
    const still = remaining.filter(({ reach }) => reach.method === method && (reach.search ?? "") === search);
    if (still.some((one) => one.tool.name === tool.name && one.reach.path === template)) return [];
    const outside = covering(still.filter((one) => one.tool.effect.kind !== "route").map(({ reach }) => reach.path));
    return paths.flatMap((one) => {
      const own = endpoint.base.path + one;
      const likely = [template.replace(PLACEHOLDER, "example"), filled(after, own)];
      const path = findText({ within: [languageOf(own), languageOf(template)], outside }, likely);
      if (path === undefined) return [];
      const request = {
        origin: endpoint.base.origin,
        method,
        path: path === UNDECIDED ? "/" : path,
        search,
        headers: {},
      };
      const [was, now] = [decideRequest(before.guard, request), decideRequest(after.guard, request)];
      const what = `requests that ${tool.name} decided`;
      if (path === UNDECIDED || !now.ok || now.name !== after.tool.name || was.name === now.name)
        return [unknown("scope", `may now also take ${what}`)];
      return [wider("scope", `now also takes ${what}, such as ${brief(`${method} ${request.origin}${path}`)}`)];
    });
  });
}

function compareMethods(before: Route, after: Route): Finding[] {
  const [was, now] = [before.tool.effect.methods, after.tool.effect.methods];
  return [
    ...added(was, now).map((method) => ({
      ...wider("scope", `now also takes ${method}`),
      args: witness(after, before.guard, { [INPUTS.method]: method }),
    })),
    ...added(now, was).map((method) => narrower("scope", `no longer takes ${method}`)),
  ];
}

function comparePassed(was: readonly string[], now: readonly string[]): Finding[] {
  const beyond = (these: readonly string[], those: readonly string[]): string[] =>
    these.filter((name) => !isPassed(those, name));
  return [
    ...beyond(now, was).map((name) => wider("input", `now also passes on the header ${shown(name)}`)),
    ...beyond(was, now).map((name) => narrower("input", `no longer passes on the header ${shown(name)}`)),
  ];
}

const permission =
  (does: string) =>
  (_before: boolean, after: boolean): Finding[] => [
    after ? wider("destination", `now ${does}`) : narrower("destination", `no longer ${does}`),
  ];

function compareProviderTools(before: Route, after: Route): Finding[] {
  const does = "lets the provider fetch and run things itself";
  if (after.tool.effect.refusesProviderTools) return [narrower("destination", `no longer ${does}`)];
  const args = witness(after, before.guard, { [INPUTS.providerTools]: ["web_search"] });
  return [{ ...wider("destination", `now ${does}`), args }];
}

export function compareRoute(before: Route, after: Route): Finding[] {
  const fields = byField("its route", before.tool.effect, after.tool.effect, {
    endpoint: compareEndpoint,
    methods: () => compareMethods(before, after),
    paths: () => comparePaths(before, after),
    passHeaders: comparePassed,
    passesLogin: permission("passes on the agent's own login"),
    trusted: permission("counts as trusted with whatever the agent sends"),
    refusesProviderTools: () => compareProviderTools(before, after),
    // What is allowed depends on the field above alone.
    ...skip("allowsProviderTools"),
  });
  return [...fields, ...uncovered(before, after)];
}
