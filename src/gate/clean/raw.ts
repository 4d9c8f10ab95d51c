import type { Result } from "../../model/outcome.ts";
import type { RawReply } from "../../model/raw.ts";
import type { Redactor } from "../../secrets/redactor.ts";
import { mediaType, replyText } from "../../system/client/reply.ts";
import type { AllowedCall } from "../call.ts";

/** Not a cookie or a challenge, which belong to remit's own login. */
const USEFUL = new RegExp(
  `^(${[
    "content-(type|disposition|language)|cache-control|etag|last-modified|expires|vary|age|date|location|link",
    "retry-after(-ms)?|x-should-retry|([a-z-]+-)?(ratelimit|rate-limit)(-[a-z\\d_-]+)?|([a-z-]+-)?request-id",
    "x-(total|page|per-page|next-page|prev-page|total-count|total-pages|has-?more)|x-pypi-last-serial|x-models-etag|(x-codex|anthropic|openai)-[a-z\\d_-]+",
  ].join("|")})$`,
);

/** The headers of an upstream's reply that the proxy passes on, masked. */
export function usefulHeaders(
  headers: Readonly<Record<string, string | string[] | undefined>>,
  redactor: Redactor,
  also: readonly string[] = [],
): Record<string, string> {
  const kept = Object.entries(headers).filter(([name]) => USEFUL.test(name) || also.includes(name));
  return Object.fromEntries(kept.map(([name, text]) => [name, redactor.text(String(text))]));
}

/** The upstream's own bytes, unless they hold a secret. */
function masked(raw: RawReply, redactor: Redactor): Pick<RawReply, "bytes"> & { type?: string } {
  const received = {
    ...raw,
    statusText: "",
    bytes: Buffer.from(raw.bytes.buffer, raw.bytes.byteOffset, raw.bytes.length),
  };
  const text = replyText(received);
  if (text !== undefined && redactor.finds(text))
    return { bytes: Buffer.from(redactor.text(text)), type: `${mediaType(received) || "text/plain"}; charset=utf-8` };
  const mask = redactor.stream();
  const bytes = Buffer.concat([mask.push(received.bytes), mask.end()]);
  // No mask knows a secret in wide characters inside binary data, so such a body is left out.
  return {
    bytes: text === undefined && redactor.findsInBytes(bytes) ? Buffer.alloc(0) : bytes,
  };
}

/** `result` with the reply that the proxy gives for it. What a grant shapes is sent shaped. */
export function withRawReply({ tool, runtime }: AllowedCall, result: Result, raw: RawReply): Result {
  const { redactor } = runtime.services;
  const { select, returns, feedEntries } = tool.shaping;
  const isShaped = result.ok && raw.bytes.length > 0 && (select ?? returns ?? feedEntries) !== undefined;
  const { bytes, type } = isShaped
    ? { bytes: Buffer.from(result.text), type: "application/json" }
    : masked(raw, redactor);
  const headers = usefulHeaders({ ...raw.headers, ...(type && { "content-type": type }) }, redactor);
  return { ...result, raw: { status: raw.status, headers, bytes } };
}
