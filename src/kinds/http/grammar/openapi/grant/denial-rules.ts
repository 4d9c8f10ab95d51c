import { quoted } from "../../../../../base/text.ts";
import { checkInputRule, type PatternRule } from "../../../../../decide/rules.ts";
import type { Tool } from "../../../../../model/tool.ts";
import type { HttpEffect, Parameter } from "../../../types.ts";
import { segmentsOf } from "../convention.ts";
import { blank, type Never } from "./denials.ts";
import { wordsFor } from "./resolver.ts";

// A value can spell out a denied operation: `/users/{name}` with `search` is `/users/search`, and `/users/{+name}` with
// `ann/keys` is `/users/{name}/keys`.

/** A path value, and the pattern that it must not match. */
type DeniedValue = { readonly parameter: Parameter; readonly pattern: string };

const couldBe = (mine: string, theirs = ""): boolean => mine === theirs || mine === "{}" || theirs.includes("{}");
const patternOf = (segments: readonly string[]): string =>
  segments
    .join("/")
    .split("{}")
    .map((fixed) => fixed.replace(/[^\w/\u0080-\uffff]/g, "\\$&"))
    .join("[^/]+");

/** The value by which this effect could come to the denied path, if there is one. */
function deniedValue({ path, parameters }: HttpEffect, theirs: readonly string[]): DeniedValue | undefined {
  const [own, mine] = [segmentsOf(path), blank(path)];
  const way = (at: number, pattern: string): DeniedValue | undefined => {
    const parameter = parameters.find((one) => one.in === "path" && own[at]?.replace("+", "") === `{${one.name}}`);
    return parameter && { parameter, pattern: `(?is)^${pattern}/?$` };
  };
  const spare = theirs.length - mine.length;
  const spans = own.flatMap((segment, at) => (segment.includes("{+") ? [at] : []));
  const [first = mine.length, last = mine.length] = [spans[0], spans.at(-1)];
  if (spare < 0 || (spare > 0 && spans.length === 0)) return undefined;
  // Between two values that span, nothing is known to line up.
  const fits = mine.every((one, at) =>
    at < first ? couldBe(one, theirs[at]) : at <= last || couldBe(one, theirs[at + spare]),
  );
  if (!fits) return undefined;
  if (spare === 0) {
    const at = mine.findLastIndex((one, index) => one === "{}" && theirs[index] !== "{}");
    return way(at, patternOf(theirs.slice(at, at + 1)));
  }
  const starts = first === last ? [last] : Array.from({ length: spare + 1 }, (_, more) => last + more);
  return way(last, `(?:${starts.map((start) => patternOf(theirs.slice(start, last + spare + 1))).join("|")})`);
}

/** Adds the rules that keep a tool's path values from spelling out a denied operation. */
export function addDenialRules(nevers: readonly Never[], tool: Tool): Tool {
  const { effect } = tool;
  if (effect.kind !== "http") return tool;
  const rules = nevers.flatMap((never) =>
    never.routes.flatMap(({ method, path }): PatternRule[] => {
      const way = method === effect.method ? deniedValue(effect, blank(path)) : undefined;
      if (way === undefined) return [];
      const { input, pinned } = way.parameter;
      const { node } = never;
      const rule: PatternRule = { kind: "pattern", mode: "deny", input: [input], patterns: [way.pattern], at: node.at };
      if (pinned === undefined) return [rule];
      const message = `${quoted(tool.name)} pins ${quoted(input)} to a path that ${wordsFor(never)} denies`;
      if (checkInputRule(rule, { [input]: pinned }) !== undefined)
        node.error("pin.value", message, "pin another value, or write `override can`", tool.at);
      return [];
    }),
  );
  return { ...tool, rules: [...tool.rules, ...rules] };
}
