import { quoted } from "../../../../../base/text.ts";
import { checkInputRule } from "../../../../../decide/input-rules.ts";
import type { PatternRule } from "../../../../../model/rules.ts";
import type { Tool } from "../../../../../model/tool.ts";
import type { HttpEffect, Parameter } from "../../../types.ts";
import { pathSegments } from "../convention.ts";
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

/** Paths as segments, with `{}` for each value. `spanning` are the places of our `{+name}` values. */
type Paths = Readonly<{ ours: readonly string[]; denied: readonly string[]; spanning: readonly number[] }>;

/** The value at `at` must not spell any of these runs of the denied path's segments. */
type Overlap = { readonly at: number; readonly runs: readonly (readonly string[])[] };

/**
 * Whether our fixed segments agree with the denied path. Those before the first value that spans are lined up from the
 * left, and those after the last from the right. Between two such values nothing is known, so all may agree.
 */
function linesUp({ ours, denied, spanning }: Paths): boolean {
  const extra = denied.length - ours.length;
  if (extra < 0 || (extra > 0 && spanning.length === 0)) return false;
  const [first = ours.length, last = ours.length] = [spanning[0], spanning.at(-1)];
  return ours.every((segment, at) =>
    at < first ? couldBe(segment, denied[at]) : at <= last || couldBe(segment, denied[at + extra]),
  );
}

/** `/users/{name}` against `/users/search`: the last value that stands where the denied path has a fixed word. */
function overlapOfEqualLength({ ours, denied }: Paths): Overlap {
  const at = ours.findLastIndex((segment, index) => segment === "{}" && denied[index] !== "{}");
  return { at, runs: [denied.slice(at, at + 1)] };
}

/**
 * `/users/{+name}` against `/users/{}/keys`: the last value that spans takes the extra segments, so it must not be
 * `{}/keys`. An earlier one may take some of them instead, and then each shorter ending is denied too: `keys`.
 */
function overlapBySpanning({ ours, denied, spanning }: Paths): Overlap {
  const at = spanning.at(-1) ?? 0;
  const whole = denied.slice(at, at + 1 + denied.length - ours.length);
  return { at, runs: spanning.length === 1 ? [whole] : whole.map((_, from) => whole.slice(from)) };
}

/** The value by which this effect could come to the denied path, if there is one. */
function deniedValue({ path, parameters }: HttpEffect, denied: readonly string[]): DeniedValue | undefined {
  const segments = pathSegments(path);
  const spanning = segments.flatMap((segment, at) => (segment.includes("{+") ? [at] : []));
  const paths = { ours: blank(path), denied, spanning };
  if (!linesUp(paths)) return undefined;
  const { at, runs } = denied.length === paths.ours.length ? overlapOfEqualLength(paths) : overlapBySpanning(paths);
  const parameter = parameters.find((one) => one.in === "path" && segments[at]?.replace("+", "") === `{${one.name}}`);
  const pattern = runs.map(patternOf).join("|");
  return (
    parameter && { parameter, pattern: `(?is)^${denied.length === paths.ours.length ? pattern : `(?:${pattern})`}/?$` }
  );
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
