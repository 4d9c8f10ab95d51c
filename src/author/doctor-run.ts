import { listed } from "../base/text.ts";
import { reachesOf } from "../kinds/policies.ts";
import { NO_AGENT } from "../model/agent.ts";
import { everyTool, type Guard } from "../model/guard.ts";
import { valuesSentBy } from "../model/reach.ts";
import type { Value } from "../model/value.ts";
import { checkPaths } from "../programs/sandbox/mounts.ts";
import { agentFix } from "../programs/sandbox/probe.ts";
import type { Probe } from "../programs/sandbox/select.ts";
import { distinct } from "../review/reached.ts";

/** Whether `remit run` would start an agent here. */
export type RunReport = Readonly<{ state: "ready" | "blocked"; words: string; fix?: string }>;

/** A variable that holds the credential of a route or a git operation. Its text is not kept. */
export type VariableReport = Readonly<{ name: string; state: "set" | "unset"; words: string; fix?: string }>;

/** By the same trial and the same check of paths as a run. */
export async function tryRun(probe: Probe, guard: Guard | undefined): Promise<RunReport> {
  const probed = await probe("bubblewrap", "filesystem");
  if (!("program" in probed)) {
    const fix = agentFix(probed);
    return { state: "blocked", words: `no sandbox can be made: ${probed.reason}`, fix };
  }
  const { read, write, at } = guard?.agent ?? NO_AGENT;
  const refusal = guard && checkPaths({ read, write, at, required: true }, guard.hiding);
  if (refusal !== undefined) return { state: "blocked", words: refusal.error.message, fix: refusal.error.hint };
  return { state: "ready", words: "bubblewrap can hold an agent here" };
}

/** Only a value that has no other source is known to be missing without reading a secret or running a provider. */
function variablesOf({ sources }: Value): string[] {
  const plain = sources.every(({ provider, exec }) => provider === "env" && exec === undefined);
  return plain ? sources.map(({ address }) => address) : [];
}

export function tryVariables(guard: Guard): VariableReport[] {
  const uses = everyTool(guard)
    .filter(({ proxyOnly }) => proxyOnly)
    .flatMap((tool) =>
      reachesOf(tool)
        .flatMap(valuesSentBy)
        .map((value) => ({ tool: tool.name, names: variablesOf(value) })),
    )
    .filter(({ names }) => names.length > 0);
  return distinct(uses.map(({ names }) => names)).map((names) => {
    const name = names.join(" or ");
    const users = distinct(uses.filter((one) => one.names.join(" or ") === name).map(({ tool }) => tool));
    const words = `for ${listed(users, "and")}`;
    if (names.some((one) => Object.hasOwn(process.env, one) && process.env[one]?.trim()))
      return { name, state: "set", words };
    return { name, state: "unset", words, fix: `set ${name} where remit runs; the agent never sees it` };
  });
}
