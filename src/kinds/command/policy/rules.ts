import { denied, type Refusal } from "../../../base/failure.ts";
import { globWords } from "../../../base/glob.ts";
import type { JsonObject } from "../../../base/json.ts";
import { listed, quoted } from "../../../base/text.ts";
import { matchHint } from "../../../decide/input-rules.ts";
import type { Planning } from "../../policies.ts";
import type { CommandRequest, CommandRule, FlagGrammar } from "../types.ts";
import { beginsWith, occurrences, parseArgv, spell, spellingsOf } from "./argv.ts";
import { textsOf } from "./fill.ts";
import { allMatch, anyMatch, selectorWords } from "./select.ts";

export const METACHARACTER = /[`\n\r\t$;&|<>(){}\\]/;

type RuleOf<T extends CommandRule["test"]> = CommandRule & { readonly test: T };

function checkMetacharacters(inputs: readonly string[], args: JsonObject): Refusal | undefined {
  for (const input of inputs) {
    const found = METACHARACTER.exec(textsOf(args, input).join(" "))?.[0];
    if (found === undefined) continue;
    const message = `${quoted(input)} holds ${quoted(found)}, and the guardfile takes no shell metacharacter there`;
    const hint =
      "leave out ` $ ; & | < > ( ) { } \\ tabs and line breaks, or ask a person for allow-metacharacters on that input";
    return denied("argv.metacharacter", message, hint, { input });
  }
  return undefined;
}

// As in the format, whatever begins with `-` counts, wherever it stands: no mistake about arity can let a flag by.
function checkAllowed(flags: readonly string[], given: readonly string[], grammar: FlagGrammar): Refusal | undefined {
  const isAllowed = (text: string): boolean => {
    const { name, shorts } = spell(text, grammar);
    return flags.includes(name) || (shorts.length > 0 && shorts.every(({ flag }) => flags.includes(flag)));
  };
  const stray = given.find((text) => text.startsWith("-") && !isAllowed(text));
  if (stray === undefined) return undefined;
  const message = `the flag ${quoted(spell(stray, grammar).name)} is not among those allowed`;
  const hint = `use only ${listed(flags, "and")}, spelt in full; join a value that begins with - to its flag, with =`;
  return denied("argv.flag-not-allowed", message, hint);
}

function checkGuard(
  rule: RuleOf<"when" | "deny-when">,
  given: readonly string[],
  grammar: FlagGrammar,
): Refusal | undefined {
  const { test, selector, globs, reason } = rule;
  const subject = selectorWords(selector);
  if (test === "deny-when") {
    if (!anyMatch(given, grammar, selector, globs)) return undefined;
    return denied("argv.denied", `${subject} matches what the guardfile denies`, reason ?? "use another value");
  }
  if (allMatch(given, grammar, selector, globs)) return undefined;
  const hint = `${matchHint(globWords(globs))}; put positionals before flags, and write --flag=value`;
  return denied("argv.no-match", `${subject} is missing, or does not match what the guardfile allows`, reason ?? hint);
}

function checkRoute(rule: RuleOf<"route">, given: readonly string[], grammar: FlagGrammar): Refusal | undefined {
  const { words, tool, granted } = rule;
  if (!beginsWith(parseArgv(given, grammar), words)) return undefined;
  return granted
    ? denied("argv.other-tool", `these arguments lead into ${tool}, which has its own rules`, `call ${tool}`, { tool })
    : denied("tool.denied", `these arguments lead into ${tool}, which is refused`, "do not look for another way", {
        tool,
      });
}

export function checkCommandRule(
  rule: CommandRule,
  { given }: Pick<CommandRequest, "given">,
  { tool, args }: Pick<Planning<"command">, "tool" | "args">,
): Refusal | undefined {
  const { grammar } = tool.effect;
  switch (rule.test) {
    case "metacharacters":
      return checkMetacharacters(rule.inputs, args);
    case "sealed":
      if (textsOf(args, "args").length === 0) return undefined;
      return denied("argv.sealed", "this command takes no arguments", "call it without any");
    case "allow-flag":
      return checkAllowed(rule.flags, textsOf(args, "args"), grammar);
    case "deny-flag": {
      const names = rule.flags.flatMap((flag) => spellingsOf(flag, grammar));
      if (occurrences(parseArgv(given, grammar), names, grammar).length === 0) return undefined;
      return denied("argv.flag-denied", `the flag ${rule.flags[0]} is denied, in every spelling`, "leave it out");
    }
    case "pin": {
      const found = occurrences(parseArgv(given, grammar), spellingsOf(rule.flag, grammar), grammar);
      if (found.every(({ value }) => value === rule.value)) return undefined;
      return denied("argv.pinned", `the guardfile fixes the value of ${rule.flag}`, "leave the flag out");
    }
    case "route":
      return checkRoute(rule, given, grammar);
    default:
      return checkGuard(rule, given, grammar);
  }
}

export function commandRuleWords(rule: CommandRule): string {
  switch (rule.test) {
    case "metacharacters":
      return `no shell metacharacter in ${listed(rule.inputs, "or")}`;
    case "sealed":
      return "takes no arguments";
    case "allow-flag":
      return `no flag but ${listed(rule.flags, "and")}`;
    case "deny-flag":
      return `never ${listed(rule.flags, "or")}`;
    case "pin":
      return `${rule.flag} is always ${quoted(rule.value)}`;
    case "route":
      return `arguments may not go on with ${quoted(rule.words.join(" "))}, which is ${rule.tool}`;
    default: {
      const every = rule.test === "when" ? "every positional argument" : "an argument";
      const subject = rule.selector.of === "any-arg" ? every : selectorWords(rule.selector);
      return `${subject} must ${rule.test === "when" ? "be given and match" : "not match"} ${globWords(rule.globs)}`;
    }
  }
}
