import { isUtf8 } from "node:buffer";
import type { IncomingHttpHeaders, IncomingMessage } from "node:http";
import type { Readable, Transform } from "node:stream";
import { failed, type Refusal, withSent } from "../../base/failure.ts";
import type { JsonObject } from "../../base/json.ts";
import { showSize } from "../../base/limits.ts";
import { quoted } from "../../base/text.ts";
import { joined } from "../chunks.ts";
import type { Eventually } from "../eventually.ts";

function somethingFrom(reply: IncomingMessage): Promise<void> {
  return new Promise((resolve) => {
    const done = (): void => {
      reply.off("readable", done).off("end", done).off("close", done);
      resolve();
    };
    reply.on("readable", done).on("end", done).on("close", done);
  });
}

const unreadable = (coding: string, hint: string): Refusal =>
  failed("http.encoding", `the upstream's reply is encoded as ${quoted(coding.slice(0, 16))}`, hint);

export function decompressed(reply: IncomingMessage): Eventually<Readable | Refusal> {
  // Node undoes chunks and no other transfer coding, which would then hide a secret from the mask.
  const transfer = reply.headers["transfer-encoding"]?.trim().toLowerCase() ?? "chunked";
  if (transfer !== "chunked" && transfer !== "identity")
    return unreadable(transfer, "remit reads no transfer coding but chunked");
  const coding = reply.headers["content-encoding"]?.trim().toLowerCase() ?? "identity";
  return coding === "identity" || coding === "" ? reply : throughDecoder(reply, coding);
}

async function throughDecoder(reply: IncomingMessage, coding: string): Promise<Readable | Refusal> {
  const zlib = await import("node:zlib");
  // The first bytes tell an empty body from a broken one, and bare deflate from the wrapped kind.
  if (!reply.destroyed && !reply.complete) await somethingFrom(reply);
  const first: Buffer | null = reply.destroyed ? null : reply.read();
  if (first === null) return reply;
  reply.unshift(first);
  let decoder: Transform;
  if (coding === "gzip" || coding === "x-gzip") decoder = zlib.createGunzip();
  else if (coding === "deflate")
    decoder = ((first[0] ?? 0) & 0x0f) === 8 ? zlib.createInflate() : zlib.createInflateRaw();
  else if (coding === "br") decoder = zlib.createBrotliDecompress();
  else return unreadable(coding, "remit reads gzip, deflate and br");
  reply.on("error", (error) => decoder.destroy(error));
  return reply.pipe(decoder.on("error", () => reply.destroy()));
}

type Head = { readonly status: number; readonly statusText: string; readonly headers: IncomingHttpHeaders };

/** A reply whose body is still arriving, decompressed. If the body breaks off, `failure` says why. */
export type Opened = Head & { readonly body: Readable; failure(error: unknown): Refusal; close(): void };

export type Received = Head & { readonly bytes: Buffer };

/** Collects at most `maxBytes` of a reply's decompressed body. */
export function readAll(opened: Opened, maxBytes: number): Promise<Received | Refusal> {
  const { status, statusText, headers, body } = opened;
  const chunks: Buffer[] = [];
  let size = 0;
  return new Promise((resolve) => {
    if (body.destroyed) return resolve(opened.failure(body.errored));
    body.on("error", (error) => resolve(opened.failure(error)));
    body.on("end", () => resolve({ status, statusText, headers, bytes: joined(chunks) }));
    body.on("data", (chunk: Buffer) => {
      size += chunk.length;
      if (size <= maxBytes) return void chunks.push(chunk);
      const message = `the upstream's reply is larger than ${showSize(maxBytes)}`;
      resolve(withSent(failed("http.too-large", message, "ask for less, or raise body-bytes in `limits`"), "yes"));
      opened.close();
    });
  });
}

export const REDIRECTS: readonly number[] = [301, 302, 303, 307, 308];

/** Where a reply's `Location` points, without its fragment. */
export function locationOf({ headers }: Received, from: string): URL | undefined {
  // A header arrives as one character a byte, and some servers put UTF-8 in it unencoded.
  const location = headers.location?.replace(
    /[\x80-\xff]/g,
    (byte) => `%${byte.charCodeAt(0).toString(16).toUpperCase()}`,
  );
  return location !== undefined && URL.canParse(location, from)
    ? Object.assign(new URL(location, from), { hash: "" })
    : undefined;
}

const TEXT = /^text\/|[/+](json|xml|yaml|x-yaml|javascript|x-ndjson|x-www-form-urlencoded)$/;

const BINARY = /^(image|audio|video|font)\/|^application\/(pdf|zip|gzip|octet-stream)$/;

export function mediaType({ headers }: Received): string {
  const type = headers["content-type"] ?? "";
  return (type.includes(";") ? type.slice(0, type.indexOf(";")) : type).trim().toLowerCase();
}

function charsetOf({ bytes, headers }: Received): string {
  if (bytes[0] === 0xff && bytes[1] === 0xfe) return "utf-16le";
  if (bytes[0] === 0xfe && bytes[1] === 0xff) return "utf-16be";
  return /charset\s*=\s*"?([\w.:-]+)/i.exec(headers["content-type"] ?? "")?.[1]?.toLowerCase() ?? "utf-8";
}

/** For coverage: says so if `text`, which `replyText` gave, has U+FFFD in place of bytes that its charset lacks. */
export function lossIn(received: Received, text: string | undefined): JsonObject | undefined {
  if (!text?.includes("\ufffd")) return undefined;
  const charset = charsetOf(received);
  try {
    new TextDecoder(charset, { fatal: true }).decode(received.bytes);
    return undefined;
  } catch (error) {
    // A charset that is not known was read as UTF-8, and only if it was valid as that.
    if (error instanceof RangeError) return undefined;
    let count = 0;
    for (let at = text.indexOf("\ufffd"); at >= 0; at = text.indexOf("\ufffd", at + 1)) count++;
    return charset === "utf-8" ? { not_utf8: count } : { not_in_charset: count };
  }
}

/** The body as text, in the charset that the reply names; `undefined` if it is not text. */
export function replyText(received: Received): string | undefined {
  const { bytes } = received;
  const type = mediaType(received);
  if (!TEXT.test(type) && (BINARY.test(type) || !isUtf8(bytes) || bytes.includes(0))) return undefined;
  const charset = charsetOf(received);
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
