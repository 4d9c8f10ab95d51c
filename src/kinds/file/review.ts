import { sampleCall } from "../../review/calls/witness.ts";
import { byField, SKIP } from "../../review/diff/change.ts";
import { doesSomethingElse } from "../../review/diff/values.ts";
import { factsOf, NO_FLOWS, SAID } from "../../review/facts.ts";
import type { Reviewer } from "../reviewers.ts";

export const fileReviewer: Reviewer<"file"> = {
  describe: ({ tool }) => ({ kind: "file", facts: factsOf(tool.effect, { kind: SAID, verb: SAID, scope: SAID }) }),
  // The tool's path rule has its scope too.
  compare: (before, after) =>
    byField("its files", before.tool.effect, after.tool.effect, {
      verb: () => [doesSomethingElse(before, after)],
      scope: SKIP,
    }),
  rules: null,
  sample: sampleCall,
  flows: ({ trait }) => ({ ...NO_FLOWS, readsPrivate: trait === "reads" }),
  warnings: () => [],
  restrictGroup: () => "file",
  argumentsIn: ({ effect: { verb } }, target) =>
    target.startsWith(`${verb} `) ? { path: target.slice(verb.length + 1) } : undefined,
  grantLine: () => undefined,
};
