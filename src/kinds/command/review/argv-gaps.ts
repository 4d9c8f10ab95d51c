import { added, alike } from "../../../base/alike.ts";
import { propertiesOf } from "../../../base/schema/schema.ts";
import { quoted } from "../../../base/text.ts";
import { conditionsOn } from "../../../review/calls/conditions.ts";
import { withText } from "../../../review/calls/inputs.ts";
import { checkOneRule } from "../../../review/calls/witness.ts";
import { brief, type Gap, shown } from "../../../review/diff/change.ts";
import { globLanguage } from "../../../review/language/globs.ts";
import { both, findText } from "../../../review/language/search.ts";
import { spellingsOf } from "../policy/argv.ts";
import { commandRuleWords } from "../policy/rules.ts";
import { longFlagsOf } from "../policy/select.ts";
import type { CommandRule } from "../types.ts";
import { type CommandSide, flagGaps, flagsNamed, takesFlag } from "./flag-gaps.ts";
import {
  argvRules,
  askedOf,
  type Guarding,
  isGuarding,
  plainText,
  sameSelector,
  sampleArguments,
  WITH_METACHARACTER,
} from "./sample.ts";

type Line = readonly string[];

function gapOf(rule: CommandRule, what: string, lines: readonly Line[]): Gap[] {
  const candidates = lines.map((args) => ({ args }));
  return [{ weight: "scope", verb: "take", what, rule: brief(commandRuleWords(rule)), candidates }];
}

function metacharacterGaps({ tool }: CommandSide, inputs: readonly string[]): Gap[] {
  const gated = argvRules(tool).flatMap((rule) => (rule.test === "metacharacters" ? rule.inputs : []));
  return added(gated, inputs).flatMap((input): Gap[] => {
    const found = findText(both(conditionsOn(tool, [input]), { within: [WITH_METACHARACTER] }), ["a;b"]);
    if (found === undefined) return [];
    const text = typeof found === "string" ? found : "a;b";
    const candidates = [withText(tool.schema, [input], text), { args: [...sampleArguments(tool), text] }];
    return [{ weight: "scope", verb: "take", what: `shell metacharacters in ${shown(input)}`, candidates }];
  });
}

function guardGaps({ tool }: CommandSide, rule: Guarding): Gap[] {
  const { selector, test } = rule;
  // What is denied in any argument is denied in each position.
  const covers = (other: Guarding["selector"]): boolean =>
    sameSelector(other, selector) || (test === "deny-when" && selector.of === "position" && other.of === "any-arg");
  const twins = tool.rules.filter(isGuarding).filter((other) => other.test === test && covers(other.selector));
  const [old, kept] = [globLanguage(rule.globs), twins.map(({ globs }) => globLanguage(globs))];
  const beyond = test === "when" ? { within: kept, outside: [old] } : { within: [old], outside: kept };
  // An `any-arg` denial that names a long flag in full also holds its abbreviations.
  const freed =
    test === "deny-when" && selector.of === "any-arg" ? added(twins.flatMap(longFlagsOf), longFlagsOf(rule)) : [];
  if (twins.length > 0 && findText(beyond) === undefined && freed.length === 0) return [];
  const found = plainText(both(beyond, askedOf(tool, selector)));
  const texts = [...(found === undefined ? [] : [found]), ...freed.map((flag) => flag.slice(0, -1))];
  const lines = texts.flatMap((text) => [
    sampleArguments(tool, { selector, text }),
    [...sampleArguments(tool), text],
    [...sampleArguments(tool), "example", text],
  ]);
  const what = `other arguments${texts[0] === undefined ? "" : `, such as ${shown(texts[0])}`}`;
  return gapOf(rule, what, [...lines, sampleArguments(tool)]);
}

/** The flags whose values a rule looks at. */
function watchedFlags(rule: CommandRule): string[] {
  if (rule.test === "pin") return [rule.flag];
  if (!isGuarding(rule)) return [];
  return rule.selector.of === "flag" ? [rule.selector.flag] : longFlagsOf(rule);
}

const isPinOf =
  (flag: string) =>
  (rule: CommandRule): boolean =>
    rule.test === "pin" && rule.flag === flag;

/** All that decides how a tool reads `flag`, as far as `rule` could be affected. Equal readings compare as alike. */
function readingOf({ tool }: CommandSide, flag: string, rule: CommandRule): object {
  const { valued, switches, named } = tool.effect.grammar;
  const bare = (text: string): string => text.replace(/^--?/, "");
  const watched = watchedFlags(rule).flatMap((one) => spellingsOf(one, tool.effect.grammar));
  // `-abc` could be a bundle, and `--for` an abbreviation of a watched `--force`, unless an `allow-flag` names it.
  const ambiguous =
    /^-[^-]./.test(flag) || watched.some((other) => other !== flag && bare(other).startsWith(bare(flag)));
  const takesValueAs = [...new Set(valued.filter((names) => names.includes(flag)).flat())].sort();
  const pins = rule.test === "pin" ? [] : argvRules(tool).filter(isPinOf(flag));
  return { takesValueAs, isSwitch: switches.includes(flag), isExact: ambiguous && named.includes(flag), pins };
}

