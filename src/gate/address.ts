import { blocked, isRefusal, type Refusal } from "../base/failure.ts";
import { mayClimb } from "../base/paths.ts";
import { place } from "../base/problem.ts";
import { NOT_IN_HEADER, quoted } from "../base/text.ts";
import { encodeQuery, parseBase } from "../base/url.ts";
import type { HostReach } from "../model/reach.ts";
import type { Value } from "../model/value.ts";
import { parseProxy } from "../system/client/proxy.ts";
import { proxyInEnvironment } from "../system/client/proxy-variables.ts";
import type { ClientRequest } from "../system/client.ts";
import { VERSION } from "../system/package.ts";
import type { Capability } from "./capability.ts";

const USER_AGENT = `remit/${VERSION}`;

/** What an effect may choose of a request. Its address and its credential are the permit's. */
export type Message = {
  /** Chooses among the permit's methods, where it has several. */
  readonly method?: string;
  /** The path and query that the server has named, where the permit lets it. */
  readonly namedPath?: string;
  readonly headers: Readonly<Record<string, string>>;
  readonly body?: { readonly type?: string; readonly bytes: ClientRequest["body"] };
  readonly encoded?: boolean;
  readonly timeoutMs?: number;
  readonly signal?: AbortSignal;
  /** It was sent once already, and turned away for its token. */
  readonly isRepeat?: boolean;
};

/** `basePath` is the part of the path that a `base-url` value gave. */
export type Sending = ClientRequest & { readonly basePath?: string };

async function fillBase(value: Value, capability: Capability): Promise<{ origin: string; path?: string } | Refusal> {
  const text = await capability.fill([value]);
  const parsed = isRefusal(text) ? text : parseBase(text);
  return typeof parsed === "string"
    ? blocked("http.bad-base-url", `the value of base-url ${parsed}`, "correct the value at its source")
    : parsed;
}

async function fillPath(path: string, secretPath: Value, capability: Capability): Promise<string | Refusal> {
  const text = await capability.fill([secretPath]);
  if (isRefusal(text)) return text;
  if (/[^!-~]|[?#\\]/.test(text) || mayClimb(text))
    return blocked(
      "http.bad-base-url",
      "the value of secret-path is not a plain path",
      "correct the value at its source",
    );
  // A server can echo the token without the words around it.
  const pieces = text.split("/").filter(({ length }) => length >= 16);
  capability.redactor.addFrom(`path ${place(secretPath.at)}`, pieces);
  return path + text;
}

function badHeader(name: string): Refusal {
  const message = `the value for the header ${quoted(name)} holds a character that a header cannot`;
  return blocked("http.bad-header", message, "remove line breaks and non-Latin text from it");
}

/** The permit's query, and after it the values that its credential adds. */
async function fillQuery({ search, auth }: HostReach, capability: Capability): Promise<string | Refusal> {
  const pairs: [string, string][] = [];
  for (const [name, value] of auth.query) {
    const text = await capability.fill([value]);
    if (isRefusal(text)) return text;
    pairs.push([name, text]);
  }
  return [search, encodeQuery(pairs)].filter(Boolean).join("&");
}

async function fillProxy(value: Value, origin: string, capability: Capability): Promise<string | undefined | Refusal> {
  const text = value.proxyVariables ? proxyInEnvironment(origin) : await capability.fill([value]);
  if (text === undefined) return undefined;
  const proxy = isRefusal(text) ? text : parseProxy(text);
  if (isRefusal(proxy)) return proxy;
  // An error page can echo the proxy's password by itself.
  capability.redactor.addFrom(`proxy ${place(value.at)}`, proxy.secrets);
  return text;
}

/** The request to a permit's host, with the values that it refers to read. */
export async function addressed(host: HostReach, message: Message, capability: Capability): Promise<Sending | Refusal> {
  if (message.namedPath !== undefined) {
    if (!host.namesPath) throw new Error("bug: the permit lets the server name no path");
    const [path = "", search] = message.namedPath.split(/\?(.*)/s);
    return addressed(
      { ...host, path, search, secretPath: undefined },
      { ...message, namedPath: undefined },
      capability,
    );
  }
  const base = host.base === undefined ? { origin: host.origin } : await fillBase(host.base.value, capability);
  if (isRefusal(base)) return base;
  const own = host.secretPath === undefined ? host.path : await fillPath(host.path, host.secretPath, capability);
  if (isRefusal(own)) return own;
  const headers: Record<string, string> = { "user-agent": USER_AGENT, ...message.headers };
  for (const [name, template] of host.auth.headers) {
    const text = await capability.fill(template);
    if (isRefusal(text)) return text;
    if (NOT_IN_HEADER.test(text)) return badHeader(name);
    headers[name.toLowerCase()] = text;
  }
  const search = host.auth.query.length === 0 ? host.search : await fillQuery(host, capability);
  if (isRefusal(search)) return search;
  const proxy = host.proxy && (await fillProxy(host.proxy, base.origin, capability));
  if (isRefusal(proxy)) return proxy;
  const { body, timeoutMs, signal, encoded } = message;
  if (body?.type !== undefined) headers["content-type"] = body.type;
  const { origin, path: basePath } = base;
  const path = (host.base?.rooted ? "" : (basePath ?? "")) + own + (search ? `?${search}` : "");
  const way = host.web === undefined ? { proxy } : { addresses: host.web };
  return {
    origin,
    basePath,
    path,
    method: host.method,
    headers,
    body: body?.bytes,
    timeoutMs,
    signal,
    encoded,
    ...way,
  };
}
