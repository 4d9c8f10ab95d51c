import type { Refusal } from "../../../base/failure.ts";
import { isList, isObject, type JsonObject } from "../../../base/json.ts";
import { VERSION } from "../../../system/package.ts";
import { LATEST_LEGACY, LEGACY, META, MODERN } from "../protocol.ts";
import type { Upstream } from "../types.ts";
import type { Peer, RpcResult } from "./peer.ts";
import { badReply } from "./transport.ts";

/** Some older servers say nothing at all to a method that they do not know. */
const PROBE_MS = 3000;
const CLIENT_INFO = { name: "remit", version: VERSION };

/** The era that a server speaks, and what it says that it has. */
export type Handshake = { readonly ok: true; readonly modern: boolean; readonly capabilities: JsonObject };

/** All that this upstream could ever ask of a client. Whether one client can be asked is settled in each call. */
export function clientCapabilities({ relays }: Upstream): JsonObject {
  const sampling = relays.includes("sampling") ? {} : undefined;
  return { elicitation: { form: {}, url: {} }, sampling, roots: relays.includes("roots") ? {} : undefined };
}

/** The `_meta` that stands in for a handshake from 2026 on. */
export function envelopeOf(capabilities: JsonObject): JsonObject {
  return { [META.version]: MODERN, [META.clientInfo]: CLIENT_INFO, [META.capabilities]: capabilities };
}

const handshakeResult = (modern: boolean, { capabilities }: JsonObject): Handshake => ({
  ok: true,
  modern,
  capabilities: isObject(capabilities) ? capabilities : {},
});

function discovered(answer: RpcResult | undefined): Handshake | undefined {
  if (!answer?.ok || !isList(answer.value.supportedVersions)) return undefined;
  return answer.value.supportedVersions.includes(MODERN) ? handshakeResult(true, answer.value) : undefined;
}

async function initialize(peer: Peer, upstream: Upstream): Promise<Handshake | Refusal> {
  const asking = { timeoutMs: upstream.limits.timeoutMs };
  const capabilities = clientCapabilities(upstream);
  const params = { protocolVersion: LATEST_LEGACY, capabilities, clientInfo: CLIENT_INFO };
  const answer = await peer.request("initialize", params, asking);
  if (!answer.ok) return answer;
  const version = LEGACY.find((one) => one === answer.value.protocolVersion);
  if (version === undefined) return badReply("speaks no revision of MCP that remit does");
  peer.transport?.agreed?.(version);
  await peer.notify("notifications/initialized");
  const met = handshakeResult(false, answer.value);
  // Clients share the server, so it is asked for everything, and each gets the levels that it wants.
  if (met.capabilities.logging !== undefined) void peer.request("logging/setLevel", { level: "debug" }, asking);
  return met;
}

/** Finds the server's era on one connection: the newer, if `probe` and it has that. */
export async function handshake(peer: Peer, upstream: Upstream, probe: boolean): Promise<Handshake | Refusal> {
  if (!probe) return initialize(peer, upstream);
  const { timeoutMs } = upstream.limits;
  const params = { _meta: envelopeOf(clientCapabilities(upstream)) };
  const discovering = peer.request("server/discover", params, { timeoutMs });
  const silence = new Promise<undefined>((resolve) =>
    setTimeout(() => resolve(undefined), Math.min(PROBE_MS, timeoutMs / 2)).unref(),
  );
  const early = await (peer.transport?.streams ? discovering : Promise.race([discovering, silence]));
  const met = discovered(early) ?? (await initialize(peer, upstream));
  // A server of 2026 alone that was slow to start has refused `initialize`, and answered the probe before that.
  return met.ok ? met : (discovered(await Promise.race([discovering, undefined])) ?? met);
}
