import { setMaxListeners } from "node:events";
import type { Readable, Writable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { parseJson } from "../../base/json.ts";
import { MESSAGE_BYTES, showSize } from "../../base/limits.ts";
import type { Gate } from "../../gate/types.ts";
import { idAtEdge, isId, RPC } from "../../kinds/mcp/protocol.ts";
import { LOCAL, type Principal } from "../../model/caller.ts";
import { isTooHeavyMessage } from "../../system/json-weight.ts";
import { Lines } from "../../system/lines.ts";
import { firstOf, watchChanges } from "./changes.ts";
import { type Frame, frame, notification, rpcError, type Send } from "./exchange.ts";
import type { Fit } from "./fit/index.ts";
import { McpSession, NOT_JSON } from "./session.ts";

/** How long calls in flight may go on after stdin has closed, so that piped requests get their replies. */
const GRACE_MS = 800;
const FINAL_REPLY_MS = 200;

function tooLong(head: string, tail: string, why = `is larger than ${showSize(MESSAGE_BYTES)}`): Frame {
  const id = parseJson(idAtEdge(head, tail) ?? "");
  return frame(isId(id) ? id : null, rpcError(RPC.request, `the message ${why}`));
}

/** The two ends of a client that speaks MCP in lines. Inside a run, both are one socket. */
export type Stdio = { readonly stdin: Readable; readonly stdout: Writable };

/** Writes lines to stdout, those of one turn of the event loop together. While the client does not read, nor do we. */
function lineWriter({ stdin, stdout }: Stdio): { send: Send; sendNow(text: string): void } {
  let waiting = "";
  const flush = (): void => {
    if (waiting !== "" && !stdout.write(waiting)) stdin.pause();
    waiting = "";
  };
  stdout.on("drain", () => stdin.resume());
  const sendNow = (text: string): void => {
    waiting += `${text}\n`;
    flush();
  };
  const send: Send = (text, droppable) => {
    if (droppable && stdout.writableLength + waiting.length > MESSAGE_BYTES) return;
    if (waiting.length + text.length > MESSAGE_BYTES) return sendNow(text);
    if (waiting === "") setImmediate(flush);
    waiting += `${text}\n`;
  };
  return { send, sendNow };
}

/** Serves MCP on stdin and stdout, until stdin closes or `stop` fires. Calls in flight are then cancelled. */
export async function serveStdio(
  gate: Gate,
  stop: AbortSignal,
  { stdio = process, principal = LOCAL, fit }: Readonly<{ stdio?: Stdio; principal?: Principal; fit?: Fit }> = {},
): Promise<void> {
  const { stdin, stdout } = stdio;
  const closing = new AbortController();
  setMaxListeners(0, closing.signal);
  const session = new McpSession({ gate, fit, parked: new Map(), closing: closing.signal }, true);
  const { send, sendNow } = lineWriter(stdio);
  const reply = (answer: Frame | undefined): void => {
    // With no other call in flight, there is no reply to share a write with.
    if (answer !== undefined) (session.busy ? send : sendNow)(answer.text);
  };
  const lines = new Lines(MESSAGE_BYTES, {
    tooLong: (head, tail) => reply(tooLong(head, tail)),
    line(text) {
      // Trimming also drops a byte order mark, and the first half of CRLF.
      const line = text.trim();
      if (line === "") return;
      if (isTooHeavyMessage(line)) return reply(tooLong(line.slice(0, 256), line.slice(-256), "has too many values"));
      const message = parseJson(line);
      void Promise.resolve(message === undefined ? NOT_JSON : session.receive(message, principal, send)).then(reply);
    },
  });
  const unwatch = watchChanges(gate, principal, session.subscribed, (method, params) => {
    if (session.initialized) send(notification(method, params), true);
  });
  const close = (): void => closing.abort();
  stdout.on("error", close);
  stdin.on("error", close).on("data", (chunk: Buffer) => lines.push(chunk));
  stdin.on("end", () => {
    lines.end();
    close();
  });

  await firstOf(closing.signal, stop);
  close();
  unwatch();
  if (stdio === process) stdin.destroy();
  else stdin.removeAllListeners("data");
  await within(stop.aborted ? 0 : GRACE_MS, () => !session.busy);
  session.cancelAll();
  await within(FINAL_REPLY_MS, () => !session.busy && stdout.writableLength === 0);
}

async function within(ms: number, done: () => boolean): Promise<void> {
  const deadline = performance.now() + ms;
  do await sleep(2);
  while (!done() && performance.now() < deadline);
}
