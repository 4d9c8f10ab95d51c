import { type Problem, type Span, warning } from "../../base/problem.ts";
import { quoted } from "../../base/text.ts";
import { checkRule, ruleWords } from "../../decide/rules.ts";
import { takesFlag } from "../../kinds/command/review/flag-gaps.ts";
import { argvRules, askedOf } from "../../kinds/command/review/sample.ts";
import type { Guard } from "../../model/guard.ts";
import type { Rule, Tool } from "../../model/tool.ts";
import { conditionsOn } from "../calls/conditions.ts";
import { pathKey, schemaAt, singleTypeOf } from "../calls/inputs.ts";
import { barred, NOT_PLAIN } from "../calls/paths.ts";
import { brief } from "../diff/change.ts";
import { globLanguage } from "../language/globs.ts";
import { patternLanguage } from "../language/patterns.ts";
import { both, findText } from "../language/search.ts";
import { everyTool } from "../reached.ts";

const never = (at: Span, message: string, hint: string): Problem[] => [
  warning("rule.never-applies", at, message, hint),
];

const inputsOf = (rule: Rule): readonly (readonly string[])[] =>
  rule.kind === "set" ? rule.inputs : rule.kind === "glob" || rule.kind === "pattern" ? [rule.input] : [];

/** Inputs on which rules and schema leave no value at all. */
function contradictions(tool: Tool): Problem[] {
  const paths = new Map(tool.rules.flatMap(inputsOf).map((path) => [pathKey(path), path]));
  return [...paths].flatMap(([key, path]) => {
    const rules = tool.rules.filter((rule) => inputsOf(rule).some((input) => pathKey(input) === key));
    const schema = schemaAt(tool.schema, path) || {};
    // One rule on any text has a value, or the compiler has said why not. Most guards end here, having loaded nothing.
    const simple =
      rules.length === 1 && singleTypeOf(schema) === "string" && (schema.enum ?? schema.pattern) === undefined;
    const malformed = rules.some(
      (rule) => rule.kind === "glob" && rule.globs.every(({ steps }) => steps === undefined),
    );
    if (simple || malformed || findText(conditionsOn(tool, path), ["example", "1"]) !== undefined) return [];
    const message = `no value of ${quoted(path.join("."))} passes this together with the input's type and other rules`;
    return never(
      rules.at(-1)?.at ?? tool.at,
      message,
      "all rules on an input must hold at once; put alternatives in one rule",
    );
  });
}

function unusedDenial(tool: Tool, rule: Extract<Rule, { kind: "pattern" }>): Problem[] {
  const others = conditionsOn({ ...tool, rules: tool.rules.filter((other) => other !== rule) }, rule.input);
  if (findText(both(others, { within: [patternLanguage(...rule.patterns)] })) !== undefined) return [];
  return never(
    rule.at,
    `no value that ${tool.name} otherwise takes matches this denial`,
    "check the pattern, or remove it",
  );
}

function unusedArgvRule(guard: Guard, tool: Tool, rule: Extract<Rule, { kind: "argv" }>): Problem[] {
  const { effect } = tool;
  if (effect.kind !== "command") return [];
  const words = brief(ruleWords(rule));
  if (rule.test === "when" && findText(askedOf(tool, rule.selector), ["example"]) === undefined)
    return never(
      rule.at,
      `no argument passes this and the other guards of ${tool.name}`,
      "put alternatives in one guard",
    );
  // A wrap's guard is on all its grants, and need not bear on each.
  const own = (): boolean =>
    everyTool(guard).every((other) => other === tool || !other.rules.some(({ at }) => at === rule.at));
  const sealed = !effect.free && effect.inputs.length === 0;
  if (sealed && ["allow-flag", "deny-flag", "deny-when"].includes(rule.test) && own())
    return never(
      rule.at,
      `${tool.name} takes no arguments, so "${words}" has nothing to check`,
      "remove this, or `sealed`",
    );
  if (rule.test === "allow-flag") {
    const denials = argvRules(tool).filter(({ test }) => test === "deny-flag");
    const denied = rule.flags.filter((flag) =>
      denials.some((one) => checkRule(one, { args: [flag] }, { guard, tool })),
    );
    return denied.flatMap((flag) =>
      never(rule.at, `${quoted(flag)} is also denied, and a denial wins`, "remove one of the two"),
    );
  }
  if (rule.test !== "when" || rule.selector.of !== "flag" || !effect.free) return [];
  const { flag } = rule.selector;
  const pinned = argvRules(tool).some((other) => other.test === "pin" && other.flag === flag);
  const spellings = [flag, ...effect.grammar.valued.filter((names) => names.includes(flag)).flat()];
  if (pinned || spellings.some((one) => takesFlag({ guard, tool }, one))) return [];
  return never(
    rule.at,
    `this needs ${quoted(flag)}, which ${tool.name} does not allow`,
    `add: allow-flag ${quoted(flag)}`,
  );
}

function hiddenGrant(guard: Guard, tool: Tool, rule: Extract<Rule, { kind: "path" }>): Problem[] {
  const outside = [NOT_PLAIN, ...barred(guard, rule)];
  const dead = rule.globs.filter((glob) => {
    const likely = glob.text.replace(/\*+/g, "example");
    return findText({ within: [globLanguage([glob])], outside }, [likely]) === undefined;
  });
  const state = rule.access === "write" ? "hidden or unwritable" : "hidden";
  const hint = "a hidden path stays hidden whatever grants it; remove this, or narrow the `hide`";
  if (dead.length === rule.globs.length)
    return [warning("grant.hidden", rule.at, `every path of ${tool.name} is ${state}, so it can reach nothing`, hint)];
  return dead.map(({ text }) =>
    warning("grant.hidden", rule.at, `every path that ${quoted(text)} matches is ${state}`, hint),
  );
}

/** A `hide` is about files, and does nothing to what an API or an upstream's own process returns. */
function unusedHide(guard: Guard): Problem[] {
  const touchesFiles = ({ effect }: Tool): boolean =>
    effect.kind === "file" ||
    effect.kind === "command" ||
    (effect.kind === "http" && effect.body?.files !== undefined) ||
    (effect.kind === "upstream" && effect.upstream.server.transport === "stdio");
  if (everyTool(guard).some(touchesFiles)) return [];
  return guard.hiding.globs
    .filter(({ at }) => guard.sources.has(at.file))
    .flatMap(({ at }) =>
      never(at, "no tool here touches files, so this hides nothing", "hide does not filter an API's replies"),
    );
}

/** Rules that can never apply, and grants that are wholly hidden. */
export function unusedRules(guard: Guard): Problem[] {
  const ofTool = (tool: Tool): Problem[] => [
    ...contradictions(tool),
    ...tool.rules.flatMap((rule) => {
      if (rule.kind === "pattern" && rule.mode === "deny") return unusedDenial(tool, rule);
      if (rule.kind === "argv") return unusedArgvRule(guard, tool, rule);
      return rule.kind === "path" ? hiddenGrant(guard, tool, rule) : [];
    }),
  ];
  return [
    ...everyTool(guard)
      .filter(({ trusted }) => trusted)
      .flatMap(ofTool),
    ...unusedHide(guard),
  ];
}
