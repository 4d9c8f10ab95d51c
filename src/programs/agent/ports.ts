import { withoutBrackets } from "../../base/url.ts";
import { classOf, isLoopbackEndpoint } from "../../decide/addresses.ts";
import { proxiedTools } from "../../decide/proxied.ts";
import type { Guard } from "../../model/guard.ts";
import { endpointOfOrigin } from "../../model/sandbox.ts";
import type { Port } from "../../system/sandbox/handover.ts";
import { RELAY_PORT } from "../../system/sandbox/relay.ts";

/** The ports that remit answers on, on the sandbox's own loopback. */
export type Ports = {
  readonly proxy: Port;
  readonly mcp: Port;
  /** What is granted on the host's loopback is reached at its own address, as clients use no proxy for loopback. */
  readonly direct: readonly (Port & { readonly endpoints: readonly string[] })[];
};

const LOOPBACK = "127.0.0.1";
const hostOf = (endpoint: string): string => withoutBrackets(endpoint.replace(/:\d+$/, ""));

export function portsFor(guard: Guard): Ports {
  const endpoints = [...proxiedTools(guard).keys()].map((key) => (key.includes("://") ? endpointOfOrigin(key) : key));
  const direct = new Map<string, Port & { endpoints: string[] }>();
  for (const endpoint of new Set(endpoints.filter(isLoopbackEndpoint))) {
    const [host, port] = [classOf(hostOf(endpoint)) ? hostOf(endpoint) : LOOPBACK, Number(endpoint.split(":").at(-1))];
    const known = direct.get(`${host} ${port}`)?.endpoints ?? [];
    direct.set(`${host} ${port}`, { host, port, endpoints: [...known, endpoint] });
  }
  const free = (port: number): number => (direct.has(`${LOOPBACK} ${port}`) ? free(port + 1) : port);
  const proxy = free(RELAY_PORT);
  return {
    proxy: { host: LOOPBACK, port: proxy },
    mcp: { host: LOOPBACK, port: free(proxy + 1) },
    direct: [...direct.values()],
  };
}

/** The names and addresses under which the sandbox's loopback is reached. */
export function loopbackHosts({ direct }: Ports): string[] {
  return [...new Set(["localhost", LOOPBACK, "::1", ...direct.flatMap(({ endpoints }) => endpoints.map(hostOf))])];
}
