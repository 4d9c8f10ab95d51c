import { denied, invalid, type Refusal } from "../base/failure.ts";
import { type Glob, globMatches } from "../base/glob.ts";
import { isEmpty, type JsonObject, own, stringifyJson } from "../base/json.ts";
import { patternFinds } from "../base/pattern.ts";
import type { Span } from "../base/problem.ts";
import { type InputPath, scalarText, valuesAt } from "../base/schema/schema.ts";
import { listed, quoted } from "../base/text.ts";
import { checkCommandRule, commandRuleWords } from "../kinds/command/policy/rules.ts";
import { checkWebRule, webRuleWords } from "../kinds/web/policy.ts";
import type { Planning } from "../model/kind.ts";
import type { Rule } from "../model/tool.ts";
import { checkPathRule, pathRuleWords } from "./paths.ts";
import { checkSet, type SetRule, setRuleWords } from "./sets.ts";

/** Every value of the input must match one of the globs. An absent input passes; the schema says if it may be. */
export type GlobRule = {
  readonly kind: "glob";
  readonly input: InputPath;
  readonly globs: readonly Glob[];
  readonly at: Span;
};

/** Unanchored RE2. Under `allow` the input must be present and every value found; under `deny` none may be. */
export type PatternRule = {
  readonly kind: "pattern";
  readonly mode: "allow" | "deny";
  readonly input: InputPath;
  readonly patterns: readonly string[];
  readonly at: Span;
};

export type AtMostOneRule = { readonly kind: "at-most-one"; readonly inputs: readonly string[]; readonly at: Span };
export type NotEmptyRule = { readonly kind: "not-empty"; readonly input: string; readonly at: Span };

/** The rules that read nothing but a call's arguments, and so apply to a tool of any kind. */
export type InputRule = SetRule | GlobRule | PatternRule | AtMostOneRule | NotEmptyRule;

export function checkInputRule(rule: InputRule, args: JsonObject): Refusal | undefined {
  switch (rule.kind) {
    case "set":
      return checkSet(rule, args);
    case "glob":
      return checkGlobs(rule, args);
    case "pattern":
      return checkPatterns(rule, args);
    case "at-most-one": {
      const supplied = rule.inputs.filter((name) => own(args, name) !== undefined);
      if (supplied.length < 2) return undefined;
      const message = `${listed(supplied.map(quoted), "and")} exclude each other`;
      return invalid("argument.exclusive", message, "supply at most one of them", { inputs: supplied });
    }
    case "not-empty": {
      const value = own(args, rule.input);
      if (value === undefined || !isEmpty(value)) return undefined;
      return invalid("argument.empty", `${quoted(rule.input)} is empty`, "give it a value", { input: rule.input });
    }
  }
}

function checkGlobs({ input, globs }: GlobRule, args: JsonObject): Refusal | undefined {
  const matches = (text: string | undefined): boolean =>
    text !== undefined && globs.some((glob) => globMatches(glob, text));
  if (valuesAt(args, input).map(scalarText).every(matches)) return undefined;
  const name = input.join(".");
  return denied(
    "value.no-match",
    `${quoted(name)} does not match what the guardfile allows`,
    "use a value that it allows",
    { input: name },
  );
}

function checkPatterns({ mode, input, patterns }: PatternRule, args: JsonObject): Refusal | undefined {
  const values = valuesAt(args, input);
  const found = (text: string): boolean => patterns.some((pattern) => patternFinds(pattern, text));
  const name = input.join(".");
  if (mode === "allow") {
    if (values.length > 0 && values.map(scalarText).every((text) => text !== undefined && found(text)))
      return undefined;
    const message = `${quoted(name)} ${values.length === 0 ? "must be given, and match" : "does not match"} what the guardfile allows`;
    return denied("value.no-match", message, "use a value that it allows", { input: name });
  }
  // A denial looks inside a value with parts too, or wrapping the text in an object would get it past.
  const texts = (value: (typeof values)[number]): string[] => {
    const text = scalarText(value);
    return text === undefined ? [stringifyJson(value), ...valuesAt(value, ["*"]).flatMap(texts)] : [text];
  };
  if (!values.flatMap(texts).some(found)) return undefined;
  return denied("value.denied", `${quoted(name)} matches what the guardfile denies`, "use another value", {
    input: name,
  });
}

export function inputRuleWords(rule: InputRule): string {
  switch (rule.kind) {
    case "set":
      return setRuleWords(rule);
    case "glob":
      return `${rule.input.join(".")} must match ${listed(
        rule.globs.map(({ text }) => quoted(text)),
        "or",
      )}`;
    case "pattern": {
      const patterns = listed(
        rule.patterns.map((pattern) => `/${pattern}/`),
        "or",
      );
      return `${rule.input.join(".")} must ${rule.mode === "allow" ? "be given and match" : "not match"} ${patterns}`;
    }
    case "at-most-one":
      return `at most one of ${listed(rule.inputs, "and")} may be given`;
    case "not-empty":
      return `${rule.input} must not be empty`;
  }
}

export function checkRule(rule: Rule, args: JsonObject, planning: Planning): Refusal | undefined {
  switch (rule.kind) {
    case "argv":
      return checkCommandRule(rule, args, planning);
    case "path":
      return checkPathRule(rule, args, planning);
    case "url":
      return checkWebRule(rule, args);
    default:
      return checkInputRule(rule, args);
  }
}

/** A rule in plain words, for the operator. */
export function ruleWords(rule: Rule): string {
  switch (rule.kind) {
    case "argv":
      return commandRuleWords(rule);
    case "path":
      return pathRuleWords(rule);
    case "url":
      return webRuleWords(rule);
    default:
      return inputRuleWords(rule);
  }
}
