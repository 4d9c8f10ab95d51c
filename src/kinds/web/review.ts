import { classOfHost } from "../../decide/addresses.ts";
import { hasPrefix } from "../../decide/ceiling.ts";
import type { Tool } from "../../model/tool.ts";
import { urlOf } from "../../review/calls/witness.ts";
import { byField, SKIP } from "../../review/diff/alike.ts";
import { brief, type Finding, type Gap, shown } from "../../review/diff/change.ts";
import { compareList } from "../../review/diff/values.ts";
import { prefixText, type UrlPrefix, type WebEffect, type WebRule } from "./types.ts";

function covers(outer: UrlPrefix, inner: UrlPrefix): boolean {
  // "Any public host" leaves out an address that is reached only because a prefix spells it out.
  const anyHost = outer.host === undefined && classOfHost(new URL(urlOf(inner)).hostname) === undefined;
  return outer.scheme === inner.scheme && (anyHost || outer.host === inner.host) && hasPrefix(inner.path, outer.path);
}

export function urlGaps(after: Tool, rule: WebRule): Gap[] {
  const twin = after.rules.find((other) => other.kind === "url");
  if (twin === undefined) return [{ weight: "scope", verb: "reach", what: "any URL", candidates: [] }];
  return twin.prefixes
    .filter((prefix) => !rule.prefixes.some((old) => covers(old, prefix)))
    .map((prefix) => ({
      weight: prefix.host === undefined ? "destination" : "scope",
      verb: "reach",
      what: prefix.host === undefined ? `every public host, over ${prefix.scheme}` : brief(prefixText(prefix)),
      candidates: [prefix, { ...prefix, host: prefix.host ?? "other.example.org" }].flatMap((one) =>
        [urlOf(one), `${urlOf(one).replace(/\/$/, "")}/example`].map((url) => ({ url })),
      ),
    }));
}

export function compareWeb(was: WebEffect, now: WebEffect): Finding[] {
  return byField("what it fetches", was, now, {
    // Its rule has them too.
    prefixes: SKIP,
    privateHosts: (a, b) => compareList("destination", a, b, (host) => `reaches ${shown(host)} at a private address`),
  });
}
