import { isUtf8 } from "node:buffer";
import { failed, isRefusal, type Refusal } from "../../../base/failure.ts";
import { type Permit, spend } from "../../../decide/decide.ts";
import type { Means } from "../../../gate/capability/index.ts";
import type { Outcome } from "../../../model/outcome.ts";
import type { Received } from "../../../system/client.ts";
import { REDIRECTS, USER_AGENT } from "../../http/effect/index.ts";
import { mediaType, textOf } from "../../http/effect/reply.ts";
import type { WebRequest } from "../types.ts";
import { fence, visible } from "./fence.ts";
import { MAX_HTML, readable } from "./readable.ts";

/** All that is ever sent: no credential, cookie or referrer. */
const HEADERS = {
  "user-agent": USER_AGENT,
  accept: "text/html, text/*;q=0.9, application/json;q=0.9, */*;q=0.5",
  "accept-encoding": "gzip, deflate, br",
};

function redirectOf({ status, headers }: Received, from: URL): Outcome {
  // A header arrives as one character a byte, and some sites put UTF-8 in it unencoded.
  const location = headers.location?.replace(
    /[\x80-\xff]/g,
    (byte) => `%${byte.charCodeAt(0).toString(16).toUpperCase()}`,
  );
  if (location === undefined || !URL.canParse(location, from.href))
    return failed("http.bad-redirect", `the site answered ${status} with no usable Location`, "try another URL");
  const next = new URL(location, from);
  next.hash = "";
  return { ok: true, redirect: { url: next.href, sameOrigin: next.origin === from.origin } };
}

/** The media type, which stands outside the fence, and so is passed on only if it looks like one. */
function typeOf(received: Received): string {
  const type = mediaType(received);
  if (/^[a-z]{1,12}\/[a-z0-9.+-]{1,40}$/.test(type)) return type;
  const start = received.bytes.toString("latin1", 0, 256);
  return /^\s*<(!doctype )?html\b/i.test(start) ? "text/html" : "application/octet-stream";
}

// Many pages name their charset only in a `meta` element. Where old ones name none, browsers take windows-1252.
function withOwnCharset(received: Received): Received {
  if (/charset/i.test(received.headers["content-type"] ?? "")) return received;
  const [, named] = /<meta\s[^>]*charset=["']?([\w-]+)/i.exec(received.bytes.toString("latin1", 0, 1024)) ?? [];
  const charset = named ?? (isUtf8(received.bytes) ? undefined : "windows-1252");
  if (charset === undefined || /^utf-?16/i.test(charset)) return received;
  return { ...received, headers: { ...received.headers, "content-type": `text/html; charset=${charset}` } };
}

// The site's own words stay out of a failure, where nothing would fence them.
function badStatus({ status }: Received): Refusal {
  const hint = status === 401 || status === 403 ? "a web tool sends no credential" : "check the URL";
  return failed("http.status", `the site answered ${status}`, hint, { status });
}

export async function fetchPage(permit: Permit<WebRequest>, means: Means): Promise<Outcome> {
  const { origin, path, search, addresses, offset } = spend(permit);
  const { timeoutMs, bodyBytes, resultBytes } = permit.limits;
  const { signal, redactor } = means;
  const deadline = Date.now() + timeoutMs;
  const url = new URL(origin + path + search);
  const received = await means.client.send(
    { origin, path: path + search, method: "GET", headers: HEADERS, addresses, timeoutMs, signal },
    bodyBytes,
  );
  if (isRefusal(received)) return received;
  if (REDIRECTS.includes(received.status)) return redirectOf(received, url);
  if (received.status >= 300) return badStatus(received);

  const { bytes } = received;
  const type = typeOf(received);
  const isHtml = type === "text/html" || type === "application/xhtml+xml";
  const coverage = { bytes: bytes.length, untrusted: true, content_type: type };
  const source = textOf(isHtml ? withOwnCharset(received) : received);
  if (source === undefined) return { ok: true, body: { form: "bytes", mimeType: type, bytes }, coverage };
  const text = isHtml ? await readable({ html: source, url: url.href, deadline }, means) : source;
  if (isRefusal(text)) return text;
  // The gate's own cut would take the closing marker, so the page is cut here: after redaction, as there.
  const fenced = fence(redactor.text(url.href), redactor.text(visible(text)), offset, resultBytes);
  if (isRefusal(fenced)) return fenced;
  const unread = isHtml && source.length > MAX_HTML && { truncated: true, unread_html: source.length - MAX_HTML };
  const more = fenced.next !== undefined && {
    truncated: true,
    next: { hint: "there is more: call again with this offset", offset: fenced.next },
  };
  return { ok: true, body: { form: "json", value: fenced.text }, coverage: { ...coverage, ...unread, ...more } };
}
