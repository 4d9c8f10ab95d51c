import { setMaxListeners } from "node:events";
import { blocked, type Refusal } from "../../base/failure.ts";
import { lazy } from "../../base/lazy.ts";
import type { Gate } from "../../gate/types.ts";
import { withCall } from "../../gate/with-call.ts";
import { AGENT } from "../../model/caller.ts";
import { CLIENT_NAMES } from "../../model/client.ts";
import type { AgentRun, Sockets } from "../../programs/agent/run.ts";
import type { Authority } from "../../system/authority.ts";
import { startProxy, tlsHosts } from "./proxy.ts";

const MAX_MCP_CLIENTS = 64;

async function serve(
  gate: Gate,
  sockets: Sockets,
  authority: () => Promise<Authority>,
): Promise<(() => void) | Refusal> {
  const proxy = await startProxy(gate, sockets.proxy, { authority, authenticate: () => AGENT, only: AGENT });
  if (!proxy.ok)
    return blocked("sandbox.no-listener", `the proxy could not take the sandbox's port (${proxy.fault})`, "try again");
  const stop = new AbortController();
  setMaxListeners(0, stop.signal);
  for (const { server, endpoints } of sockets.direct)
    server.on("error", () => {}).on("connection", (socket) => proxy.direct(socket, endpoints));
  sockets.mcp.maxConnections = MAX_MCP_CLIENTS;
  sockets.mcp
    .on("error", () => {})
    .on("connection", async (socket) => {
      socket.allowHalfOpen = true;
      socket.setNoDelay().on("error", () => {});
      const { serveStdio } = await import("../mcp/stdio.ts");
      const client = CLIENT_NAMES.find((name) => gate.guard.agent?.presets.some((preset) => preset.startsWith(name)));
      const fit = client && new (await import("../mcp/fit/index.ts")).Fit(client);
      await serveStdio(gate, stop.signal, { stdio: { stdin: socket, stdout: socket }, principal: AGENT, fit });
      socket.destroySoon();
    });
  return () => {
    stop.abort();
    void proxy.close();
  };
}

/** The same gate, on which a call is cancelled before it begins unless the run may go on. */
function checkedBy(gate: Gate, mayGoOn: () => boolean): Gate {
  const call: Gate["call"] = (caller, asked) =>
    gate.call(mayGoOn() ? caller : { ...caller, signal: AbortSignal.abort() }, asked);
  return withCall(gate, call);
}

/** The two surfaces that an agent has inside its sandbox: the proxy, and MCP. */
export function surfacesInside(gate: Gate): Pick<AgentRun, "certificate" | "protect" | "serve"> {
  const hosts = tlsHosts(gate);
  const authority = lazy(async () => (await import("../../system/authority.ts")).makeAuthority(hosts));
  return {
    certificate: async () => (hosts.length === 0 ? "" : (await authority()).pem),
    protect(present, absent) {
      const { hiding } = gate.guard;
      const [unwritable, shadows] = [
        [...hiding.unwritable, ...present],
        [...hiding.shadows, ...absent],
      ];
      gate.reload({ ...gate.guard, hiding: { ...hiding, unwritable, shadows } });
    },
    serve: (sockets, mayGoOn) => serve(checkedBy(gate, mayGoOn), sockets, authority),
  };
}
