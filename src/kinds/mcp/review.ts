import { added, alike } from "../../base/alike.ts";
import { type Problem, warning } from "../../base/problem.ts";
import { listed, listedUpTo, quoted } from "../../base/text.ts";
import { everyTool, type Guard } from "../../model/guard.ts";
import { commandLine } from "../../model/program.ts";
import { couldChoose, sampleCall } from "../../review/calls/witness.ts";
import { byField, type Finding, narrower, SKIP, shown, skip, unknown, wider } from "../../review/diff/change.ts";
import { compareProgram } from "../../review/diff/program.ts";
import { asTemplates, compareList, compareSent, insteadOf, literalText } from "../../review/diff/values.ts";
import { factsOf, hasCredential, NO_FLOWS, programFacts, said } from "../../review/facts.ts";
import { kdlString } from "../../review/kdl.ts";
import { compareProxy, endpointFacts } from "../http/review/endpoint.ts";
import type { Reviewer, Side } from "../reviewers.ts";
import { addressOf, isMcpTool } from "./policy/index.ts";
import { leftToServer } from "./policy/schema/inputs.ts";
import type { McpEffect, McpServer, Upstream } from "./types.ts";

const serverWords = (server: McpServer): string =>
  quoted(server.transport === "stdio" ? commandLine(server).join(" ") : server.origin + server.path);

function compareServer({ guard }: Side, was: McpServer, now: McpServer): Finding[] {
  const moved = alike(addressOf(was), addressOf(now))
    ? []
    : [wider("destination", `now calls ${insteadOf(`server ${serverWords(was)}`, `server ${serverWords(now)}`)}`)];
  if (was.transport === "stdio" && now.transport === "stdio")
    return moved.concat(
      byField("its server", was, now, { argv: SKIP, program: (a, b) => compareProgram(guard, a, b) }),
    );
  if (was.transport !== "http" || now.transport !== "http") return moved;
  const rest = byField("its server", was, now, {
    ...skip("origin", "path", "search"),
    secretPath: (a, b) =>
      compareSent("part", asTemplates(a ? [["secret-path", a]] : []), asTemplates(b ? [["secret-path", b]] : [])),
    headers: (a, b) => compareSent("header", a, b),
    proxy: compareProxy,
    mayUseSse: (_was, may) => [
      (may ? wider : narrower)(
        "destination",
        `${may ? "may now" : "may no longer"} speak HTTP+SSE, to a path that its server names`,
      ),
    ],
    query: (a, b) => compareSent("query parameter", asTemplates(a), asTemplates(b)),
  });
  return [...moved, ...rest];
}

function compareConnection(after: Side, was: Upstream, now: Upstream): Finding[] {
  return byField("its upstream", was, now, {
    // These say where remit keeps what it knows of an upstream. The tools that come of it are compared one by one.
    ...skip("name", "key", "identity", "lock"),
    server: (a, b) => compareServer(after, a, b),
    relays: (a, b) => compareList("scope", a, b, (what) => `lets its upstream ask the client for ${what}`),
    instructions(a, b) {
      if (b === undefined) return [narrower("input", "no longer relays its upstream's instructions")];
      return [
        a === undefined
          ? wider("input", "now relays its upstream's instructions")
          : unknown("input", "is locked to other instructions, which its upstream wrote"),
      ];
    },
    // Each of its tools has the same limits.
    limits: SKIP,
  });
}

function compareDefinition(was: McpEffect["definition"], now: McpEffect["definition"]): Finding[] {
  if (now === undefined) return [wider("oversight", "is no longer held to a locked definition")];
  if (was === undefined) return [narrower("oversight", "is now held to a locked definition")];
  const same = alike({ ...was, inputSchema: undefined }, { ...now, inputSchema: undefined }, true);
  return same ? [] : [unknown("oversight", "is locked to another definition, which its upstream wrote")];
}

function compare(before: Side<"mcp">, after: Side<"mcp">): Finding[] {
  const [was, now] = [before.tool.effect, after.tool.effect];
  const called = ({ method, name }: McpEffect): string => shown(name ?? method);
  return byField("its upstream call", was, now, {
    upstream: (a, b) => compareConnection(after, a, b),
    name: () => [wider("destination", `now calls its upstream's ${called(now)}, not ${called(was)}`)],
    definition: compareDefinition,
    ...skip("described", "listed"),
    pins(a, b) {
      const [pinned, fresh] = [asTemplates(b), asTemplates(b.filter(([name]) => !a.some(([old]) => old === name)))];
      const taken = fresh.filter(([name, template]) => couldChoose(before, name, literalText(template), sampleCall));
      return [
        ...compareSent("pinned argument", asTemplates(a), added(taken, pinned)),
        ...taken.map(([name]) => narrower("input", `now has ${shown(name)} pinned`)),
      ];
    },
  });
}

/** An upstream that a tool uses is compared with that tool. These are the others, which only `remit lock` starts. */
export function compareUnusedUpstreams(before: Guard, after: Guard): Finding[] {
  const onlyIn = (one: Guard, other: Guard): string[] =>
    one.upstreams
      .filter(({ key }) => !everyTool(one).some((tool) => isMcpTool(tool) && tool.effect.upstream.key === key))
      .filter((unused) => !other.upstreams.some(({ server }) => alike(server, unused.server)))
      .map(({ server }) => serverWords(server));
  return [
    ...onlyIn(after, before).map((server) => wider("destination", `now also has the upstream ${server}`)),
    ...onlyIn(before, after).map((server) => narrower("destination", `no longer has the upstream ${server}`)),
  ];
}

function describe({ guard, tool }: Side<"mcp">): string[] {
  const upstream = (one: Upstream): string[] =>
    factsOf(one, {
      ...said("name", "key", "identity", "limits", "trusted", "lock", "at"),
      server: (server) => (server.transport === "stdio" ? programFacts(guard, server.program) : endpointFacts(server)),
      instructions: () => "the agent is given its upstream's instructions, as they were locked",
      relays: (relays) => relays.length > 0 && `its upstream may ask the client for ${listed(relays, "and")}`,
    });
  const facts = factsOf(tool.effect, {
    ...said("kind", "method", "name", "reader", "definition", "described", "listed", "pins"),
    mismatch: ({ fault }) => `is blocked: ${fault}`,
    upstream,
  });
  return tool.discovery === undefined
    ? facts
    : [...facts, "has no lock, so it is held to the definition that is first seen"];
}

function uncheckedSchema({ tool: { name, at, effect } }: Side<"mcp">): Problem[] {
  const parts = effect.definition === undefined ? [] : leftToServer(effect.definition.inputSchema);
  if (parts.length === 0) return [];
  const message = `in the schema of ${name}, remit cannot check ${listedUpTo(3, parts, "and", quoted)}`;
  const hint = "that is left to the server; the guardfile's rules hold all the same";
  return [warning("schema.unchecked", at, message, hint)];
}

export const mcpReviewer: Reviewer<"mcp"> = {
  describe: (side) => ({ kind: "upstream", facts: describe(side) }),
  compare,
  rules: null,
  sample: sampleCall,
  flows(tool) {
    const readsPrivate =
      tool.effect.upstream.server.transport === "stdio" || (tool.trait === "reads" && hasCredential(tool));
    return { ...NO_FLOWS, readsPrivate, sends: tool.trait !== "reads", topic: tool.name, mayRead: true };
  },
  warnings: uncheckedSchema,
  restrictGroup: ({ effect }) => (effect.method === "tools/call" ? "mcp" : undefined),
  argumentsIn: () => undefined,
  grantLine: (_tool, name) => `can call ${kdlString(name)}`,
};
