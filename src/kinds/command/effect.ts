import { isRefusal } from "../../base/failure.ts";
import { type Permit, spend } from "../../decide/decide.ts";
import type { Means } from "../../gate/capability/index.ts";
import type { Outcome } from "../../model/outcome.ts";
import { valuesOf } from "../../model/value.ts";
import { launch, prepare } from "../../programs/launch.ts";
import { outcomeOf } from "../../programs/outcome.ts";
import { runAttached, runProcess } from "../../system/run.ts";
import type { CommandRequest } from "./types.ts";

/** Output that goes straight out passes no redactor, so a program that holds a secret gets only a person's screen. */
function mayAttach({ env }: CommandRequest): boolean {
  const holdsSecret = env.some(([, template]) => valuesOf(template).length > 0);
  return !holdsSecret || (process.stdout.isTTY && process.stderr.isTTY);
}

export async function runCommand(permit: Permit<CommandRequest>, means: Means): Promise<Outcome> {
  const request = spend(permit);
  const { limits } = permit;
  const { signal, terminal } = means;
  const program = await prepare(request, means);
  if (isRefusal(program)) return program;
  if (request.git !== undefined) {
    const { runGit } = await import("../git/effect/index.ts");
    return runGit({ program, request, limits, means }, request.git);
  }
  const bounds = { timeoutMs: limits.timeoutMs, maxBytes: limits.bodyBytes, signal, sharesStdin: terminal };
  const ran = await launch(program, request, means, (confined) =>
    terminal && mayAttach(request) ? runAttached(confined, signal) : runProcess(confined, bounds),
  );
  return isRefusal(ran) ? ran : outcomeOf(request.bin, ran, limits, means);
}
