import type { Kind } from "../model/kind.ts";
import type { Effect, InfoEffect, Request } from "../model/tool.ts";
import { actionKind } from "./action/policy/index.ts";
import { commandKind } from "./command/policy/index.ts";
import { fileKind } from "./file/policy/index.ts";
import { httpKind } from "./http/policy/index.ts";
import { upstreamKind } from "./mcp/policy/index.ts";
import { webKind } from "./web/policy.ts";

const infoKind: Kind<InfoEffect, InfoEffect> = {
  plan: (effect) => effect,
  reaches: () => [],
  touches: () => [],
  target: () => "server info",
  show: () => ({ info: true }),
  words: () => "says what this server offers",
};

const KINDS: { readonly [K in Effect["kind"]]: Kind<Extract<Effect, { kind: K }>, Extract<Request, { kind: K }>> } = {
  http: httpKind,
  command: commandKind,
  file: fileKind,
  upstream: upstreamKind,
  web: webKind,
  action: actionKind,
  info: infoKind,
};

export function kindOf(subject: Effect | Request): Kind<Effect, Request> {
  return KINDS[subject.kind];
}
