import type { Socket } from "node:net";
import type { Writable } from "node:stream";
import { cancelled, isRefusal, type Refusal, withSent } from "../base/failure.ts";
import { jsonReply, type Outcome } from "../model/outcome.ts";
import type { Redactor } from "../secrets/redactor.ts";
import type { Opened } from "../system/client/reply.ts";
import { countStreamed } from "../system/heap.ts";
import type { Message } from "./address.ts";
import type { ProxyExchange } from "./call.ts";
import type { Capability } from "./capability.ts";
import { usefulHeaders } from "./clean/raw.ts";

const RECHECK_MS = 500;
/** These hold only for a reply that is passed on as it came. */
const UNTOUCHED = ["content-length", "content-encoding", "content-range", "accept-ranges"];

/** What an effect may choose when a request at the proxy is sent on. */
export type Streaming = {
  /** Whether this header of the client's passes. */
  passes(name: string): boolean;
  readonly headers?: Readonly<Record<string, string>>;
  /** Sends no body, these bytes alone, or other bytes in place of those that were read for the decision. */
  readonly body?: "none" | Uint8Array | ((start: Uint8Array) => Uint8Array);
  /** Turns a status into a failure, in place of passing the reply on. */
  checkStatus?(status: number): Refusal | undefined;
};

/** The client's side of a stream, and the means to learn that a rule across calls must end it. */
export type Passage = {
  readonly exchange: ProxyExchange;
  watch(cut: (why: Refusal) => void, isSending: () => boolean): () => void;
};

function headersOf({ headers }: ProxyExchange, how: Streaming, masked: boolean): Record<string, string> {
  // A reply in ranges could bring a secret in pieces that no mask would know.
  const passed = Object.entries(headers).flatMap(([name, text]) =>
    text !== undefined && how.passes(name) && !(masked && /^(if-)?range$/.test(name)) ? [[name, text] as const] : [],
  );
  const accepted = headers["accept-encoding"] ?? "identity";
  const coding = !masked ? accepted : /\bgzip\b/.test(accepted) ? "gzip" : "identity";
  return { ...Object.fromEntries(passed), "accept-encoding": coding, ...how.headers };
}

function bodyOf({ start, rest, length }: ProxyExchange, how: Streaming): Message["body"] {
  if (how.body === "none") return undefined;
  if (how.body instanceof Uint8Array) return { bytes: how.body };
  const bytes = how.body?.(start) ?? start;
  if (rest === undefined) return bytes.length === 0 && length === undefined ? undefined : { bytes };
  return { bytes: { start: bytes, rest, length: length && length - start.length + bytes.length } };
}

/** Gives how many bytes went to the client. A reply that breaks off is cut, so that it cannot pass for a whole one. */
function deliver(opened: Opened, client: Writable, redactor: Redactor | undefined): Promise<number | Refusal> {
  const [{ body }, mask] = [opened, redactor?.stream()];
  let bytes = 0;
  return new Promise((resolve) => {
    const fail = (error: unknown): void => {
      resolve(withSent(opened.failure(error), "yes"));
      client.destroy();
    };
    if (body.destroyed) return fail(body.errored);
    client.on("drain", () => body.resume());
    body.on("error", fail).on("data", (chunk: Buffer) => {
      const shown = mask?.push(chunk) ?? chunk;
      bytes += chunk.length;
      countStreamed(chunk);
      if (shown.length > 0 && !client.write(shown)) body.pause();
    });
    body.on("end", () => {
      client.end(mask?.end());
      resolve(bytes);
    });
  });
}

/**
 * A stream has no end of its own. So it is cut when its key ends; and, while the agent `isSending`, also by a reload or a
 * new label, as it could put in what it reads meanwhile. This holds until the function that it gives is called.
 */
function watchStream(
  capability: Capability,
  { watch }: Passage,
  cut: (why: Refusal) => void,
  isSending: () => boolean,
): () => void {
  const unwatch = watch(cut, isSending);
  const timer = setInterval(async () => {
    const stale = await capability.recheck();
    if (stale !== undefined && (isSending() || stale.error.code === "key.invalid")) cut(stale);
  }, RECHECK_MS);
  return () => {
    unwatch();
    clearInterval(timer);
  };
}

/** Where a credential is added, the reply is `masked`, and so must be decompressed on the way. */
export async function streamThrough(
  capability: Capability,
  passage: Passage,
  how: Streaming,
  masked: boolean,
): Promise<Outcome> {
  const [{ redactor }, { exchange }] = [capability, passage];
  const { timeoutMs, signal: own } = exchange.bound ?? {};
  const cut = new AbortController();
  const signal = AbortSignal.any([cut.signal, own, capability.signal].filter((one) => one !== undefined));
  const isSending = (): boolean => exchange.rest?.readableEnded === false;
  const unwatch = watchStream(capability, passage, (refusal) => cut.abort(refusal), isSending);
  const message = {
    headers: headersOf(exchange, how, masked),
    body: bodyOf(exchange, how),
    signal,
    timeoutMs,
    encoded: !masked,
  };
  const sending = capability.send(message, async (opened) => {
    const { status } = opened;
    const refusal = how.checkStatus?.(status);
    if (refusal !== undefined) {
      opened.close();
      return withSent(refusal, "yes");
    }
    const framing = masked ? (opened.headers["content-encoding"] ? [] : ["content-length"]) : UNTOUCHED;
    const client = exchange.respond(status, usefulHeaders(opened.headers, redactor, framing));
    const bytes = await deliver(opened, client, masked ? redactor : undefined);
    capability.note(`status ${status}`);
    return isRefusal(bytes) ? bytes : jsonReply({ status, bytes });
  });
  const outcome = await sending.finally(unwatch);
  return cut.signal.aborted && !outcome.ok ? withSent(cut.signal.reason, outcome.error.sent ?? "unknown") : outcome;
}

export async function tunnelThrough(
  capability: Capability,
  passage: Passage,
  dial: (signal: AbortSignal) => Promise<Socket | Refusal>,
): Promise<Outcome> {
  const socket = capability.signal === undefined ? cancelled() : await dial(capability.signal);
  if (isRefusal(socket)) return socket;
  let stale = await capability.recheck();
  if (stale === undefined) {
    capability.markSent("yes");
    const cut = (refusal: Refusal): void => {
      stale ??= refusal;
      socket.destroy();
    };
    const unwatch = watchStream(capability, passage, cut, () => true);
    await Promise.resolve(socket.destroyed || passage.exchange.join(socket)).finally(unwatch);
  }
  socket.destroy();
  const bytes = { sent: socket.bytesWritten, received: socket.bytesRead };
  capability.note(`${bytes.sent} bytes sent, ${bytes.received} received`);
  return stale ?? jsonReply(bytes);
}
