import http from "node:http";
import type { Socket } from "node:net";
import type { Readable } from "node:stream";
import { cancelled, isRefusal, type Refusal, type Sent, withSent } from "../base/failure.ts";
import type { Addresses } from "../model/reach.ts";
import { dial, type Network, Pool, type Routed, SYSTEM_NETWORK, secured } from "./client/dial.ts";
import { causeOf, connectionFailed, timedOut } from "./client/faults.ts";
import { dialProxy, type HttpProxy, parseProxy, proxyRefused, tunnel } from "./client/proxy.ts";
import { decompressed, type Opened } from "./client/reply.ts";
import { countStreamed } from "./heap.ts";

/** A body that is still arriving. Without a `length` it is sent in chunks. */
export type StreamedBody = { readonly start: Uint8Array; readonly rest: Readable; readonly length?: number };

export type ClientRequest = {
  readonly origin: string;
  /** Path and query, encoded, and sent exactly so. */
  readonly path: string;
  readonly method: string;
  readonly headers: Readonly<Record<string, string>>;
  readonly body?: string | Uint8Array | StreamedBody;
  /** The reply's body is left as it came, compressed or not. */
  readonly encoded?: boolean;
  /** For the whole exchange, body included. Absent for a stream that is meant to stay open. */
  readonly timeoutMs?: number;
  readonly signal?: AbortSignal;
} & (
  | {
      /** The URL of an HTTP proxy. It resolves names itself, so it serves only an origin that was written down. */
      readonly proxy?: string;
      readonly addresses?: undefined;
    }
  | { readonly addresses: Addresses; readonly proxy?: undefined }
);

/** A request with one of these methods can be sent again, whatever became of it. */
const SAFE = ["GET", "HEAD"];

const isStreamed = (body: ClientRequest["body"]): body is StreamedBody => typeof body === "object" && "rest" in body;

// Always stated: for some methods Node would send a body unframed, which a server reads as the next request.
function framing(body: NonNullable<ClientRequest["body"]>): Record<string, string> {
  const length = isStreamed(body) ? body.length : Buffer.byteLength(body);
  return length === undefined ? { "Transfer-Encoding": "chunked" } : { "Content-Length": String(length) };
}

function write(outgoing: http.ClientRequest, body: ClientRequest["body"]): void {
  if (!isStreamed(body)) return void outgoing.end(body);
  if (body.start.length > 0) outgoing.write(body.start);
  else outgoing.flushHeaders();
  body.rest.pipe(outgoing);
  body.rest.on("data", countStreamed);
}

/**
 * The one HTTP client. It sends a change once, never follows a redirect, and connects only to addresses that it has
 * checked: by default those that an author may write down. It takes no proxy from the environment.
 */
export class Client {
  readonly #pool = new Pool();
  readonly #network: Network;
  #last: URL | undefined;

  constructor(network: Network = SYSTEM_NETWORK) {
    this.#network = network;
  }

