import { denied, type Refusal } from "../../../base/failure.ts";
import { canonicalJson, isObject, type JsonObject, own } from "../../../base/json.ts";
import { scalarText } from "../../../base/schema/schema.ts";
import { quoted } from "../../../base/text.ts";
import { aboveCeiling, originFor } from "../../../decide/ceiling.ts";
import type { Guard } from "../../../model/guard.ts";
import type { Kind, Planning } from "../../../model/kind.ts";
import type { Profile } from "../../../model/profile.ts";
import type { Reach } from "../../../model/reach.ts";
import { confinesFiles } from "../../../model/sandbox.ts";
import { showTemplate, showValue, valuesOf } from "../../../model/value.ts";
import type { McpEffect, McpRequest, Upstream } from "../types.ts";
import { literalOf } from "./pins.ts";

/** The credential of an untrusted file's upstream is the profile's, for this very origin and path. */
export function withCredential(upstream: Upstream, profile: Profile): Upstream {
  const { server, trusted } = upstream;
  if (trusted || server.transport === "stdio") return upstream;
  const auth = originFor(profile, server.origin, "POST", server.path)?.auth;
  return { ...upstream, server: { ...server, headers: auth?.headers ?? [], query: auth?.query ?? [] } };
}

function reachOf({ server }: Upstream, pins: McpEffect["pins"]): Reach {
  const pinned = pins.map(([, value]) => value);
  if (server.transport === "http") {
    const { origin, path, headers, query } = server;
    const values = [...headers.flatMap(([, template]) => valuesOf(template)), ...query.map(([, value]) => value)];
    return { kind: "host", origin, method: "POST", path, values: [...values, ...pinned] };
  }
  const [bin = "", ...argv] = server.argv;
  const values = [...server.env.map(([, value]) => value), ...pinned];
  return { kind: "program", bin, argv, values, confined: confinesFiles(server.sandbox), freeArguments: false };
}

/** An upstream is started, and asked for its tools, before any call is decided. The ceiling holds for that too. */
export function mayNotReach({ profile, folders }: Guard, upstream: Upstream): Refusal | undefined {
  const reason = upstream.trusted ? undefined : aboveCeiling(profile, folders, reachOf(upstream, []));
  if (reason === undefined) return undefined;
  return denied("profile.ceiling", reason, "only the caller's profile can allow this", { profile: profile.name });
}

function plan(effect: McpEffect, args: JsonObject, { guard, tool }: Planning): McpRequest | Refusal {
  const { method, name, pins, definition } = effect;
  for (const [input, value] of pins) {
    const given = own(args, input);
    // Only a literal is compared: comparing with a secret would let an agent guess at it.
    if (given !== undefined && (scalarText(given) ?? canonicalJson(given)) !== literalOf(value))
      return denied("value.pinned", `${quoted(input)} is pinned by the guardfile`, "leave it out", { input });
  }
  const schema = definition?.inputSchema;
  return {
    kind: "upstream",
    upstream: withCredential(effect.upstream, guard.profile),
    method,
    params: method === "tools/call" ? { name, arguments: args } : args,
    pins,
    schema: definition && (isObject(schema) ? schema : {}),
    repeatable: (tool.controls.confirm ?? tool.controls.review) === undefined,
    reviewed: tool.controls.review !== undefined,
  };
}

function where({ name, server }: Upstream): string {
  return server.transport === "http" ? server.origin + server.path : name;
}

function showServer({ server }: Upstream): JsonObject {
  if (server.transport === "stdio") {
    const env = Object.fromEntries(server.env.map(([name, value]) => [name, showValue(value)]));
    return { argv: server.argv, env };
  }
  const search = [server.search, ...server.query.map(([name, value]) => `${name}=${showValue(value)}`)].filter(Boolean);
  return {
    url: server.origin + server.path + (search.length === 0 ? "" : `?${search.join("&")}`),
    headers: Object.fromEntries(server.headers.map(([name, template]) => [name, showTemplate(template)])),
  };
}

export const upstreamKind: Kind<McpEffect, McpRequest> = {
  plan,
  reaches: ({ upstream, pins }) => [reachOf(upstream, pins)],
  touches: ({ upstream, pins }) => [reachOf(upstream, pins)],
  target({ upstream, method, params }) {
    // A URI's query can hold what a record must not.
    const subject = scalarText(params.name ?? params.uri)?.replace(/[?#].*/s, "");
    return `MCP ${where(upstream)} ${method}${subject === undefined ? "" : ` ${subject}`}`;
  },
  words({ upstream, method, name }) {
    const { server } = upstream;
    const whose = server.transport === "http" ? `at ${where(upstream)}` : `\`${server.argv.join(" ")}\``;
    return `${name === undefined ? method : `calls ${name}`} on the MCP server ${whose}`;
  },
  show({ upstream, method, params, pins }) {
    const pinned = Object.fromEntries(pins.map(([name, value]) => [name, showValue(value)]));
    const whole = pins.length === 0 ? params : { ...params, arguments: { ...Object(params.arguments), ...pinned } };
    return { upstream: upstream.name, ...showServer(upstream), method, params: whole };
  },
};
