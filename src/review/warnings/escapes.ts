import { own } from "../../base/json.ts";
import { type Problem, type Span, warning } from "../../base/problem.ts";
import { listed, quoted } from "../../base/text.ts";
import type { Guard } from "../../model/guard.ts";
import type { Rule, Tool } from "../../model/tool.ts";
import { memoize } from "../language/language.ts";
import { everyTool } from "../reached.ts";

type Restriction = Extract<Rule, { kind: "set" | "glob" }>;

/** A `restrict` speaks for its whole wrap, where `options=` and `when` make the same rule for one field. */
function restrictionsOf(guard: Guard): (tool: Tool) => Restriction[] {
  const lines = new Map<string, readonly string[]>();
  const isRestrict = memoize(({ file, line, column }: Span): boolean => {
    if (!lines.has(file)) lines.set(file, guard.sources.get(file)?.split(/\r\n|[\r\n\f\v\u0085\u2028\u2029]/) ?? []);
    return /^"?restrict\b/.test(lines.get(file)?.[line - 1]?.slice(column - 1) ?? "");
  });
  return ({ rules }) =>
    rules.filter((rule) => rule.kind === "set" || rule.kind === "glob").filter(({ at }) => isRestrict(at));
}

function escapeOf(tool: Tool, rule: Restriction): Problem {
  const names = (rule.kind === "set" ? rule.inputs : [rule.input]).map((path) => path.at(-1) ?? "");
  const inputs = listed(names.map(quoted), "or");
  const unseen = rule.kind === "glob" && own(tool.schema.properties, names[0] ?? "") !== undefined;
  const why = unseen ? `has ${inputs} outside its path, where \`matches\` does not look` : `has no input ${inputs}`;
  const hint = unseen
    ? "`restrict INPUT in SET` binds every input of that name"
    : "restrict an input that it has; or, if it is meant to be free, move it to a wrap of its own";
  return warning(
    "restrict.escaped",
    tool.at,
    `${tool.name} ${why}, so its wrap's restriction does not hold it`,
    hint,
    rule.at,
  );
}

/** Tools that none of their wrap's restrictions holds. An action is held through its steps. */
export function escapedRestrictions(guard: Guard): Problem[] {
  const held = restrictionsOf(guard);
  const wrapOf = ({ wrap, effect }: Tool): string =>
    `${effect.kind} ${wrap} ${effect.kind === "http" && JSON.stringify(effect.base)}`;
  const tools = everyTool(guard).filter(
    ({ effect }) => effect.kind !== "action" && (effect.kind !== "upstream" || effect.method === "tools/call"),
  );
  const restrictions = new Map(tools.flatMap((tool) => held(tool).map((rule) => [wrapOf(tool), rule])));
  return tools.flatMap((tool) => {
    const rule = restrictions.get(wrapOf(tool));
    return rule === undefined || held(tool).length > 0 ? [] : [escapeOf(tool, rule)];
  });
}
