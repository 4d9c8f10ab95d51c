import type { Rule, Tool } from "../../../model/tool.ts";
import { globLanguage } from "../../../review/language/globs.ts";
import type { Language } from "../../../review/language/language.ts";
import { patternLanguage } from "../../../review/language/patterns.ts";
import { both, findText, type Wanted } from "../../../review/language/search.ts";
import { METACHARACTER } from "../policy/rules.ts";
import type { CommandRule, Selector } from "../types.ts";

export type Guarding = Extract<CommandRule, { test: "when" | "deny-when" }>;

export const WITH_METACHARACTER = patternLanguage(METACHARACTER.source);
const AWKWARD = patternLanguage("^$|^-");

export const argvRules = ({ rules }: Tool): CommandRule[] => rules.filter((rule) => rule.kind === "argv");
export const isGuarding = (rule: Rule): rule is Guarding =>
  rule.kind === "argv" && (rule.test === "when" || rule.test === "deny-when");

export function sameSelector(a: Selector, b: Selector): boolean {
  const key = (one: Selector): unknown => (one.of === "flag" ? one.flag : one.of === "position" ? one.index : null);
  return key(a) === key(b);
}

/** What a tool's guards ask of the value that a selector picks. */
export function askedOf(tool: Tool, selector: Selector): Wanted {
  const sees = (rule: Guarding): boolean =>
    sameSelector(rule.selector, selector) || (rule.selector.of === "any-arg" && selector.of === "position");
  const guards = tool.rules.filter(isGuarding).filter(sees);
  const of = (test: Guarding["test"]): Language[] =>
    guards.filter((rule) => rule.test === test).map(({ globs }) => globLanguage(globs));
  return { within: of("when"), outside: of("deny-when") };
}

/** A wanted text, and where there is a choice, one that no other check stumbles over. */
export function plainText(wanted: Wanted): string | undefined {
  const tries = [[WITH_METACHARACTER, AWKWARD], [WITH_METACHARACTER], []];
  for (const outside of tries) {
    const found = findText(both(wanted, { outside }), ["example"]);
    if (typeof found === "string") return found;
  }
  return undefined;
}

/** Arguments that meet every `when` of a tool. With `focus`, its selector picks that text. */
export function sampleArguments(tool: Tool, focus?: { readonly selector: Selector; readonly text: string }): string[] {
  const needed = tool.rules.filter(isGuarding).filter(({ test }) => test === "when");
  const selectors = [...needed, ...(focus ? [focus] : [])].map(({ selector }) => selector);
  const textFor = (selector: Selector): string =>
    focus && sameSelector(focus.selector, selector) ? focus.text : (plainText(askedOf(tool, selector)) ?? "example");
  const counts = selectors.map((one) => (one.of === "position" ? one.index + 1 : Number(one.of === "any-arg")));
  const positionals = Array.from({ length: Math.min(Math.max(0, ...counts), 256) }, (_, index) =>
    textFor({ of: "position", index }),
  );
  if (focus?.selector.of === "any-arg") {
    const placed = selectors.some(({ of }) => of === "position");
    positionals.splice(placed ? positionals.length : 0, 1, focus.text);
  }
  const flags = selectors.flatMap((one) => (one.of === "flag" ? [`${one.flag}=${textFor(one)}`] : []));
  return [...positionals, ...new Set(flags)];
}
