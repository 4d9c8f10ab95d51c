import type { InputPath } from "../../base/schema/schema.ts";
import type { SetRule } from "../../model/rules.ts";
import type { Tool } from "../../model/tool.ts";
import { fits, UNDECIDED, type Wanted } from "../language/search.ts";
import { conditionsOn, rowsOf } from "./conditions.ts";
import { isPlain, pathKey } from "./inputs.ts";

/** Texts for some inputs, by the `pathKey` of their paths. */
export type Choice = ReadonlyMap<string, string>;

const MAX_ROWS = 2_000_000;

export function tupleRules(tool: Tool): SetRule[] {
  return tool.rules.filter((rule) => rule.kind === "set").filter(({ inputs }) => inputs.length > 1);
}

/** The member that these values of a rule's inputs spell, whether or not the set has it. */
export function memberFor({ separators }: SetRule, texts: readonly (string | undefined)[]): string {
  return texts.reduce<string>((member, text, at) => `${member}${text}${separators[at + 1]}`, separators[0] ?? "");
}

/** Every way to extend `given` with one member for each of `rules`, under all that the tool asks of single inputs. */
export function* choices(tool: Tool, rules: readonly SetRule[], given: Choice): Generator<Choice | typeof UNDECIDED> {
  const known = new Map<string, Wanted>();
  const asked = (path: InputPath): Wanted => {
    const wanted = known.get(pathKey(path)) ?? conditionsOn(tool, path);
    known.set(pathKey(path), wanted);
    return wanted;
  };
  let budget = MAX_ROWS;
  function* extend([rule, ...rest]: readonly SetRule[], choice: Choice): Generator<Choice> {
    if (rule === undefined) return yield choice;
    const keys = rule.inputs.map(pathKey);
    if (keys.every((key) => choice.has(key))) {
      const texts = keys.map((key) => choice.get(key));
      if (rule.set.members.has(memberFor(rule, texts))) yield* extend(rest, choice);
      return;
    }
    const wanted = rule.inputs.map(asked);
    for (const row of rowsOf(rule)) {
      if (budget-- < 0) return;
      if (!keys.every((key, at) => (choice.get(key) ?? row[at]) === row[at])) continue;
      if (!wanted.every((conditions, at) => fits(conditions, row[at] ?? ""))) continue;
      yield* extend(rest, new Map([...choice, ...keys.map((key, at): [string, string] => [key, row[at] ?? ""])]));
    }
  }
  yield* extend(rules, given);
  if (budget < 0) yield UNDECIDED;
}

/** Tells whether the tool's tuples leave room for these texts at `paths`. Where it cannot tell, it says yes. */
export function roomFor(tool: Tool, paths: readonly InputPath[]): (texts: readonly string[]) => boolean {
  const keys = paths.map(pathKey);
  const touching = tupleRules(tool).filter(({ inputs }) => inputs.some((path) => keys.includes(pathKey(path))));
  // Lists pair up in ways that one value for each input cannot stand for.
  const rules = touching.filter(({ inputs }) => inputs.every((path) => isPlain(tool.schema, path)));
  const bound = new Set(rules.flatMap(({ inputs }) => inputs.map(pathKey)));
  const shape = (texts: readonly (string | undefined)[]): string =>
    JSON.stringify(texts.filter((_, at) => bound.has(keys[at] ?? "")));
  const seen = new Set<string>();
  for (const choice of choices(tool, rules, new Map())) {
    if (choice === UNDECIDED) return () => true;
    seen.add(shape(keys.map((key) => choice.get(key))));
  }
  return (texts) => seen.has(shape(texts));
}