  async #connect(url: URL, addresses: Addresses, proxy: HttpProxy | undefined, signal: AbortSignal): Promise<Socket> {
    if (proxy === undefined) return secured(await dial(this.#network, url, addresses, signal), url);
    const socket = await dialProxy(this.#network, proxy, signal);
    return url.protocol === "http:" ? socket : secured(await tunnel(socket, proxy, url), url);
  }

  /** A bare connection to `host:port`, checked like any other. `signal` ends it. */
  connect(endpoint: string, addresses: Addresses, signal: AbortSignal): Promise<Socket | Refusal> {
    return dial(this.#network, new URL(`http://${endpoint}`), addresses, signal).catch((error) =>
      connectionFailed(error, false),
    );
  }

  async open(ask: ClientRequest): Promise<Opened | Refusal> {
    const { origin, path, method, headers, body, timeoutMs, signal, addresses = "allow-loopback" } = ask;
    const proxy = ask.proxy === undefined ? undefined : parseProxy(ask.proxy);
    if (isRefusal(proxy)) return withSent(proxy, "no");
    if (signal?.aborted) return withSent(cancelled(), "no");
    const url = this.#last?.origin === origin ? this.#last : new URL(origin);
    this.#last = url;
    // Plain HTTP is handed to the proxy whole. TLS goes through a tunnel, of which the proxy sees only the host.
    const forwarder = url.protocol === "http:" ? proxy : undefined;
    const length = body === undefined ? undefined : framing(body);
    let dialling: AbortController | undefined;
    const options: Routed = {
      agent: this.#pool,
      // TLS is `connect`'s work, so Node need not work out a name for it.
      servername: "",
      route: `${addresses} ${origin} ${ask.proxy ?? ""}`,
      connect: () => {
        dialling = new AbortController();
        return this.#connect(url, addresses, proxy, dialling.signal).finally(() => (dialling = undefined));
      },
      path: forwarder === undefined ? path : url.origin + path,
      method,
      headers: { Host: url.host, ...headers, ...length, ...forwarder?.headers },
    };
    let outgoing: http.ClientRequest;
    // Nothing has left until the request has a connection.
    let sent: Sent = "no";
    let stopped: Refusal | undefined;
    let content: Readable | undefined;
    let settle: (reply: Refusal) => void = () => {};
    const stop = (why: Refusal): void => {
      stopped ??= withSent(why, sent);
      settle(stopped);
      dialling?.abort();
      content?.destroy(new Error("stopped"));
      outgoing.destroy(new Error("stopped"));
    };
    const cancel = (): void => stop(cancelled());
    const deadline = timeoutMs === undefined ? undefined : setTimeout(() => stop(timedOut(timeoutMs)), timeoutMs);
    const finish = (failed = false): void => {
      clearTimeout(deadline);
      // The upstream has answered without waiting for the rest.
      if (failed || !outgoing.writableEnded) outgoing.destroy();
      signal?.removeEventListener("abort", cancel);
    };
    const failure = (error: unknown): Refusal =>
      stopped ??
      withSent(connectionFailed(error, content !== undefined || (sent !== "no" && !SAFE.includes(method))), sent);
    signal?.addEventListener("abort", cancel);

    const reply = await new Promise<http.IncomingMessage | Refusal>((resolve) => {
      // A request that has no connection yet gives no error when it is destroyed.
      settle = resolve;
      const attempt = (mayRepeat: boolean): void => {
        let answered = false;
        outgoing = http.request(options).on("socket", () => (sent = "unknown"));
        outgoing.on("error", (error) => {
          // A server may close a kept connection just as a request sets out on it.
          const wasClosed = outgoing.reusedSocket && ["ECONNRESET", "EPIPE"].includes(causeOf(error));
          if (!mayRepeat || !wasClosed || answered || stopped !== undefined) return resolve(failure(error));
          this.#pool.drop(options.route);
          attempt(false);
        });
        outgoing.on("response", (reply) => {
          answered = true;
          resolve(forwarder && reply.statusCode === 407 ? withSent(proxyRefused(407), "no") : reply);
        });
        outgoing.on("upgrade", (_reply, socket) => {
          socket.destroy();
          resolve(failure(undefined));
        });
        write(outgoing, body);
      };
      attempt(SAFE.includes(method) && !isStreamed(body));
    });
    if (!isRefusal(reply)) reply.on("error", () => {});
    const decoded = isRefusal(reply) || ask.encoded ? reply : await decompressed(reply);
    if (isRefusal(reply) || isRefusal(decoded)) {
      finish(true);
      return decoded as Refusal;
    }
    content = decoded.on("close", () => finish());
    if (content.destroyed) finish();
    const { statusCode: status = 0, statusMessage: statusText = "" } = reply;
    return { status, statusText, headers: reply.headers, body: content, failure, close: cancel };
  }

  close(): void {
    this.#pool.destroy();
  }
}