/** The flags that the two tools read differently, and that can occur in a call of the new one. */
function rereadFlags(before: CommandSide, after: CommandSide, rule: CommandRule): string[] {
  const differs = (flag: string): boolean => !alike(readingOf(before, flag, rule), readingOf(after, flag, rule));
  const occurs = (flag: string): boolean => takesFlag(after, flag) || argvRules(after.tool).some(isPinOf(flag));
  return [...new Set([...flagsNamed(before), ...flagsNamed(after)])].filter((flag) => differs(flag) && occurs(flag));
}

/** Arguments that `rule` refuses. */
function refusedBy(rule: CommandRule): readonly string[] {
  if (rule.test === "route") return rule.words;
  return rule.test === "deny-when"
    ? [plainText({ within: [globLanguage(rule.globs)], outside: [] }) ?? ""]
    : ["example"];
}

/** A flag that is read in another way can shift which word a rule sees. These calls put a refused word around it. */
function rereadGaps(before: CommandSide, after: CommandSide, rule: CommandRule): Gap[] {
  const flags = rereadFlags(before, after, rule);
  if (flags.length === 0) return [];
  const rest = sampleArguments(after.tool);
  const refused = refusedBy(rule);
  const pinned = argvRules(after.tool).flatMap((one) => (one.test === "pin" ? [[one.flag, one.value, ...rest]] : []));
  const lines = flags.flatMap((flag) => [
    [flag, ...rest],
    [flag, ...refused, ...rest],
    [flag, "example", ...refused, ...rest],
    [...rest, flag, ...refused],
  ]);
  const what = `other arguments, as it reads ${shown(flags[0] ?? "")} in another way`;
  return gapOf(rule, what, [...lines, ...pinned, rest]);
}

function freeGaps(before: CommandSide, after: CommandSide, rule: CommandRule): Gap[] {
  const rest = (): string[] => sampleArguments(after.tool);
  switch (rule.test) {
    case "metacharacters":
      return metacharacterGaps(after, rule.inputs);
    case "allow-flag":
    case "deny-flag":
      return flagGaps(before, after, rule);
    case "sealed":
      return gapOf(rule, "arguments", [rest(), ["example"]]);
    case "pin":
      return rereadGaps(before, after, rule);
    case "route": {
      const leads = argvRules(after.tool).flatMap((other) => (other.test === "route" ? [other.words] : []));
      if (leads.some((words) => alike(words, rule.words.slice(0, words.length))))
        return rereadGaps(before, after, rule);
      const lines = [[...rule.words, ...rest()], rule.words];
      return gapOf(rule, `arguments that begin with ${quoted(rule.words.join(" "))}`, lines);
    }
    default: {
      const gaps = guardGaps(after, rule);
      return gaps.length > 0 ? gaps : rereadGaps(before, after, rule);
    }
  }
}

/** The calls that `after` may allow and that a rule on the arguments of `before` refuses. */
export function argvGaps(before: CommandSide, after: CommandSide, rule: CommandRule): Gap[] {
  const { effect, rules, schema } = after.tool;

  const kept = rules.some((other) => alike(rule, other));
  const pins = ({ tool }: CommandSide): CommandRule[] => argvRules(tool).filter(({ test }) => test === "pin");
  if (kept && alike([before.tool.effect.grammar, pins(before)], [effect.grammar, pins(after)])) return [];
  if (rule.test === "pin" && !kept) {
    const other = pins(after).flatMap((pin) => (pin.test === "pin" && pin.flag === rule.flag ? [pin.value] : []));
    const lines = [...other, "example"].map((value) => [...sampleArguments(after.tool), `${rule.flag}=${value}`]);
    // Even where no caller can give the flag, the program now runs without it.
    return gapOf(rule, `other values of ${shown(rule.flag)}`, lines).map((gap) => ({ ...gap, certain: true }));
  }
  if (effect.free) return freeGaps(before, after, rule);
  if (effect.inputs.length === 0)
    return checkOneRule(before, rule, {}) === undefined ? [] : gapOf(rule, "no arguments", [[]]);
  if (rule.test === "metacharacters") return metacharacterGaps(after, rule.inputs);
  if (rule.test === "sealed" || rule.test === "allow-flag") return [];
  // Typed inputs reach a guard only as the arguments that they become, so try what it refuses in each of them.
  const gaps = isGuarding(rule) ? guardGaps(after, rule) : gapOf(rule, "other arguments", []);
  if (gaps.length === 0 && alike(before.tool.effect.grammar, effect.grammar)) return [];
  const texts = gaps.flatMap(({ candidates }) => candidates.flatMap(({ args }) => (Array.isArray(args) ? args : [])));
  const values = [...texts.map((text) => String(text).replace(/^-[^=]*=/, "")), "true", "example"];
  const candidates = propertiesOf(schema).flatMap(([name]) => values.map((text) => withText(schema, [name], text)));
  const what = gaps[0]?.what ?? "other arguments";
  return gapOf(rule, what, []).map((gap) => ({ ...gap, candidates: [...candidates, {}] }));
}
