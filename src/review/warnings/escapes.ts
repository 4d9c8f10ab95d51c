import { own } from "../../base/json.ts";
import { type Problem, warning } from "../../base/problem.ts";
import { type InputPath, requiredOf } from "../../base/schema/schema.ts";
import { listed, quoted } from "../../base/text.ts";
import { namedInDocument } from "../../decide/flow/keep.ts";
import { reviewerOf } from "../../kinds/reviewers.ts";
import { everyTool, type Guard } from "../../model/guard.ts";
import { type GlobRule, inputPathsOf, type SetRule } from "../../model/rules.ts";
import type { Tool } from "../../model/tool.ts";

import { schemaAt } from "../calls/inputs.ts";

type Restricting = SetRule | GlobRule;

/** A `restrict` speaks for its whole wrap, where `options=` and `when` make the same rule for one field. */
function restrictionsOf({ rules }: Tool): Restricting[] {
  return rules.filter((rule) => rule.kind === "set" || rule.kind === "glob").filter(({ restrict }) => restrict);
}

/** The names in the `restrict`. In a fixed document they are those of arguments, which any variable may fill. */
function namesOf(held: Tool, rule: Restricting): string[] {
  const inputs = inputPathsOf(rule).map((path) => path.at(-1) ?? "");
  const sent = inputs.map((name) => String(own(held.wireNames, name) ?? name));
  return namedInDocument(held, sent) ? sent : inputs;
}

function escapeOf(tool: Tool, rule: Restricting, names: readonly string[]): Problem {
  const inputs = listed(names.map(quoted), "or");
  const unseen = rule.kind === "glob" && !rule.like && own(tool.schema.properties, names[0] ?? "") !== undefined;
  const why = unseen ? `has ${inputs} outside its path, where \`matches\` does not look` : `has no input ${inputs}`;
  const hint = unseen
    ? "`restrict INPUT in SET` binds every input of that name"
    : "restrict an input that it has; or, if it is meant to be free, move it to a wrap of its own";
  const message = `${tool.name} ${why}, so its wrap's restriction does not hold it`;
  return warning("restrict.escaped", tool.at, message, hint, rule.at);
}

/** A nested input is required only where the object around it is given. */
export function optionalRestrictions(guard: Guard): Problem[] {
  const optionalAround = ({ schema }: Tool, path: InputPath): string | undefined => {
    const at = path.slice(0, -1).findIndex((name, depth) => {
      const holder = schemaAt(schema, path.slice(0, depth)) || {};
      return own(holder.properties, name) !== undefined && !requiredOf(holder).includes(name);
    });
    return at < 0 ? undefined : path.slice(0, at + 1).join(".");
  };
  return everyTool(guard).flatMap((tool) => {
    const rules = tool.trusted ? restrictionsOf(tool) : [];
    const around = rules.flatMap(inputPathsOf).map((path) => optionalAround(tool, path));
    if (around[0] === undefined || around.includes(undefined)) return [];
    const message = `a call of ${tool.name} may leave out ${quoted(around[0])}, and then its wrap's restriction has nothing to hold`;
    const hint = "make that input required, if leaving it out means everything";
    return warning("restrict.optional", tool.at, message, hint, rules[0]?.at);
  });
}

/** Tools that none of their wrap's restrictions holds. */
export function escapedRestrictions(guard: Guard): Problem[] {
  const grouped = everyTool(guard)
    .filter(({ trusted }) => trusted)
    .map((tool) => [tool, reviewerOf(tool).restrictGroup(tool)] as const);
  const byGroup = new Map(
    grouped.flatMap(([held, group]) => restrictionsOf(held).map((rule) => [`${group} ${held.wrap}`, { held, rule }])),
  );
  return grouped.flatMap(([tool, group]) => {
    const other = group === undefined ? undefined : byGroup.get(`${group} ${tool.wrap}`);
    if (other === undefined || restrictionsOf(tool).length > 0) return [];
    const names = namesOf(other.held, other.rule);
    // The compiler has checked the values that a document gives itself.
    return namedInDocument(tool, names) ? [] : [escapeOf(tool, other.rule, names)];
  });
}
