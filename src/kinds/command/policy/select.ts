import { posix } from "node:path";
import { type Glob, globMatches } from "../../../base/glob.ts";
import type { FlagGrammar, Selector } from "../types.ts";
import { atPosition, occurrences, parseArgv, spell, spellingsOf, withCommonFlags } from "./argv.ts";

/** A value is tried from each of the first letters of a bundle, as any of them might take the rest. */
const MAX_BUNDLE = 16;

const matches = (globs: readonly Glob[], text: string): boolean => globs.some((glob) => globMatches(glob, text));

/** `when`: the value is there in every reading, and whatever could be it matches, also once its `..` are resolved. */
export function allMatch(
  args: readonly string[],
  grammar: FlagGrammar,
  selector: Selector,
  globs: readonly Glob[],
): boolean {
  const words = parseArgv(args, withCommonFlags(grammar));
  const fits = (text: string): boolean =>
    matches(globs, text) && (!text.split("/").includes("..") || matches(globs, posix.normalize(text)));
  if (selector.of === "flag") {
    const found = occurrences(words, spellingsOf(selector.flag, grammar), grammar);
    return found.some(({ sure }) => sure) && found.every(({ value }) => fits(value));
  }
  if (selector.of === "position") {
    const { texts, present } = atPosition(words, selector.index);
    return present && texts.every(fits);
  }
  const positionals = words.filter(({ positional }) => positional !== "no");
  return atPosition(words, 0).present && positionals.every(({ text }) => fits(text));
}

/** A glob that names a long flag is also met by that flag's abbreviations. */
export const longFlagsOf = ({ globs }: { readonly globs: readonly Glob[] }): string[] =>
  globs.map(({ text }) => text).filter((text) => /^--[^*]+$/.test(text));

/** `deny-when`: something that could be the value matches. For `any-arg`, that includes flags and their values. */
export function anyMatch(
  args: readonly string[],
  grammar: FlagGrammar,
  selector: Selector,
  globs: readonly Glob[],
): boolean {
  const words = parseArgv(args, grammar);
  const hits = (text: string): boolean =>
    matches(globs, text) || (text.includes("/") && matches(globs, posix.normalize(text)));
  if (selector.of === "flag")
    return occurrences(words, spellingsOf(selector.flag, grammar), grammar).some(({ value }) => hits(value));
  if (selector.of === "position") return atPosition(words, selector.index).texts.some(hits);
  const partsOf = (text: string): string[] => {
    if (!text.startsWith("-")) return [text];
    const { name, shorts, attached } = spell(text, grammar);
    const values = shorts.slice(0, MAX_BUNDLE).map(({ rest }) => rest);
    return [text, name, ...shorts.map(({ flag }) => flag), ...values.filter(Boolean), ...(attached ? [attached] : [])];
  };
  return (
    args.some((text) => partsOf(text).some(hits)) || occurrences(words, longFlagsOf({ globs }), grammar).length > 0
  );
}

export function selectorWords(selector: Selector): string {
  if (selector.of === "flag") return `the value of ${selector.flag}`;
  return selector.of === "position" ? `positional argument ${selector.index + 1}` : "an argument";
}
