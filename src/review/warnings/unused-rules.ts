import { type Problem, type Span, warning } from "../../base/problem.ts";
import { quoted } from "../../base/text.ts";
import { reachesOf } from "../../kinds/policies.ts";
import { seesFiles } from "../../model/agent.ts";
import { everyTool, type Guard } from "../../model/guard.ts";
import { providersOf, type Reach } from "../../model/reach.ts";
import { inputPathsOf } from "../../model/rules.ts";
import type { Rule, Tool } from "../../model/tool.ts";
import { conditionsOn } from "../calls/conditions.ts";
import { pathKey, schemaAt, singleTypeOf } from "../calls/inputs.ts";
import { barred, exceptingNodes, hideLanguage, NOT_PLAIN } from "../calls/paths.ts";
import { globLanguage } from "../language/globs.ts";
import type { Language } from "../language/language.ts";
import { patternLanguage } from "../language/patterns.ts";
import { both, findText } from "../language/search.ts";

export const neverApplies = (at: Span, message: string, hint: string): Problem[] => [
  warning("rule.never-applies", at, message, hint),
];

/** Inputs on which rules and schema leave no value at all. */
function contradictions(tool: Tool): Problem[] {
  const paths = new Map(tool.rules.flatMap(inputPathsOf).map((path) => [pathKey(path), path]));
  return [...paths].flatMap(([key, path]) => {
    const rules = tool.rules.filter((rule) => inputPathsOf(rule).some((input) => pathKey(input) === key));
    const schema = schemaAt(tool.schema, path) || {};
    // One rule on any text has a value, or the compiler has said why not. Most guards end here, having loaded nothing.
    const simple =
      rules.length === 1 && singleTypeOf(schema) === "string" && (schema.enum ?? schema.pattern) === undefined;
    const malformed = rules.some(
      (rule) => rule.kind === "glob" && rule.globs.every(({ steps }) => steps === undefined),
    );
    if (simple || malformed || findText(conditionsOn(tool, path), ["example", "1"]) !== undefined) return [];
    const message = `no value of ${quoted(path.join("."))} passes this together with the input's type and other rules`;
    const hint = "all rules on an input must hold at once; put alternatives in one rule";
    return neverApplies(rules.at(-1)?.at ?? tool.at, message, hint);
  });
}

function unusedDenial(tool: Tool, rule: Extract<Rule, { kind: "pattern" }>): Problem[] {
  const others = conditionsOn({ ...tool, rules: tool.rules.filter((other) => other !== rule) }, rule.input);
  if (findText(both(others, { within: [patternLanguage(...rule.patterns)] })) !== undefined) return [];
  const hint = "check the pattern, or remove it";
  return neverApplies(rule.at, `no value that ${tool.name} otherwise takes matches this denial`, hint);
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

const HIDE_APPLIES: Readonly<Record<Reach["kind"], boolean>> = {
  folder: true,
  program: true,
  host: false,
  database: false,
};

/** A `hide` is about files, and does nothing to what an API or an upstream's own process returns. */
function unusedHide(guard: Guard): Problem[] {
  const touchesFiles = (tool: Tool): boolean => reachesOf(tool).some(({ kind }) => HIDE_APPLIES[kind]);
  if (seesFiles(guard.agent) || everyTool(guard).some(touchesFiles) || providersOf(guard.values).size > 0) return [];
  return guard.hiding.globs
    .filter(({ at }) => guard.sources.has(at.file))
    .flatMap(({ at }) =>
      neverApplies(at, "no tool here touches files, so this hides nothing", "hide does not filter an API's replies"),
    );
}

/** An exception takes paths out of its own node, and only those that no other `hide` has. */
function unusedExceptions(guard: Guard): Problem[] {
  const plain = hideLanguage(
    guard.hiding.globs.filter(({ except = [] }) => except.length === 0),
    false,
  );
  const nodes = exceptingNodes(guard).filter(({ globs }) => globs.every(({ trusted }) => trusted));
  return nodes.flatMap(({ globs, except, at }) =>
    except.flatMap((glob) => {
      const within = [globLanguage([glob]), hideLanguage(globs, true)];
      const isNone = (...outside: Language[]): boolean =>
        findText({ within, outside }, [glob.text.replace(/\*+/g, "example")]) === undefined;
      if (!isNone(NOT_PLAIN, plain)) return [];
      const [why, hint] = isNone(NOT_PLAIN)
        ? ["this hide covers no path that it matches", "correct it, or remove it"]
        : ["another hide covers every path that it matches", "give that hide the exception too, or remove this one"];
      return neverApplies(at, `the exception ${quoted(glob.text)} shows nothing: ${why}`, hint);
    }),
  );
}

/** Rules that can never apply, and grants that are wholly hidden. */
export function unusedRules(guard: Guard): Problem[] {
  const ofTool = (tool: Tool): Problem[] => [
    ...contradictions(tool),
    ...tool.rules.flatMap((rule) => {
      if (rule.kind === "pattern" && rule.mode === "deny") return unusedDenial(tool, rule);

      return rule.kind === "path" ? hiddenGrant(guard, tool, rule) : [];
    }),
  ];
  const trusted = everyTool(guard).filter((tool) => tool.trusted);
  return [...trusted.flatMap(ofTool), ...unusedHide(guard), ...unusedExceptions(guard)];
}
