import { blocked, failed, isRefusal, type Refusal } from "../../../base/failure.ts";
import { quoted } from "../../../base/text.ts";
import { encodeQuery, parseBase } from "../../../base/url.ts";
import { type Permit, spend } from "../../../decide/decide.ts";
import type { Means } from "../../../gate/capability/index.ts";
import type { Outcome } from "../../../model/outcome.ts";
import { parseProxy } from "../../../system/client/proxy.ts";
import { VERSION } from "../../../system/package.ts";
import type { Auth, Base, HttpRequest } from "../types.ts";
import { encodeBody } from "./body.ts";
import { readReply } from "./reply.ts";

export const USER_AGENT = `remit/${VERSION}`;
export const REDIRECTS: readonly number[] = [301, 302, 303, 307, 308];

async function fillBase(
  base: Base,
  means: Means,
): Promise<{ readonly origin: string; readonly path: string } | Refusal> {
  if (!("value" in base)) return base;
  const text = await means.fill([base.value]);
  const parsed = isRefusal(text) ? text : parseBase(text);
  return typeof parsed === "string"
    ? blocked("http.bad-base-url", `the value of base-url ${parsed}`, "correct the value at its source")
    : parsed;
}

/** Reads the values that `auth`, headers and pins refer to. Header names come back in lower case. */
export async function fillAuth(
  auth: Auth,
  means: Pick<Means, "fill">,
): Promise<{ headers: Record<string, string>; search: string } | Refusal> {
  const headers: Record<string, string> = {};
  for (const [name, template] of auth.headers) {
    const text = await means.fill(template);
    if (isRefusal(text)) return text;
    if (/[^\t\x20-\x7e\x80-\xff]/.test(text)) {
      return blocked(
        "http.bad-header",
        `the value for the header ${quoted(name)} holds a character that a header cannot`,
        "remove line breaks and non-Latin text from it",
      );
    }
    headers[name.toLowerCase()] = text;
  }
  const pairs: [string, string][] = [];
  for (const [name, value] of auth.query) {
    const text = await means.fill([value]);
    if (isRefusal(text)) return text;
    pairs.push([name, text]);
  }
  return { headers, search: encodeQuery(pairs) };
}

export async function sendHttp(permit: Permit<HttpRequest>, means: Means): Promise<Outcome> {
  const request = spend(permit);
  const { method } = request;
  const body = request.body && (await encodeBody(request.body, means.guard, permit.limits.bodyBytes));
  if (isRefusal(body)) return body;
  const base = await fillBase(request.base, means);
  if (isRefusal(base)) return base;
  const auth = await fillAuth(request, means);
  if (isRefusal(auth)) return auth;
  const proxy = request.proxy && (await means.fill([request.proxy]));
  if (isRefusal(proxy)) return proxy;
  const through = proxy === undefined ? undefined : parseProxy(proxy);
  if (isRefusal(through)) return through;
  // An error page can echo the proxy's password by itself.
  for (const secret of through?.secrets ?? []) means.redactor.add(secret);

  const search =
    request.search !== "" && auth.search !== "" ? `${request.search}&${auth.search}` : request.search + auth.search;
  const path = (request.rooted ? "" : base.path) + request.path + (search === "" ? "" : `?${search}`);
  const headers = {
    "user-agent": USER_AGENT,
    "accept-encoding": "gzip, deflate, br",
    ...auth.headers,
    ...(body && { "content-type": body.type }),
  };
  const { timeoutMs, bodyBytes } = permit.limits;
  const received = await means.client.send(
    {
      origin: base.origin,
      path,
      method,
      headers,
      body: body?.bytes,
      timeoutMs,
      signal: means.signal,
      proxy,
    },
    bodyBytes,
  );
  if (isRefusal(received)) return received;
  if (!REDIRECTS.includes(received.status)) return readReply(received, request);

  const { location } = received.headers;
  if (location === undefined || !URL.canParse(location, base.origin + path)) {
    return failed(
      "http.bad-redirect",
      `the upstream answered ${received.status} with no usable Location`,
      "check base-url and the grant's path",
    );
  }
  const next = new URL(location, base.origin + path);
  next.hash = "";
  const belowBase = next.pathname.startsWith(`${base.path}/`) ? next.pathname.slice(base.path.length) : undefined;
  return { ok: true, redirect: { url: next.href, sameOrigin: next.origin === base.origin, belowBase } };
}
