import { isRefusal } from "../../base/failure.ts";
import type { Capability } from "../../gate/capability.ts";
import type { Outcome } from "../../model/outcome.ts";
import type { Program } from "../../model/program.ts";
import { valuesOf } from "../../model/value.ts";
import { programOutcome } from "../../programs/outcome.ts";
import { checkForProgram } from "../../system/scoped-files.ts";
import type { Runner } from "../effects.ts";
import type { CommandRequest } from "./types.ts";

/** Output that goes straight out passes no redactor, so a program that holds a secret gets only a person's screen. */
function mayAttach({ env }: Program): boolean {
  const holdsSecret = env.some(([, template]) => valuesOf(template).length > 0);
  return !holdsSecret || (process.stdout.isTTY && process.stderr.isTTY);
}

async function run({ program, paths }: CommandRequest, capability: Capability): Promise<Outcome> {
  const { hiding, terminal } = capability;
  const refusal = paths.map(({ scope, path }) => checkForProgram(hiding, scope, path)).find(isRefusal);
  const launcher = refusal ?? (await capability.program());
  if (isRefusal(launcher)) return launcher;
  const ran = await launcher.run({ sharesStdin: terminal, attached: terminal && mayAttach(program) });
  return isRefusal(ran) ? ran : programOutcome(program, ran, capability);
}

export const createRunner = (): Runner<"command"> => ({ run });
