import { alike, gained } from "../../base/alike.ts";
import type { JsonObject } from "../../base/json.ts";
import { listed } from "../../base/text.ts";
import { setRuleWords, splitMember } from "../../decide/sets.ts";
import type { SetRule } from "../../model/rules.ts";
import type { Tool } from "../../model/tool.ts";
import { columnOf, conditionsOn } from "../calls/conditions.ts";
import { isPlain, pathKey, withText } from "../calls/inputs.ts";
import { choices, memberFor, roomFor, tupleRules } from "../calls/tuples.ts";
import { both, findText, fits, UNDECIDED } from "../language/search.ts";
import { brief, type Gap, shown, some } from "./change.ts";
import { nameOf } from "./value-gaps.ts";

const MAX_CANDIDATES = 20;

function callFor(after: Tool, { inputs }: SetRule, texts: readonly (string | undefined)[]): JsonObject {
  return inputs.reduce<JsonObject>((partial, path, at) => withText(after.schema, path, texts[at] ?? "", partial), {});
}

/** Where the same inputs are bound to a set on both sides, only the members that it gained need a look. */
export function memberGaps(after: Tool, rule: SetRule): Gap[] | undefined {
  const twin = after.rules.find(
    (other) => other.kind === "set" && alike([other.inputs, other.separators], [rule.inputs, rule.separators]),
  );
  if (twin?.kind !== "set") return undefined;
  const fresh = gained(rule.set.members, twin.set.members);
  if (fresh.length === 0) return [];
  const others = { ...after, rules: after.rules.filter((other) => other !== twin) };
  const wanted = rule.inputs.map((path) => conditionsOn(others, path));
  const room = roomFor(others, rule.inputs);
  const usable = (member: string): boolean => {
    const texts = splitMember(rule.separators, member);
    return texts !== undefined && wanted.every((conditions, at) => fits(conditions, texts[at] ?? "")) && room(texts);
  };
  const members = fresh.filter(usable);
  const candidates = members
    .slice(0, MAX_CANDIDATES)
    .map((member) => callFor(after, rule, splitMember(rule.separators, member) ?? []));
  return members.length === 0 ? [] : [{ weight: "member", verb: "reach", what: some(members), candidates }];
}

function* product([list, ...rest]: readonly (readonly string[])[]): Generator<string[]> {
  if (list === undefined) return yield [];
  for (const text of list) for (const more of product(rest)) yield [text, ...more];
}

/** The values of a tuple's inputs that are worth a try: one that no member has, and those that members have. */
function valuesToTry(after: Tool, rule: SetRule, index: number): string[] | typeof UNDECIDED {
  const wanted = conditionsOn(after, rule.inputs[index] ?? []);
  const column = columnOf(rule, index);
  const stranger = findText(both(wanted, { outside: [column] }), ["example", "1"]);
  if (stranger === UNDECIDED) return UNDECIDED;
  return stranger === undefined ? [...(column.words ?? [])].filter((text) => fits(wanted, text)) : [stranger];
}

function strayTuple(after: Tool, rule: SetRule): string[] | undefined | typeof UNDECIDED {
  const keys = rule.inputs.map(pathKey);
  const bound = tupleRules(after).filter(({ inputs }) => inputs.some((path) => keys.includes(pathKey(path))));
  const boundKeys = bound.flatMap(({ inputs }) => inputs.map(pathKey));
  const free = keys.map((key, at) => (boundKeys.includes(key) ? [] : valuesToTry(after, rule, at)));
  const lists = free.filter((list) => list !== UNDECIDED);
  if (lists.length < free.length) return UNDECIDED;
  if (keys.some((key, at) => !boundKeys.includes(key) && lists[at]?.length === 0)) return undefined;
  for (const choice of choices(after, bound, new Map())) {
    if (choice === UNDECIDED) return UNDECIDED;
    const tried = keys.map((key, at) => (choice.has(key) ? [choice.get(key) ?? ""] : (lists[at] ?? [])));
    // Each tuple that passes is another member, so this ends within the size of the set.
    for (const texts of product(tried)) {
      const member = memberFor(rule, texts);
      if (!rule.set.members.has(member) || !alike(splitMember(rule.separators, member), texts)) return texts;
    }
  }
  return undefined;
}

/** The calls outside a tuple's set, for a tool that does not bind that tuple. */
export function tupleGaps(after: Tool, rule: SetRule): Gap[] {
  const stray = strayTuple(after, rule);
  // Lists pair up in ways that one value for each input cannot stand for.
  const plain = rule.inputs.every((path) => isPlain(after.schema, path));
  if (stray === undefined && plain) return [];
  const found = Array.isArray(stray) ? stray : undefined;
  const example = found ? `, such as ${shown(memberFor(rule, found))}` : "";
  const what = `other values of ${listed(rule.inputs.map(nameOf), "and")}${example}`;
  const candidates = found ? [callFor(after, rule, found)] : [];
  return [{ weight: "scope", verb: "reach", what, rule: brief(setRuleWords(rule)), candidates }];
}
