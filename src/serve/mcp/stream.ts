import { MESSAGE_BYTES } from "../../base/limits.ts";
import type { Outgoing } from "../../system/listener.ts";
import type { Frame } from "./exchange.ts";

const KEEP_ALIVE_MS = 20_000;

export function openStream(response: Outgoing): void {
  const headers = { "content-type": "text/event-stream", "cache-control": "no-store", "x-accel-buffering": "no" };
  response.writeHead(200, headers).flushHeaders();
  // Proxies end a stream that stays silent.
  const pulse = setInterval(() => {
    if (response.writableLength === 0 && !response.writableEnded) response.write(":\n\n");
  }, KEEP_ALIVE_MS).unref();
  response.on("close", () => clearInterval(pulse));
}

/** A response becomes a stream of events only when something must be sent ahead of its reply. */
export function sendEvent(response: Outgoing, text: string, droppable?: boolean): void {
  if (response.writableEnded || response.destroyed) return;
  if (!response.headersSent) openStream(response);
  if (!droppable || response.writableLength <= MESSAGE_BYTES) response.write(`event: message\ndata: ${text}\n\n`);
}

export function sendReply(response: Outgoing, reply: Frame | undefined): void {
  if (response.headersSent) {
    if (reply !== undefined) sendEvent(response, reply.text);
    response.end();
  } else if (reply === undefined) response.writeHead(202, { "content-length": 0 }).end();
  else {
    const headers = { "content-type": "application/json", "content-length": Buffer.byteLength(reply.text) };
    response.writeHead(reply.status, headers).end(reply.text);
  }
}
