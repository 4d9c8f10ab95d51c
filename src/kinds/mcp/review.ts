import { showDuration, showSize } from "../../base/limits.ts";
import { quoted } from "../../base/text.ts";
import type { Side } from "../../review/calls/witness.ts";
import { added, alike, byField, SKIP } from "../../review/diff/alike.ts";
import { type Finding, narrower, shown, unknown, wider } from "../../review/diff/change.ts";
import { launchComparers } from "../../review/diff/program.ts";
import { asTemplates, compareBound, compareList, compareSent, insteadOf } from "../../review/diff/values.ts";
import { couldChoose, literalText } from "../http/review.ts";
import type { McpEffect, Upstream } from "./types.ts";

type Server = Upstream["server"];

export function serverWords(server: Server): string {
  return quoted(server.transport === "stdio" ? server.argv.join(" ") : server.origin + server.path);
}

function compareServer(after: Side, was: Server, now: Server): Finding[] {
  const address = (server: Server): unknown =>
    server.transport === "stdio" ? server.argv : [server.origin, server.path, server.search];
  const moved = alike(address(was), address(now))
    ? []
    : [wider("destination", `now calls ${insteadOf(`server ${serverWords(was)}`, `server ${serverWords(now)}`)}`)];
  if (was.transport === "stdio" && now.transport === "stdio") {
    return moved.concat(
      byField("its server", was, now, {
        ...launchComparers(after.guard),
        argv: SKIP,
        env: (a, b) => compareSent("variable", asTemplates(a), asTemplates(b)),
      }),
    );
  }
  if (was.transport !== "http" || now.transport !== "http") return moved;
  return moved.concat(
    byField("its server", was, now, {
      origin: SKIP,
      path: SKIP,
      search: SKIP,
      headers: (a, b) => compareSent("header", a, b),
      query: (a, b) => compareSent("query parameter", asTemplates(a), asTemplates(b)),
    }),
  );
}

function compareConnection(after: Side, was: Upstream, now: Upstream): Finding[] {
  return byField("its upstream", was, now, {
    // These say where remit keeps what it knows of an upstream. The tools that come of it are compared one by one.
    name: SKIP,
    key: SKIP,
    identity: SKIP,
    lock: SKIP,
    server: (a, b) => compareServer(after, a, b),
    relays: (a, b) => compareList("scope", a, b, (what) => `lets its upstream ask the client for ${what}`),
    limits: (a, b) =>
      byField("its upstream's limits", a, b, {
        bodyBytes: compareBound("what it reads", showSize),
        resultBytes: compareBound("what it shows", showSize),
        timeoutMs: compareBound("time", showDuration),
      }),
  });
}

function compareDefinition(was: McpEffect["definition"], now: McpEffect["definition"]): Finding[] {
  if (now === undefined) return [wider("oversight", "is no longer held to a locked definition")];
  if (was === undefined) return [narrower("oversight", "is now held to a locked definition")];
  const same = alike({ ...was, inputSchema: undefined }, { ...now, inputSchema: undefined }, true);
  return same ? [] : [unknown("oversight", "is locked to another definition, which its upstream wrote")];
}

export function compareUpstream(before: Side, after: Side, was: McpEffect, now: McpEffect): Finding[] {
  const called = ({ method, name }: McpEffect): string => shown(name ?? method);
  return byField("its upstream call", was, now, {
    upstream: (a, b) => compareConnection(after, a, b),
    name: () => [wider("destination", `now calls its upstream's ${called(now)}, not ${called(was)}`)],
    definition: compareDefinition,
    described: SKIP,
    listed: SKIP,
    pins(a, b) {
      const [pinned, fresh] = [asTemplates(b), asTemplates(b.filter(([name]) => !a.some(([old]) => old === name)))];
      const taken = fresh.filter(([name, template]) => couldChoose(before, name, literalText(template)));
      return [
        ...compareSent("pinned argument", asTemplates(a), added(taken, pinned)),
        ...taken.map(([name]) => narrower("input", `now has ${shown(name)} pinned`)),
      ];
    },
  });
}
