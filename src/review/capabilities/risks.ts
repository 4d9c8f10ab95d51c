import { added } from "../../base/alike.ts";
import { isLoopbackEndpoint } from "../../decide/addresses.ts";
import { allSteps } from "../../decide/flow/steps.ts";
import { runsFreeUnwatched } from "../../kinds/policies.ts";
import { reviewerOf } from "../../kinds/reviewers.ts";
import { type AcceptedRisk, everyTool, type Guard } from "../../model/guard.ts";
import { endpointOfOrigin } from "../../model/sandbox.ts";
import { named, reached } from "../reached.ts";
import { unconfinedPrograms } from "./subprocess.ts";

const WHY = {
  "free-form-read":
    "It is `read-only`, so a key with nobody watching may choose its arguments, unless security is high.",
  "unconfined-command":
    "No required sandbox holds both its files and its network, so it can do what the user who runs remit can.",
  "unattended-command": "The guardfile lets it start a program with nobody watching.",
  "unattended-tool": "The guardfile lets it be called with nobody watching.",
  "agent-chosen-url": "A URL can carry out whatever the agent has read.",
  "credential-in-clear": "A value is sent over plain HTTP.",
  "credential-in-file": "Whoever can read the guardfile has the credential.",
  "open-tunnel": "remit decides that it opens, and does not see what goes through it.",
};

function noticed(id: keyof typeof WHY, subjects: readonly string[]): AcceptedRisk[] {
  return subjects.length === 0 ? [] : [{ id, pattern: named(subjects), why: WHY[id] }];
}

/** What remit notices and what the author accepted. Commands that nothing holds or nobody watches come first. */
export function risksOf(guard: Guard): AcceptedRisk[] {
  const commands = new Set(reached(guard, "program").map(({ tool }) => tool.name));
  const alone = everyTool(guard).filter(({ controls }) => controls.unattended);
  const unattended = alone.map(({ name }) => name);
  const hosts = reached(guard, "host");
  const inClear = hosts.filter(
    ({ reach }) =>
      reach.origin.startsWith("http:") &&
      !isLoopbackEndpoint(endpointOfOrigin(reach.origin)) &&
      reach.values.length > 0,
  );
  const literals = guard.values.filter(
    ({ credential, sources }) => credential && sources.some(({ provider }) => provider === "literal"),
  );
  const starting = alone
    .filter((tool) => [tool, ...allSteps(guard, tool)].some(({ name }) => commands.has(name)))
    .map(({ name }) => name);
  const free = everyTool(guard).flatMap((tool) => (runsFreeUnwatched(tool) ? tool.name : []));
  const fetching = hosts.flatMap(({ tool, reach }) => (reach.web ? tool.name : []));
  const origins = inClear.map(({ reach }) => reach.origin);
  const tunnels = hosts.flatMap(({ reach }) => (reach.method === "CONNECT" ? reach.origin : []));
  const assumed = everyTool(guard).flatMap((tool) =>
    (reviewerOf(tool).flows(tool).assumed ?? []).map((why) => ({ id: "assumption", pattern: tool.name, why })),
  );
  return [
    ...noticed("free-form-read", free),
    ...noticed("unconfined-command", unconfinedPrograms(guard)),
    ...noticed("unattended-command", starting),
    ...guard.acceptedRisks,
    ...noticed("unattended-tool", added(starting, unattended)),
    ...noticed("agent-chosen-url", fetching),
    ...noticed("open-tunnel", tunnels),
    ...assumed,
    ...noticed("credential-in-clear", origins),
    ...noticed("credential-in-file", literals.length > 0 ? ["value literal"] : []),
  ];
}
