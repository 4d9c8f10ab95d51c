import type { Problem } from "../../base/problem.ts";
import { reviewerOf } from "../../kinds/reviewers.ts";
import { everyTool, type Guard } from "../../model/guard.ts";
import { escapedRestrictions } from "./escapes.ts";
import { exfiltrationRisk } from "./exfiltration.ts";
import { misleadingGlobs } from "./globs.ts";
import { unusedRules } from "./unused-rules.ts";

/** What authors get wrong that only the whole compiled guard shows. */
export function warningsFor(guard: Guard): Problem[] {
  const ofKinds = (): Problem[] => everyTool(guard).flatMap((tool) => reviewerOf(tool).warnings({ guard, tool }));
  return [unusedRules, misleadingGlobs, escapedRestrictions, ofKinds, exfiltrationRisk].flatMap((find) => find(guard));
}
