import { createHash } from "node:crypto";
import type { JsonObject } from "../../../base/json.ts";
import { propertiesOf } from "../../../base/schema/schema.ts";
import { didYouMean, listed, quoted } from "../../../base/text.ts";
import type { Node } from "../../../compile/node.ts";
import type { Compiled, Wrap } from "../../../compile/wrap.ts";
import type { Tool } from "../../../model/tool.ts";
import { type Defined, defineTool } from "../policy/define.ts";
import type { Relayed, Upstream } from "../types.ts";
import { readContent } from "./content.ts";
import { type Grants, readDenial, readTool, sortGrants } from "./grants.ts";
import { readLock, toolLockPath } from "./lock.ts";
import { readServer } from "./server.ts";

const RELAYED: readonly Relayed[] = ["sampling", "roots"];
const RELOCK = "run `remit lock` on the guardfile";

const digest = (data: unknown): string =>
  createHash("sha256")
    .update(JSON.stringify(data, (key, value: unknown) => (key === "at" ? undefined : value)))
    .digest("hex");

function readRelays(wrap: Node): Relayed[] {
  const named = wrap.children("relay").flatMap((node) => {
    const words = node.texts(1) ?? [];
    for (const word of words.filter((one) => !RELAYED.some((known) => known === one)))
      node.error(
        "value.unknown",
        `relay cannot be ${quoted(word)}`,
        didYouMean(word, RELAYED, "use sampling or roots"),
      );
    return words;
  });
  return RELAYED.filter((one) => named.includes(one));
}

function nameOf({ node, words }: Wrap): string {
  if (node.name === "mcp-upstream") return node.text() ?? "upstream";
  return (node.has("mcp") ? words : words.slice(2)).join(" ") || "upstream";
}

function readUpstream(wrap: Wrap, name: string, label: string, { tools, denied }: Grants): Upstream | undefined {
  const { node, limits } = wrap;
  const relays = readRelays(node);
  const server = readServer(wrap);
  if (server === undefined) return undefined;
  const { trusted, path } = node.file;
  const address = server.transport === "stdio" ? server.argv : [server.origin, server.path, server.search];
  const named = [...tools.keys()].filter((one) => one !== "*");
  return {
    name,
    key: digest([path, label, server, relays, limits, trusted]),
    identity: digest([path, label, address]),
    server,
    relays,
    limits,
    trusted,
    lock: { path: toolLockPath(wrap, label), named, allBut: tools.has("*") ? [...denied.keys()] : undefined },
    at: node.at,
  };
}

/** With the definitions at hand, a `restrict` that meets no argument is found now and not at the first call. */
function checkBound({ restrictions }: Wrap, defined: readonly Defined[]): void {
  const bound = new Set(defined.flatMap((one) => one.bound));
  const inputs = defined.flatMap(({ tool }) => propertiesOf(tool.schema).map(([name]) => name));
  const says = (names: readonly string[]): [string, string, string] => [
    "restrict.binds-nothing",
    `no tool in this wrap has the input ${listed(names.map(quoted), "or")}`,
    didYouMean(names[0] ?? "", inputs, "name an argument of its tools, or delete this line"),
  ];
  for (const { node, names, at } of restrictions.sets) if (!bound.has(at)) node.error(...says(names));
  for (const { node, name } of restrictions.matches) if (!bound.has(node.at)) node.warn(...says([name]));
}

function lockedTools(wrap: Wrap, upstream: Upstream, grants: Grants, lock: ReadonlyMap<string, JsonObject>): Tool[] {
  const every = grants.tools.get("*");
  const rest = every === undefined ? [] : [...lock.keys()].filter((name) => !grants.denied.has(name));
  const names = [...new Set([...upstream.lock.named, ...rest])];
  const defined = names.flatMap((name) => {
    const grant = grants.tools.get(name) ?? every ?? wrap.node;
    const tool = readTool(wrap, upstream, name, grant);
    const definition = lock.get(name);
    if (definition === undefined)
      return (
        grant.error("lock.stale", `${quoted(name)} is not in the lock`, didYouMean(name, lock.keys(), RELOCK)) ?? []
      );
    const made = defineTool(tool, definition);
    return "fault" in made ? (grant.error(made.code, made.fault, made.hint) ?? []) : [made];
  });
  if (names.length > 0 && defined.length === names.length) checkBound(wrap, defined);
  return defined.map(({ tool }) => tool);
}

/** Another MCP server's tools, resources and prompts, granted by name. Nothing is started or contacted here. */
export async function upstreamDialect(wrap: Wrap): Promise<Compiled> {
  const name = nameOf(wrap);
  const label = wrap.prefix + name.replace(/[^\w-]+/g, "_").slice(0, 100);
  const grants = sortGrants(wrap.node);
  const denials = [...grants.denied].map(([tool, node]) => readDenial(wrap, tool, node));
  const upstream = readUpstream(wrap, name, label, grants);
  if (upstream === undefined) {
    for (const node of grants.tools.values()) node.markRead();
    return { tools: [], restricted: true };
  }
  const lock = await readLock(wrap, upstream.lock.path);
  const every = grants.tools.get("*");
  every
    ?.child("name")
    ?.reject("grant.form", '"*" stands for many tools, so it takes no name', "grant that tool by itself");
  if (every !== undefined && lock === undefined && wrap.locks === "use")
    every.error("lock.missing", '"*" grants what the lock holds, and there is no lock', RELOCK);
  const unlocked = [...grants.tools].map(([tool, grant]) => readTool(wrap, upstream, tool, grant));
  const tools = lock ? lockedTools(wrap, upstream, grants, lock) : unlocked.filter(({ effect }) => effect.name !== "*");
  return { tools, inner: readContent(wrap, upstream, label, grants), denials, upstreams: [upstream], restricted: true };
}
