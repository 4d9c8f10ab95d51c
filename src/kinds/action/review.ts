import { listed, quoted } from "../../base/text.ts";
import type { Tool } from "../../model/tool.ts";
import { conditionsOn } from "../../review/calls/conditions.ts";
import { withText } from "../../review/calls/inputs.ts";
import { added, byField, SKIP } from "../../review/diff/alike.ts";
import { brief, type Finding, type Gap, shown, unknown, wider } from "../../review/diff/change.ts";
import { globLanguage } from "../../review/language/globs.ts";
import { both, findText } from "../../review/language/search.ts";
import type { ActionEffect } from "./types.ts";

const toolsOf = ({ steps }: ActionEffect): string[] => [...new Set(steps.map(({ tool }) => tool))];

/** Each step passes the gate as a call of its own tool, and that tool is compared by itself. */
export function compareAction(was: ActionEffect, now: ActionEffect): Finding[] {
  const more = added(toolsOf(was), toolsOf(now));
  return byField("its action", was, now, {
    // With the calls that they refuse.
    demands: SKIP,
    steps: () => [
      more.length > 0
        ? wider("scope", `now also calls ${listed(more, "and")} in its steps`)
        : unknown("scope", "now takes other steps, or gives them other values"),
    ],
  });
}

/** The calls that `after` may allow and a `matches` of the action `before` refuses. */
export function demandGaps(before: Tool, after: Tool): Gap[] {
  if (before.effect.kind !== "action" || after.effect.kind !== "action") return [];
  const { demands } = after.effect;
  return before.effect.demands.flatMap(({ input, list, globs }): Gap[] => {
    const beyond = both(conditionsOn(after, [input]), { outside: [globLanguage(globs)] });
    const twins = demands.filter((other) => other.input === input && other.list === list);
    // Of a list, each demand may be met by another value, so one alone must imply the old one.
    const found = twins.map((twin) => findText(both(beyond, { within: [globLanguage(twin.globs)] }), ["example"]));
    if (twins.length === 0) found.push(findText(beyond, ["example"]));
    if (found.includes(undefined) && (twins.length > 0 || !list)) return [];
    const calls = found.filter((text) => typeof text === "string").map((text) => withText(after.schema, [input], text));
    const rule = brief(
      `${input} must match ${listed(
        globs.map(({ text }) => quoted(text)),
        "or",
      )}`,
    );
    return [
      { weight: "scope", verb: "take", what: `other values of ${shown(input)}`, rule, candidates: [...calls, {}] },
    ];
  });
}
