import { ruleWords } from "../../decide/rules.ts";
import { compareAction, demandGaps } from "../../kinds/action/review.ts";
import { argvGaps } from "../../kinds/command/review/argv-gaps.ts";
import { compareCommand, foldersSeen, newPins } from "../../kinds/command/review/index.ts";
import type { Scope } from "../../kinds/file/types.ts";
import { compareHttp } from "../../kinds/http/review.ts";
import { compareUpstream } from "../../kinds/mcp/review.ts";
import { kindOf } from "../../kinds/policies.ts";
import { compareWeb, urlGaps } from "../../kinds/web/review.ts";
import type { Rule, Tool, Trait } from "../../model/tool.ts";
import { memberOf, withText } from "../calls/inputs.ts";
import { type Side, uploadsOf, witness } from "../calls/witness.ts";
import { alike, byField, SKIP } from "./alike.ts";
import { brief, type Finding, type Gap, narrower, shown, unknown, wider } from "./change.ts";
import { compareControls, compareLimits, compareShaping } from "./controls.ts";
import { scopeGaps, unhiddenGaps } from "./path-gaps.ts";
import { freeKeyGaps, inputRuleGaps } from "./rule-gaps.ts";
import { schemaGaps } from "./schema-gaps.ts";

export const TRAITS: readonly Trait[] = ["destroys", "changes", "reads"];
export const doing = ({ effect }: Tool): string => brief(kindOf(effect).words(effect));

/** The fields that the comparison of each kind of rule takes into account. */
const UNDERSTOOD = new Set([
  ...["kind", "at", "input", "inputs", "separators", "set", "globs", "mode", "patterns", "root", "access"],
  ...["prefixes", "privateHosts", "test", "flag", "flags", "value", "selector", "reason", "words", "tool", "granted"],
]);

function pathGaps(before: Side, after: Side, rule: Extract<Rule, { kind: "path" }>): Gap[] {
  const twin = after.tool.rules.find((other) => other.kind === "path" && other.input === rule.input);
  const call = (path: string): Gap["candidates"][number] => withText(after.tool.schema, [rule.input], path);
  if (twin?.kind === "path")
    return scopeGaps({ guard: before.guard, scope: rule }, { guard: after.guard, scope: twin }, call);
  if (memberOf(after.tool.schema, rule.input, true) === false) return [];
  return [
    { weight: "scope", verb: "take", what: `any path as ${shown(rule.input)}`, candidates: [call("../example")] },
  ];
}

function ruleGaps(before: Side, after: Side, rule: Rule): Gap[] {
  const kept = after.tool.rules.some((other) => alike(rule, other));
  const strange = (one: Rule): boolean => Object.keys(one).some((key) => !UNDERSTOOD.has(key));
  if (!kept && [rule, ...after.tool.rules].some((one) => one.kind === rule.kind && strange(one)))
    return [{ weight: "scope", verb: "take", what: "other calls", rule: brief(ruleWords(rule)), candidates: [{}] }];
  // These two also depend on what stands around them: what is hidden, and how arguments are read.
  if (rule.kind === "path") return pathGaps(before, after, rule);
  if (rule.kind === "argv") return argvGaps(before, after, rule);
  if (kept) return [];
  return rule.kind === "url" ? urlGaps(after.tool, rule) : inputRuleGaps(after.tool, rule);
}

function uploadGaps(before: Side, after: Side): Gap[] {
  const [was, now] = [before, after].map(({ tool: { effect } }): Scope | undefined =>
    effect.kind === "http" && effect.body?.files ? { ...effect.body.files, access: "read" } : undefined,
  );
  if (now === undefined) return [];
  const [input = []] = uploadsOf(after.tool);
  const gaps = scopeGaps(
    { guard: before.guard, scope: was ?? { ...now, globs: [] } },
    { guard: after.guard, scope: now },
    (path) => withText(after.tool.schema, [...input, "path"], path),
  );
  return gaps.map((gap) => ({ ...gap, what: `${gap.what}, to upload them` }));
}

function gapsBetween(before: Side, after: Side): Gap[] {
  return [
    ...before.tool.rules.flatMap((rule) => ruleGaps(before, after, rule)),
    ...(alike(before.tool.schema, after.tool.schema, true) ? [] : schemaGaps(before.tool, after.tool)),
    ...uploadGaps(before, after),
    ...freeKeyGaps(before.tool, after.tool),
    ...demandGaps(before.tool, after.tool),
    ...foldersSeen(after.tool).flatMap(({ root, writes }) => unhiddenGaps(before.guard, after.guard, root, writes)),
  ];
}

