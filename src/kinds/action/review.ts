import { added } from "../../base/alike.ts";
import { type JsonObject, own } from "../../base/json.ts";
import { requiredOf, scalarText } from "../../base/schema/schema.ts";
import { listed } from "../../base/text.ts";
import { findTool } from "../../model/guard.ts";
import { conditionsOn } from "../../review/calls/conditions.ts";
import { withText } from "../../review/calls/inputs.ts";
import { completed } from "../../review/calls/sample.ts";
import { sampleCall } from "../../review/calls/witness.ts";
import { byField, type Finding, unknown, wider } from "../../review/diff/change.ts";
import { factsOf, NO_FLOWS, said } from "../../review/facts.ts";
import { globLanguage } from "../../review/language/globs.ts";
import { both, findText, fits } from "../../review/language/search.ts";
import type { Reviewer, Side } from "../reviewers.ts";
import { actionPolicy } from "./policy/index.ts";

/** Each step passes the gate as a call of its own tool, and that tool is compared by itself. */
function compare(before: Side<"action">, after: Side<"action">): Finding[] {
  const more = [...new Set(added(actionPolicy.steps(before.tool.effect), actionPolicy.steps(after.tool.effect)))];
  return byField("its action", before.tool.effect, after.tool.effect, {
    steps: () => [
      more.length > 0
        ? wider("scope", `now also calls ${listed(more, "and")} in its steps`)
        : unknown("scope", "now takes other steps, or gives them other values"),
    ],
  });
}

/** The required inputs, as the action's own rules and the tools of its steps would have them. */
function stepInputs({ guard, tool }: Side<"action">): JsonObject {
  let partial: JsonObject = {};
  for (const step of tool.effect.steps.toReversed()) {
    const called = findTool(guard, step.tool);
    const sample = called === undefined ? {} : completed(called, {});
    for (const { inputs, value } of step.args) {
      const texts = inputs.map((input) => scalarText(own(sample, input)));
      if (value.from !== "input" || texts.includes(undefined) || !requiredOf(tool.schema).includes(value.name))
        continue;
      const text = texts.join("/");
      if (fits(conditionsOn(tool, [value.name]), text)) partial = withText(tool.schema, [value.name], text, partial);
    }
  }
  const rules = tool.rules.filter((rule) => rule.kind === "any-match");
  for (const { input } of rules) {
    const within = rules.filter((rule) => rule.input === input).map(({ globs }) => globLanguage(globs));
    const text = findText(both(conditionsOn(tool, [input]), { within }), ["example"]);
    if (typeof text === "string") partial = withText(tool.schema, [input], text, partial);
  }
  return partial;
}

export const actionReviewer: Reviewer<"action"> = {
  describe: ({ tool }) => ({
    kind: "action",
    facts: factsOf(tool.effect, {
      ...said("kind", "steps", "gives"),
      failWhen: (expression) => `fails when ${expression}`,
    }),
  }),
  compare,
  rules: null,
  sample: (side, partial) => sampleCall(side, { ...stepInputs(side), ...partial }),
  // An action has the flows of its steps, and is held to `restrict` through them.
  flows: ({ name }) => ({ ...NO_FLOWS, topic: name }),
  restrictGroup: () => undefined,
  warnings: () => [],
  argumentsIn: () => undefined,
  grantLine: () => undefined,
};
