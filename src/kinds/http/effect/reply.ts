import { isUtf8 } from "node:buffer";
import { failed, type Refusal } from "../../../base/failure.ts";
import { deeperThan, type Json, type JsonObject, parseJson } from "../../../base/json.ts";
import type { Body, Reply } from "../../../model/outcome.ts";
import type { Received } from "../../../system/client.ts";
import type { HttpRequest } from "../types.ts";

const TEXT = /^text\/|[/+](json|xml|yaml|x-yaml|javascript|x-ndjson|x-www-form-urlencoded)$/;
const BINARY = /^(image|audio|video|font)\/|^application\/(pdf|zip|gzip|octet-stream)$/;
/** Deeper JSON is passed on as text, as walking it could exhaust the stack. */
const MAX_LEVELS = 256;

export function mediaType({ headers }: Received): string {
  return (headers["content-type"] ?? "").split(";", 1)[0]?.trim().toLowerCase() ?? "";
}

/** The body as text, in the charset that the reply names; `undefined` if it is not text. */
export function textOf(received: Received): string | undefined {
  const { bytes, headers } = received;
  const type = mediaType(received);
  if (!TEXT.test(type) && (BINARY.test(type) || !isUtf8(bytes) || bytes.includes(0))) return undefined;
  const marked =
    bytes[0] === 0xff && bytes[1] === 0xfe
      ? "utf-16le"
      : bytes[0] === 0xfe && bytes[1] === 0xff
        ? "utf-16be"
        : undefined;
  const charset =
    marked ?? /charset\s*=\s*"?([\w.:-]+)/i.exec(headers["content-type"] ?? "")?.[1]?.toLowerCase() ?? "utf-8";
  if (charset === "utf-8")
    return bytes.toString("utf8", bytes[0] === 0xef && bytes[1] === 0xbb && bytes[2] === 0xbf ? 3 : 0);
  try {
    // In one step, some versions of Node read windows-1252 as Latin-1, and lose its quotes and its euro sign.
    const decoder = new TextDecoder(charset);
    return decoder.decode(bytes, { stream: true }) + decoder.decode();
  } catch {
    return isUtf8(bytes) ? bytes.toString() : undefined;
  }
}

function decoded(text: string): Json {
  const value = parseJson(text);
  return value === undefined || deeperThan(value, MAX_LEVELS) ? text : value;
}

// Only what differs from this request is given: the agent cannot follow a URL, and one may hold a credential.
function nextPage(link: string | string[] | undefined, { search, query }: HttpRequest): JsonObject | undefined {
  const links = String(link ?? "")
    .split("<")
    .map((part) => part.split(">"));
  const target = links.find(([, parameters = ""]) =>
    /;\s*rel=("([^"]* )?next( [^"]*)?"|next\b)/i.test(parameters),
  )?.[0];
  if (target === undefined) return undefined;
  const sent = new URLSearchParams(search);
  const changed = [...new URLSearchParams(target.split("#")[0]?.split("?")[1])].filter(
    ([name, value]) => !sent.getAll(name).includes(value) && !query.some(([own]) => own === name),
  );
  return { hint: "there is more: call again with these query values", query: Object.fromEntries(changed) };
}

export function readReply(received: Received, request: HttpRequest): Reply | Refusal {
  const { status, statusText, bytes, headers } = received;
  const line = `${status} ${statusText}`.trim();
  const text = bytes.length === 0 ? "" : textOf(received);
  if (status >= 400) {
    const hint =
      status === 401 || status === 403
        ? "check the credential and what it may do"
        : "details.body has the upstream's own words";
    const details = {
      status,
      body: text === undefined ? `${bytes.length} bytes that are not text` : decoded(text),
      retry_after: headers["retry-after"],
    };
    return failed("http.status", `the upstream answered ${line}`, hint, details);
  }
  let body: Body;
  if (text === undefined) body = { form: "bytes", mimeType: mediaType(received) || "application/octet-stream", bytes };
  else if (!/\S/.test(text)) body = { form: "json", value: line, empty: true };
  else body = { form: "json", value: request.raw ? text : decoded(text) };
  return { ok: true, body, coverage: { bytes: bytes.length, next: headers.link && nextPage(headers.link, request) } };
}
