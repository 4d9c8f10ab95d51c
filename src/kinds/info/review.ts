import { sampleCall } from "../../review/calls/witness.ts";
import { byField } from "../../review/diff/change.ts";
import { factsOf, NO_FLOWS, SAID } from "../../review/facts.ts";
import type { Reviewer } from "../reviewers.ts";

export const infoReviewer: Reviewer<"info"> = {
  describe: ({ tool }) => ({ kind: "info", facts: factsOf(tool.effect, { kind: SAID }) }),
  compare: (before, after) => byField("what it does", before.tool.effect, after.tool.effect, {}),
  rules: null,
  sample: sampleCall,
  flows: () => NO_FLOWS,
  warnings: () => [],
  restrictGroup: () => undefined,
  argumentsIn: () => undefined,
  grantLine: () => undefined,
};
