import { isRefusal, type Refusal } from "../base/failure.ts";
import { reachesOf } from "../kinds/policies.ts";
import type { Guard } from "../model/guard.ts";
import type { Program } from "../model/program.ts";
import { providersOf } from "../model/reach.ts";
import { locateProgram } from "../programs/locate.ts";
import { checkPaths } from "../programs/sandbox/mounts.ts";
import { prober } from "../programs/sandbox/probe.ts";
import {
  type Ability,
  checkSelection,
  MECHANISMS,
  type Mechanism,
  type Obstacle,
  type Probe,
  type SandboxState,
  selectionWords,
  selectMechanisms,
  stateOf,
} from "../programs/sandbox/select.ts";
import { readSettings, type Settings } from "../state/settings.ts";
import type { State } from "../state/state.ts";

/** What a trial of one mechanism showed. `reason` and `fix` are there when it lacks an ability that it should have. */
export type MechanismReport = Partial<Obstacle> & {
  readonly name: string;
  readonly maturity: Mechanism["maturity"];
  readonly enforces: readonly Ability[];
  /** False for one that enforces nothing here, and for a preview while previews are off. */
  readonly serves: boolean;
};

/** How a call of a tool that starts a program would fare now. `words` says why, and `fix` how to unblock it. */
export type ToolReport = Readonly<{ name: string; state: SandboxState; words: string; fix?: string }>;

export type Diagnosis = {
  readonly platform: string;
  readonly settings: Settings;
  readonly mechanisms: readonly MechanismReport[];
  readonly tools: readonly ToolReport[];
};

async function tryMechanism(mechanism: Mechanism, measure: Probe, settings: Settings): Promise<MechanismReport> {
  const { name, maturity, offers } = mechanism;
  const trials = await Promise.all(offers.map((ability) => measure(name, ability)));
  const enforces = offers.filter((_, index) => "program" in (trials[index] ?? {}));
  const serves = enforces.length > 0 && (maturity === "stable" || settings.previews === "on");
  return { name, maturity, enforces, serves, ...trials.find((trial): trial is Obstacle => "reason" in trial) };
}

async function tryProgram(
  guard: Guard,
  name: string,
  program: Program,
  measure: Probe,
  settings: Settings,
): Promise<ToolReport> {
  const blockedBy = ({ error }: Refusal): ToolReport => ({
    name,
    state: "blocked",
    words: error.message,
    fix: error.hint,
  });
  const { sandbox, env } = program;
  // A PATH that the guardfile sets may come from a secret, which is not read here.
  const found = env.some(([variable]) => variable === "PATH") ? undefined : await locateProgram(program, guard.hiding);
  if (isRefusal(found)) return blockedBy(found);
  if (sandbox === undefined) return { name, state: "unconfined", words: "it declares no sandbox" };
  const selection = await selectMechanisms(sandbox, measure, settings);
  const refusal =
    checkSelection(sandbox, selection, settings) ??
    (selection.chosen.filesystem && checkPaths(sandbox.filesystem, guard.hiding));
  if (refusal === undefined) return { name, state: stateOf(selection), words: selectionWords(selection) };
  return blockedBy(refusal);
}

/**
 * What this host can enforce, and the sandbox state of each tool and provider of `guard` that starts a program, by the rule that a
 * call meets. It starts short trials of the mechanisms, and none of the guard's programs.
 */
export async function diagnose(
  state: State,
  guard?: Guard,
  measure = prober(guard?.hiding.writable),
): Promise<Diagnosis | Refusal> {
  const settings = await readSettings(state);
  if (isRefusal(settings)) return settings;
  const mechanisms = await Promise.all(MECHANISMS.map((mechanism) => tryMechanism(mechanism, measure, settings)));
  const ofTools = [...(guard?.tools.values() ?? [])].flatMap((tool) =>
    reachesOf(tool).flatMap((reach) => (reach.kind === "program" ? [[tool.name, reach] as const] : [])),
  );
  const ofProviders = [...providersOf(guard?.values ?? [])].map(
    ([name, fixed]) => [`provider ${name}`, fixed] as const,
  );
  const tools = guard
    ? await Promise.all(
        [...ofTools, ...ofProviders].map(([name, { program }]) => tryProgram(guard, name, program, measure, settings)),
      )
    : [];
  return { platform: process.platform, settings, mechanisms, tools };
}
