import type { Glob } from "../../../base/glob.ts";
import { listed, quoted } from "../../../base/text.ts";
import type { Node } from "../../../compile/node.ts";
import { readGlobs } from "../../../compile/restrict.ts";
import { COMMON_VALUE_FLAGS } from "../policy/argv.ts";
import type { CommandRule, FlagGrammar, Selector } from "../types.ts";

/** The rules that a wrap or a grant puts on arguments, and what it says of the program's flags. */
export type FlagPolicy = { readonly rules: readonly CommandRule[]; readonly grammar: FlagGrammar };

function checkFlag(node: Node, flag: string): boolean {
  if (/^-[^\s=]*$/.test(flag)) return true;
  const hint = 'write it with its dashes and no value: "--force"';
  return node.error("flag.form", `${quoted(flag)} is not a flag`, hint) ?? false;
}

/** A flag and its `aliases=`. */
function readSpellings(node: Node): string[] {
  const flag = node.text();
  const aliases = node.prop("aliases") ?? "none";
  const others = aliases === "none" ? [] : aliases.split(",").map((alias) => alias.trim());
  return flag === undefined ? [] : [flag, ...others].filter((one) => checkFlag(node, one));
}

function readSelector(node: Node, text: string): Selector | undefined {
  if (text === "any-arg") return { of: "any-arg" };
  if (/^arg\d{1,4}$/.test(text)) return { of: "position", index: Number(text.slice(3)) };
  const flag = text.startsWith("-") ? text : `--${text}`;
  return checkFlag(node, flag) ? { of: "flag", flag } : undefined;
}

function readArgvGlobs(node: Node, texts: readonly string[]): Glob[] {
  for (const text of texts.filter((one) => /\?|\[.+\]|\{.*,.*\}/.test(one))) {
    const message = `in ${quoted(text)} only * is special: ?, [ ] and { } match themselves`;
    node.warn("glob.surprising", message, "list each spelling, or use a typed input");
  }
  return readGlobs(node, texts, "argv");
}

/** `SELECTOR matches GLOB…` */
function readGuard(node: Node, test: "when" | "deny-when", words: readonly string[]): CommandRule[] {
  const [subject = "", verb, ...texts] = words;
  if (subject === "shell" && verb !== "matches" && verb !== "is")
    return node.reject("node.unsupported", "a shell selector is not supported", "use `pin`, or a typed input") ?? [];
  if ((verb !== "matches" && verb !== "is") || texts.length === 0) {
    const hint = "write SELECTOR matches GLOB…, where SELECTOR is any-arg, arg0, arg1… or a flag's name";
    return node.reject("guard.form", `${node.name} needs a selector, \`matches\` and globs`, hint) ?? [];
  }
  const selector = readSelector(node, subject);
  const [globs, reason] = [readArgvGlobs(node, texts), node.child("describe")?.text()];
  return selector === undefined ? [] : [{ kind: "argv", test, selector, globs, reason, at: node.at }];
}

/** `never pass GLOB…`, `never pass when …` and `only pass when …`. */
function readPass(node: Node): CommandRule[] {
  const [pass, ...rest] = node.texts(2, undefined, true) ?? [];
  if (pass === undefined) return [];
  if (pass === "pass" && rest[0] === "when")
    return readGuard(node, node.name === "only" ? "when" : "deny-when", rest.slice(1));
  if (node.name !== "only") return readGuard(node, "deny-when", ["any-arg", "matches", ...rest]);
  return node.reject("guard.form", "only has one form", "write: only pass when SELECTOR is GLOB…") ?? [];
}

function readShared(holder: Node): { readonly pins: CommandRule[]; readonly valued: string[][] } {
  const valued = holder.children("value-flag").map(readSpellings);
  const pins = holder.children("pin").flatMap((node): CommandRule[] => {
    const [flag, value] = node.texts(2, 2) ?? [];
    if (flag === undefined || value === undefined || !checkFlag(node, flag)) return [];
    valued.push([flag]);
    return [{ kind: "argv", test: "pin", flag, value, at: node.at }];
  });
  return { pins, valued };
}

export function isPass(node: Node): boolean {
  return node.name === "only" || (node.name === "never" && node.args[0]?.text === "pass");
}

export function readWrapPolicy(wrap: Node): FlagPolicy {
  const { pins, valued } = readShared(wrap);
  const guards = wrap.children("only", "never").filter(isPass).flatMap(readPass);
  return { rules: [...pins, ...guards], grammar: { valued, switches: [], named: [] } };
}

/** The wrap's policy, then the grant's own. */
export function readGrantPolicy(grant: Node, outer: FlagPolicy): FlagPolicy {
  const { pins, valued } = readShared(grant);
  const guards = grant
    .children("when", "deny-when")
    .flatMap((node) =>
      readGuard(node, node.name === "when" ? "when" : "deny-when", node.texts(0, undefined, true) ?? []),
    );
  const denials = grant
    .children("deny-flag")
    .map((node): CommandRule => ({ kind: "argv", test: "deny-flag", flags: readSpellings(node), at: node.at }));
  const allowed = grant.children("allow-flag").map((node) => {
    const takes = node.props.has("takes-value") ? node.flag("takes-value") : undefined;
    return { node, takes, flags: readSpellings(node) };
  });
  const named = allowed.flatMap(({ flags }) => flags);
  const grammar = {
    valued: [...outer.grammar.valued, ...valued, ...allowed.filter(({ takes }) => takes).map(({ flags }) => flags)],
    switches: allowed.filter(({ takes }) => takes === false).flatMap(({ flags }) => flags),
    named,
  };
  const rules = [...outer.rules, ...pins, ...guards, ...denials];
  const [first] = allowed;
  if (first !== undefined) {
    const pinned = rules.flatMap((rule) => (rule.test === "pin" ? [rule.flag] : []));
    rules.push({ kind: "argv", test: "allow-flag", flags: [...new Set([...named, ...pinned])], at: first.node.at });
  }
  return { rules, grammar };
}

/** Warns where a guard on free-form arguments says less than it seems to. */
export function warnOfGaps(grant: Node, { rules, grammar }: FlagPolicy): void {
  const guards = rules.flatMap((rule) => (rule.test === "when" || rule.test === "deny-when" ? [rule] : []));
  const known = [...grammar.valued.flat(), ...grammar.switches, ...COMMON_VALUE_FLAGS, "-", "--"];
  const unknown = grammar.named.filter((flag) => !known.includes(flag));
  const counting = guards.find(
    ({ test, selector }) => selector.of === "position" || (selector.of === "any-arg" && test === "when"),
  );
  if (counting !== undefined && unknown.length > 0) {
    const message = `nothing says whether ${listed(unknown, "or")} takes a value, so a call must pass in both readings`;
    grant.warn("flag.unknown-arity", message, "add value-flag, or takes-value=#false to the allow-flag", counting.at);
  }
  const onFlag = guards.find(({ selector }) => selector.of === "flag");
  const isSpeltOut = (flag: string): boolean =>
    grammar.valued.some((names) => names.length > 1 && names.includes(flag));
  if (onFlag?.selector.of !== "flag" || grammar.named.length > 0 || isSpeltOut(onFlag.selector.flag)) return;
  if (grant.has("deny-flag")) return;
  const message = `the guard on ${onFlag.selector.flag} cannot see another name for that flag, such as a short one`;
  const hint = 'list the flags with allow-flag, or add: value-flag FLAG aliases="-x"';
  grant.warn("flag.unlisted", message, hint, onFlag.at);
}
