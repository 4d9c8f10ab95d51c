import { once } from "node:events";
import { createServer, type IncomingMessage, type Server, type ServerResponse, STATUS_CODES } from "node:http";
import type { Server as NetServer, Socket } from "node:net";
import type { Duplex } from "node:stream";
import { errorCode } from "./attempt.ts";

export type Incoming = IncomingMessage;
export type Outgoing = ServerResponse;

/** A TCP address, the path of a Unix socket, or a socket that listens already. */
export type ListenAt = { readonly host: string; readonly port: number } | { readonly path: string } | NetServer;
/** In PEM. */
export type Certificate = { readonly cert: Uint8Array; readonly key: Uint8Array };
/** Why bytes on a connection never became a request. */
export type Garbled = "too-large" | "too-slow" | "malformed";

export type Handlers = {
  request(request: Incoming, response: Outgoing): void;
  /** Takes over the socket of a CONNECT. Without this, such a connection is closed. */
  connect?(request: Incoming, socket: Socket, head: Buffer): void;
  /** A request may take as long as it likes to arrive, once its headers have. */
  readonly streams?: boolean;
  /** The JSON reply to what could not be read as a request. */
  garbled?(why: Garbled): { readonly status: number; readonly body: string };
};

export type Listener = {
  readonly ok: true;
  /** What was bound. For a Unix socket, its path and 0. */
  readonly address: string;
  readonly port: number;
  /** Serves a connection that was accepted elsewhere, and speaks no TLS of its own on it. */
  adopt(socket: Duplex): void;
  /** Takes no more connections, and closes each open one as it falls idle. Resolves when none is left. */
  drain(): Promise<void>;
  /** Closes every connection now, tunnels too. */
  close(): Promise<void>;
};

const BOUNDS = {
  maxHeaderSize: 16 * 1024,
  headersTimeout: 10_000,
  requestTimeout: 30_000,
  connectionsCheckingInterval: 1000,
  // Longer than most clients and proxies keep a connection, so that they close first and no request is lost to a race.
  keepAliveTimeout: 75_000,
};
const MAX_CONNECTIONS = 2048;
const LINGER_MS = 2000;
const IDLE_CHECK_MS = 20;

function whyGarbled(code: string | undefined): Garbled {
  if (code === "HPE_HEADER_OVERFLOW" || code === "HPE_CHUNK_EXTENSIONS_OVERFLOW") return "too-large";
  return code === "ERR_HTTP_REQUEST_TIMEOUT" ? "too-slow" : "malformed";
}

// The socket stays open a little, its input thrown away: closing it on a client that still writes would lose the reply.
export function replyAndClose(
  socket: Duplex,
  status: number,
  body: string,
  headers: Readonly<Record<string, string>> = {},
): void {
  const all = {
    "content-type": "application/json",
    "content-length": Buffer.byteLength(body),
    connection: "close",
    ...headers,
  };
  const head = Object.entries(all).map(([name, text]) => `${name}: ${text}\r\n`);
  socket.resume().end(`HTTP/1.1 ${status} ${STATUS_CODES[status]}\r\n${head.join("")}\r\n${body}`);
  setTimeout(() => socket.destroy(), LINGER_MS).unref();
}

function attach(server: Server, { request, connect, garbled }: Handlers): void {
  server.on("request", request);
  if (connect !== undefined) {
    server.on("connect", (incoming, socket, head) => {
      socket.on("error", () => socket.destroy());
      connect(incoming, socket as Socket, head);
    });
  }
  if (garbled === undefined) return;
  server.on("clientError", (error: NodeJS.ErrnoException, socket) => {
    if (socket.writableEnded) return;
    if (!socket.writable) return void socket.destroy();
    const { status, body } = garbled(whyGarbled(error.code));
    replyAndClose(socket, status, body);
  });
}

/** The one place where remit accepts connections. `fault` is the system's code, such as `EADDRINUSE`. */
export async function listen(
  at: ListenAt,
  handlers: Handlers,
  tls?: Certificate,
): Promise<Listener | { readonly ok: false; readonly fault: string }> {
  let server: Server;
  const sockets = new Set<Duplex>();
  try {
    const pem = tls && { cert: Buffer.from(tls.cert), key: Buffer.from(tls.key), handshakeTimeout: 10_000 };
    const bounds = handlers.streams ? { ...BOUNDS, requestTimeout: 0 } : BOUNDS;
    server = pem ? (await import("node:https")).createServer({ ...bounds, ...pem }) : createServer(bounds);
    attach(server, handlers);
    server.maxConnections = MAX_CONNECTIONS;
    // One too many is closed unread. The idle ones go too, so that they alone cannot keep everyone else out.
    server.on("drop", () => server.closeIdleConnections());
    server.on("connection", (socket) => {
      sockets.add(socket);
      socket.on("close", () => sockets.delete(socket));
    });
    await once(server.listen(at), "listening");
  } catch (error) {
    return { ok: false, fault: errorCode(error) };
  }
  // Such as running out of descriptors on accept: that connection is lost, and the others go on.
  server.on("error", () => {});

  let draining: Promise<void> | undefined;
  const drain = (): Promise<void> =>
    (draining ??= new Promise((resolve) => {
      const sweep = setInterval(() => server.closeIdleConnections(), IDLE_CHECK_MS);
      server.close(() => resolve(clearInterval(sweep)));
    }));
  const close = (): Promise<void> => {
    const drained = drain();
    for (const socket of sockets) socket.destroy();
    return drained;
  };
  const bound = server.address();
  const { address, port } = typeof bound === "object" && bound !== null ? bound : { address: bound ?? "", port: 0 };
  const event = tls ? "secureConnection" : "connection";
  const adopt = (socket: Duplex): void =>
    void (sockets.size < 2 * MAX_CONNECTIONS ? server.emit(event, socket) : socket.destroy());
  return { ok: true, address, port, adopt, drain, close };
}
