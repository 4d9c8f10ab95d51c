import { denied, invalid, isRefusal, type Refusal } from "../../base/failure.ts";
import { type JsonObject, own } from "../../base/json.ts";
import { listed } from "../../base/text.ts";
import { checkClass, classOfHost } from "../../decide/addresses.ts";
import { hasPrefix, mayClimb } from "../../decide/ceiling.ts";
import type { Kind } from "../../model/kind.ts";
import type { Reach } from "../../model/reach.ts";
import {
  type Addresses,
  prefixText,
  type UrlPrefix,
  type WebEffect,
  type WebRequest,
  type WebRule,
  type WebScope,
} from "./types.ts";

/** The input `url`, parsed. What is compared and what is sent both come from this one reading. */
export function urlOf(args: JsonObject): URL | Refusal {
  const text = own(args, "url");
  if (typeof text !== "string" || !URL.canParse(text))
    return invalid("url.invalid", '"url" is not an absolute URL', "begin it with https://", { input: "url" });
  const url = new URL(text);
  if (url.protocol !== "http:" && url.protocol !== "https:")
    return denied("url.scheme", "only http and https URLs are fetched", "use an https:// URL");
  if (url.username !== "" || url.password !== "")
    return denied("url.credentials", "the URL holds a user name or password", "remove it: no credential is sent");
  return url;
}

function admits({ scheme, host, path }: UrlPrefix, url: URL): boolean {
  if (url.protocol !== `${scheme}:` || (host !== undefined && host !== url.host)) return false;
  return path === "/" || (hasPrefix(url.pathname, path) && !mayClimb(url.pathname));
}

/**
 * A name could be made to resolve to anything, so it must be public unless `private-host` says otherwise. An address
 * that a prefix spells out, or `localhost`, is the author's own choice.
 */
export function addressesFor({ prefixes, privateHosts }: WebScope, url: URL): Addresses {
  const spelt = prefixes.some((prefix) => prefix.host !== undefined && admits(prefix, url));
  if (spelt && classOfHost(url.hostname) !== undefined) return "allow-loopback";
  return privateHosts.includes(url.hostname) ? "private" : "public";
}

export function checkWebRule(rule: WebRule, args: JsonObject): Refusal | undefined {
  const url = urlOf(args);
  if (isRefusal(url)) return url;
  if (!rule.prefixes.some((prefix) => admits(prefix, url)))
    return denied("url.not-allowed", "the URL is under no url-prefix of this grant", webRuleWords(rule));
  const found = classOfHost(url.hostname);
  return found && checkClass(found, addressesFor(rule, url));
}

export function prefixWords({ prefixes }: WebScope): string {
  const words = prefixes.map((one) => (one.host === undefined ? `any public ${one.scheme} host` : prefixText(one)));
  return listed(words, "or");
}

export function webRuleWords(rule: WebRule): string {
  return `url must lie under ${prefixWords(rule)}`;
}

const page = (origin: string, path: string): Reach => ({
  kind: "host",
  origin,
  method: "GET",
  path,
  values: [],
  web: true,
});

export const webKind: Kind<WebEffect, WebRequest> = {
  plan(effect, args) {
    const url = urlOf(args);
    if (isRefusal(url)) return url;
    const { origin, pathname: path, search } = url;
    const offset = Number(own(args, "offset") ?? 0);
    return { kind: "web", origin, path, search, addresses: addressesFor(effect, url), offset };
  },
  reaches: ({ prefixes }) => prefixes.map(({ scheme, host = "*", path }) => page(`${scheme}://${host}`, path)),
  touches: ({ origin, path }) => [page(origin, path)],
  target: ({ origin, path }) => `GET ${origin}${path}`,
  show: ({ origin, path, search, addresses }) => ({ method: "GET", url: origin + path + search, addresses }),
  words({ prefixes, privateHosts }) {
    const pages = `GET pages under ${prefixWords({ prefixes, privateHosts })}`;
    return privateHosts.length === 0 ? pages : `${pages}; ${listed(privateHosts, "and")} may be private`;
  },
};
