import { denied, invalid, type Log, type Refusal } from "../../base/failure.ts";
import { stringifyJson } from "../../base/json.ts";
import { type Problem, place } from "../../base/problem.ts";
import type { Compilation } from "../../compile/compile.ts";
import type { Gate } from "../../gate/types.ts";
import type { Guard } from "../../model/guard.ts";
import { type Act, operatorAt } from "../../state/audit/acts.ts";
import { fail, logToStderr, sayNo, tell, tellProblems } from "../output.ts";
import { unlockAtStart } from "../vault/unlock.ts";

export const DRAIN_MS = 10_000;

/** A server's log: one JSON object a line, or words for a person at a terminal. */
export const serverLog: Log = (level, message, fields) => {
  if (process.stderr.isTTY) logToStderr(level, message, fields);
  else tell(stringifyJson({ time: new Date().toISOString(), level, message, ...fields }));
};

function logProblems(problems: readonly Problem[]): void {
  if (process.stderr.isTTY) tellProblems(problems);
  else
    for (const { severity, message, code, at, hint } of problems)
      serverLog(severity, message, { code, at: place(at), hint });
}

/** Warnings go to the log. Errors are told as `check` tells them, and set the exit code. */
export function guardToServe({ guard, problems }: Compilation): Guard | undefined {
  if (guard === undefined) tellProblems(problems);
  else logProblems(problems);
  return guard ?? sayNo();
}

/** `asked` resolves at the first SIGTERM or SIGINT. `stop` fires `drainMs` later, or at the second. */
export function onShutdown(drainMs: number): { readonly asked: Promise<void>; readonly stop: AbortSignal } {
  const stop = new AbortController();
  let draining = false;
  const asked = new Promise<void>((resolve) => {
    const onSignal = (signal: string): void => {
      if (draining) return void stop.abort();
      draining = true;
      serverLog("info", "draining", { signal });
      setTimeout(() => stop.abort(), drainMs).unref();
      resolve();
    };
    process.on("SIGTERM", onSignal).on("SIGINT", onSignal);
  });
  return { asked, stop: stop.signal };
}

/** `roles` are those of `--callers`, which come into force with the guard. */
export type Reloaded = Compilation & { readonly roles?: Readonly<{ digest: string; adopt(): void }> };

/** SIGHUP compiles the files again. Under any profile but `local` others may write them, so they are read only once. */
function reloadOnHangup(gate: Gate, compile: () => Promise<Reloaded>): void {
  const record = (act: Omit<Act, "event">): Promise<Refusal | undefined> =>
    gate.state.audit.recordAct({ event: "reload", guard: gate.guard.digest, ...act }, operatorAt("process"));
  const keepOld = async (level: "warning" | "error", refusal: Refusal): Promise<void> => {
    await record({ refusal });
    gate.log(level, `not reloaded: ${refusal.error.message}`, { hint: refusal.error.hint });
  };
  const reload = async (): Promise<void> => {
    if (gate.guard.profile.kind !== "local")
      return keepOld("warning", denied("profile.ceiling", "only the profile local reloads", "restart remit"));
    const { guard, problems, roles } = await compile();
    logProblems(problems);
    if (guard === undefined)
      return keepOld(
        "error",
        invalid("guardfile.invalid", "the old guard stays", "mend what is logged above, and send SIGHUP again"),
      );
    const note = `the guard was ${gate.guard.digest}${roles ? `; the roles are ${roles.digest}` : ""}`;
    const unrecorded = await record({ guard: guard.digest, target: guard.name, note });
    if (unrecorded !== undefined)
      return gate.log("error", `not reloaded, as that could not be recorded: ${unrecorded.error.message}`);
    roles?.adopt();
    gate.reload(guard);
    const obstacle = await unlockAtStart(gate);
    if (obstacle !== undefined) gate.log("error", obstacle.error.message, { code: obstacle.error.code });
    gate.log("info", "reloaded", { digest: guard.digest, tools: guard.tools.size });
  };
  let last = Promise.resolve();
  process.on("SIGHUP", () => {
    last = last.then(reload).catch((error) => gate.log("error", `not reloaded: ${error}`));
  });
}

/** A server's life, to the end of the process. `serve` resolves when it is time to stop, and `last` follows the last call. */
export async function operate(
  gate: Gate,
  compile: () => Promise<Reloaded>,
  serve: () => Promise<void>,
  last?: () => Promise<unknown>,
): Promise<void> {
  reloadOnHangup(gate, compile);
  const obstacle = await unlockAtStart(gate);
  if (obstacle === undefined) await serve();
  else fail(obstacle);
  await gate.close();
  await last?.();
  // Once the output is written, whatever handle is still open.
  setTimeout(() => process.exit(), 250).unref();
}
