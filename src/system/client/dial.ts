import { once } from "node:events";
import http from "node:http";
import type { Socket } from "node:net";
import net from "node:net";
import type { Duplex } from "node:stream";
import type { ConnectionOptions } from "node:tls";
import { RefusalError } from "../../base/refusal-error.ts";
import { withoutBrackets } from "../../base/url.ts";
import { checkClass, classOf } from "../../decide/addresses.ts";
import type { Addresses } from "../../model/reach.ts";

/** A request's options, with how to connect for it. Only requests of one `route` share connections. */
export type Routed = http.RequestOptions & {
  readonly route: string;
  readonly servername: "";
  connect(): Promise<Socket>;
};

/** Keeps connections alive. One that was checked for one class of addresses is never reused for another. */
export class Pool extends http.Agent {
  constructor() {
    // Shorter than the five seconds of common servers, so that a request is not sent down a connection that is closing.
    super({ keepAlive: true, timeout: 4000 });
  }

  override getName({ route }: Routed): string {
    return route;
  }

  /** Closes the connections that wait on a route, so that its next request gets a new one. */
  drop(route: string): void {
    for (const socket of [...(this.freeSockets[route] ?? [])]) socket.destroy();
  }

  override createConnection({ connect }: Routed, done: (error: Error | null, socket?: Duplex) => void): undefined {
    connect().then((socket) => done(null, socket), done);
  }
}

/** The two ways in which the client touches the network. Tests bring their own. */
export type Network = {
  /** Every address of a name. */
  resolve(name: string): Promise<readonly string[]>;
  /** Connects to one of these addresses, and looks nothing up. `signal` ends the attempt, and the socket later. */
  connect(addresses: readonly string[], port: number, signal: AbortSignal): Promise<net.Socket>;
};

export const SYSTEM_NETWORK: Network = {
  async resolve(name) {
    const { lookup } = await import("node:dns/promises");
    return (await lookup(name, { all: true })).map(({ address }) => address);
  },
  async connect(addresses, port, signal) {
    const all = addresses.map((address) => ({ address, family: net.isIP(address) }));
    // Node tries several addresses in turn only for a name, so it is given one whose lookup is already answered.
    const lookup = ((_name, _options, answer) => process.nextTick(answer, null, all)) satisfies net.LookupFunction;
    const several = { host: "checked.invalid", lookup, autoSelectFamily: true, autoSelectFamilyAttemptTimeout: 750 };
    const target = all.length === 1 ? { host: addresses[0] } : several;
    const socket = net.connect({ ...target, port, noDelay: true, signal });
    await once(socket, "connect");
    return socket;
  },
};

export const hostOf = ({ hostname }: URL): string => withoutBrackets(hostname);
export const portOf = ({ port, protocol }: URL): number => Number(port || (protocol === "https:" ? 443 : 80));

/** Resolves once, checks every address, and connects to those very addresses. */
export async function dial(network: Network, url: URL, addresses: Addresses, signal: AbortSignal): Promise<net.Socket> {
  const host = hostOf(url);
  const found = net.isIP(host) === 0 ? await network.resolve(host) : [host];
  if (found.length === 0) throw Object.assign(new Error("no address"), { code: "ENOTFOUND" });
  for (const address of found) {
    const refusal = checkClass((net.isIP(address) !== 0 && classOf(address)) || "reserved", addresses);
    if (refusal !== undefined) throw new RefusalError(refusal);
  }
  signal.throwIfAborted();
  return (await network.connect(found, portOf(url), signal)).on("error", () => {});
}

type Trust = Pick<ConnectionOptions, "ca" | "checkServerIdentity" | "ALPNProtocols">;

/** The one place where remit speaks TLS as a client. The certificate must be for `hostname`, whatever was dialled. */
export async function startTls(
  socket: net.Socket,
  hostname: string,
  trust: Trust,
  signal?: AbortSignal,
): Promise<net.Socket> {
  const tls = await import("node:tls");
  const host = withoutBrackets(hostname).replace(/\.$/, "");
  const servername = net.isIP(host) === 0 ? host : undefined;
  // Stated, so that NODE_TLS_REJECT_UNAUTHORIZED cannot turn the check off.
  const secure = tls.connect({ ...trust, socket, host, servername, rejectUnauthorized: true }).on("error", () => {});
  await once(secure, "secureConnect", { signal });
  return secure;
}

/** `socket`, inside TLS if the URL asks for it. */
export async function secured(socket: net.Socket, { protocol, hostname }: URL): Promise<net.Socket> {
  return protocol === "https:" ? startTls(socket, hostname, { ALPNProtocols: ["http/1.1"] }) : socket;
}
