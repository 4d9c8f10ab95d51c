import { checkClass, classOfEndpoint, isLoopbackEndpoint } from "../../decide/addresses.ts";
import type { Reach } from "../../model/reach.ts";
import { endpointOfOrigin } from "../../model/sandbox.ts";
import { NO_AUTH } from "../../model/value.ts";
import type { Policy } from "../policies.ts";
import type { TunnelEffect } from "./types.ts";

const reaches = ({ endpoint }: TunnelEffect): Reach[] => [
  { kind: "host", origin: endpoint, method: "CONNECT", path: "", auth: NO_AUTH, values: [] },
];

const words = ({ endpoint }: TunnelEffect): string => `CONNECT ${endpoint}`;

export const tunnelPolicy: Policy<"tunnel"> = {
  plan({ tool: { effect } }) {
    const found = classOfEndpoint(effect.endpoint);
    return (found && checkClass(found, "allow-loopback")) ?? effect;
  },
  rules: null,
  redirect: null,
  nextPage: null,
  define: null,
  document: null,
  proxy: { claim: () => ({ fit: "exactly", template: "" }), read: () => ({ args: {} }), refuse: () => undefined },
  reaches,
  touches: reaches,
  steps: () => [],
  parameters: () => [],
  conform: null,
  relaysResult: false,
  listed: () => ({}),
  target: words,
  words,
  show: ({ endpoint }) => ({ method: "CONNECT", to: endpoint }),
};

/** Whether a tunnel would be a way around the grants at an origin: they share a host, or on loopback a port. */
export function goesAround(tunnel: string, origin: string): boolean {
  const granted = endpointOfOrigin(origin);
  const part = isLoopbackEndpoint(tunnel) && isLoopbackEndpoint(granted) ? /\d+$/ : /^.*?(?=\.?:\d+$)/;
  return part.exec(tunnel)?.[0] === part.exec(granted)?.[0];
}