function compareCalls(before: Side, after: Side): Finding[] {
  const thirdPerson = ({ verb, what }: Gap): string => `${verb}${verb === "reach" ? "es" : "s"} ${what}`;
  const gains = gapsBetween(before, after).map((gap): Finding => {
    const args = witness(after, before.guard, gap.candidates);
    const because = gap.rule === undefined ? "" : ` (before: ${gap.rule})`;
    if (args !== undefined || gap.certain)
      return { ...wider(gap.weight, `now also ${thirdPerson(gap)}${because}`), args };
    return unknown(gap.weight, `may now also ${gap.verb} ${gap.what}${because}`);
  });
  const losses = gapsBetween(after, before).map((gap) => {
    const sure = gap.certain || witness(before, after.guard, gap.candidates) !== undefined;
    const because = gap.rule === undefined ? "" : ` (now: ${gap.rule.replace(/^it was /, "it is ")})`;
    return narrower(
      gap.weight,
      `${sure ? `no longer ${thirdPerson(gap)}` : `may no longer ${gap.verb} ${gap.what}`}${because}`,
    );
  });
  return [...gains, ...losses];
}

function compareEffects(before: Side, after: Side): Finding[] {
  const [was, now] = [before.tool.effect, after.tool.effect];
  if (was.kind === "http" && now.kind === "http")
    return compareHttp({ ...before, effect: was }, { ...after, effect: now });
  if (was.kind === "command" && now.kind === "command") return compareCommand(after, was, now);
  if (was.kind === "upstream" && now.kind === "upstream") return compareUpstream(before, after, was, now);
  if (was.kind === "web" && now.kind === "web") return compareWeb(was, now);
  if (was.kind === "action" && now.kind === "action") return compareAction(was, now);
  const other = (): Finding[] => [
    wider("destination", `now does something else: ${doing(after.tool)} (before: ${doing(before.tool)})`),
  ];
  // A file tool's rule has its scope too.
  if (was.kind === "file" && now.kind === "file") return byField("its files", was, now, { verb: other, scope: SKIP });
  return was.kind === now.kind ? byField("what it does", was, now, {}) : other();
}

/** What an agent is shown of a set is in the tool's listing, and so in no call. */
function compareListedSets(before: Tool, after: Tool): Finding[] {
  const [was = [], now = []] = [before, after].map(({ rules }) =>
    rules.flatMap((rule) => (rule.kind === "set" && rule.set.emitEnum ? [rule] : [])),
  );
  const fresh = (these: typeof was, those: typeof was): string[] =>
    these.filter(({ inputs }) => !those.some((other) => alike(other.inputs, inputs))).map(({ set }) => set.name);
  return [
    ...fresh(now, was).map((name) => wider("limit", `now lists the members of ${name} to the agent`)),
    ...fresh(was, now).map((name) => narrower("limit", `no longer lists the members of ${name} to the agent`)),
  ];
}

export function compareTool(before: Side, after: Side): Finding[] {
  const sameKind = before.tool.effect.kind === after.tool.effect.kind;
  const sameEffect = alike(before.tool.effect, after.tool.effect);
  const fields = byField("its definition", before.tool, after.tool, {
    // Words for people, and for finding the tool.
    description: SKIP,
    words: SKIP,
    positionals: SKIP,
    shown: SKIP,
    wrap: SKIP,
    // The effect says where each input goes.
    wireNames: SKIP,
    schema: SKIP,
    rules: SKIP,
    effect: () => compareEffects(before, after),
    controls: () => compareControls(before, after),
    limits: () => compareLimits(before, after),
    shaping: compareShaping,
    trusted: (_was, now) => [(now ? wider : narrower)("tool", `is ${now ? "no longer" : "now"} held to the profile`)],
    trait(was, now) {
      // A tool that counts as milder is watched less.
      const milder = TRAITS.indexOf(now) > TRAITS.indexOf(was);
      const text = `now counts as a tool that ${now}, not one that ${was}`;
      return milder ? [wider("oversight", text)] : sameEffect ? [narrower("oversight", text)] : [];
    },
  });
  const calls = compareCalls(before, after).filter(({ args }) => sameKind || args !== undefined);
  return [...fields, ...newPins(before, after), ...calls, ...compareListedSets(before.tool, after.tool)];
}
