import { type AcceptedRisk, everyTool, type Guard } from "../../model/guard.ts";
import { reached } from "../reached.ts";
import { unconfinedPrograms } from "./subprocess.ts";
import { named } from "./wording.ts";

const LOOPBACK = /^http:\/\/(localhost|127\.\d+\.\d+\.\d+|\[::1\])(:\d+)?$/;

function noticed(id: string, subjects: readonly string[], why: string): AcceptedRisk[] {
  return subjects.length === 0 ? [] : [{ id, pattern: named(subjects), why }];
}

/** What remit notices and what the author accepted. Commands that nothing holds or nobody watches come first. */
export function risksOf(guard: Guard): AcceptedRisk[] {
  const commands = new Set(reached(guard, "program").map(({ tool }) => tool.name));
  const unattended = everyTool(guard).flatMap(({ name, controls }) => (controls.unattended ? name : []));
  const hosts = reached(guard, "host");
  const inClear = hosts.filter(
    ({ reach }) => reach.origin.startsWith("http:") && !LOOPBACK.test(reach.origin) && reach.values.length > 0,
  );
  const literals = guard.values.filter(
    ({ credential, sources }) => credential && sources.some(({ provider }) => provider === "literal"),
  );
  return [
    ...noticed(
      "unconfined-command",
      unconfinedPrograms(guard),
      "No required sandbox holds both its files and its network, so it can do what the user who runs remit can.",
    ),
    ...noticed(
      "unattended-command",
      unattended.filter((name) => commands.has(name)),
      "The guardfile lets it start a program with nobody watching.",
    ),
    ...guard.acceptedRisks,
    ...noticed(
      "unattended-tool",
      unattended.filter((name) => !commands.has(name)),
      "The guardfile lets it be called with nobody watching.",
    ),
    ...noticed(
      "agent-chosen-url",
      hosts.flatMap(({ tool, reach }) => (reach.web ? tool.name : [])),
      "A URL can carry out whatever the agent has read.",
    ),
    ...noticed(
      "credential-in-clear",
      inClear.map(({ reach }) => reach.origin),
      "A value is sent over plain HTTP.",
    ),
    ...noticed(
      "credential-in-file",
      literals.length > 0 ? ["value literal"] : [],
      "Whoever can read the guardfile has the credential.",
    ),
  ];
}
