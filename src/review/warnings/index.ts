import type { Problem } from "../../base/problem.ts";
import { programRunners } from "../../kinds/command/review/warnings.ts";
import type { Guard } from "../../model/guard.ts";
import { escapedRestrictions } from "./escapes.ts";
import { exfiltrationRisk } from "./exfiltration.ts";
import { misleadingGlobs } from "./globs.ts";
import { unusedRules } from "./unused-rules.ts";

/** What authors get wrong that only the whole compiled guard shows. */
export function warningsFor(guard: Guard): Problem[] {
  return [unusedRules, misleadingGlobs, escapedRestrictions, programRunners, exfiltrationRisk].flatMap((find) =>
    find(guard),
  );
}
