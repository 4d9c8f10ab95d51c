import { alike } from "../../base/alike.ts";
import type { JsonObject } from "../../base/json.ts";
import { ruleWords } from "../../decide/rules.ts";
import { reachesOf, wordsOf } from "../../kinds/policies.ts";
import { reviewerOf, type Side } from "../../kinds/reviewers.ts";
import { flowOf } from "../../model/flow.ts";
import type { Guard } from "../../model/guard.ts";
import { isCallerRule, isSharedRule, type PathRule } from "../../model/rules.ts";
import { type FilesystemNeed, visiblePaths } from "../../model/sandbox.ts";
import { type Rule, type Tool, TRAITS } from "../../model/tool.ts";
import { schemaAt, withText } from "../calls/inputs.ts";
import { allows } from "../calls/witness.ts";
import { brief, byField, type Finding, type Gap, narrower, SKIP, shown, skip, unknown, wider } from "./change.ts";
import { compareCallers, compareControls, compareLimits, compareShaping } from "./controls.ts";
import { scopeGaps, seenFrom, unhiddenGaps } from "./path-gaps.ts";
import { inputRuleGaps, restrictedNameGaps } from "./rule-gaps.ts";
import { schemaGaps } from "./schema-gaps.ts";
import { doesSomethingElse } from "./values.ts";

/** A call that `decide` allows on one side and refuses under the `other` guard. */
export function witness(side: Side, other: Guard, candidates: readonly JsonObject[]): JsonObject | undefined {
  for (const partial of candidates) {
    const args = reviewerOf(side.tool).sample(side, partial);
    if (allows(side.guard, side, args) && !allows(other, side, args)) return args;
  }
  return undefined;
}

/** A nested path, as of an upload, that only the new tool has: the old one had no such input. */
function newPathGaps(before: Side, { guard, tool }: Side): Gap[] {
  const fresh = tool.rules
    .filter((rule) => rule.kind === "path")
    .filter(({ input }) => input.length > 1 && schemaAt(before.tool.schema, input) === false);
  return fresh.flatMap((scope) =>
    scopeGaps({ guard: before.guard, scope: { ...scope, globs: [] } }, { guard, scope }, (path) =>
      withText(tool.schema, scope.input, path),
    ),
  );
}

/** What a sandbox newly shows its program, of the folders that it declares. */
function sandboxGaps(before: Side, after: Side): Gap[] {
  const needsOf = ({ tool }: Side): FilesystemNeed[] =>
    reachesOf(tool).flatMap((reach) => (reach.kind === "program" && reach.program.sandbox?.filesystem) || []);
  const viewOf = (side: Side): Guard => seenFrom(side.guard, needsOf(side).flatMap(visiblePaths));
  const [was, now] = [viewOf(before), viewOf(after)];
  return needsOf(after).flatMap((need) =>
    visiblePaths(need).flatMap((one) => unhiddenGaps(was, now, one.path, need.write.includes(one))),
  );
}

export const doing = (tool: Tool): string => brief(wordsOf(tool));

/** The fields that the comparison of each kind of rule takes into account. */
const UNDERSTOOD = new Set([
  ...["kind", "at", "input", "inputs", "separators", "set", "globs", "mode", "patterns", "root", "access"],
  ...["prefixes", "privateHosts", "test", "flag", "flags", "value", "selector", "reason", "words", "tool", "granted"],
  ...["restrict", "like", "list", "message", "names", "surfaces", "reveals", "forProgram"],
  ...["fields", "mutations", "unbound", "binds", "restriction", "roots"],
]);

function pathGaps(before: Side, after: Side, rule: PathRule): Gap[] {
  const twin = after.tool.rules.find((other) => other.kind === "path" && alike(other.input, rule.input));
  const call = (path: string): JsonObject => withText(after.tool.schema, rule.input, path);
  if (twin?.kind === "path")
    return scopeGaps({ guard: before.guard, scope: rule }, { guard: after.guard, scope: twin }, call);
  if (schemaAt(after.tool.schema, rule.input) === false) return [];
  const what = `any path as ${shown(rule.input.join("."))}`;
  return [{ weight: "scope", verb: "take", what, candidates: [call("../example")] }];
}

function ruleGaps(before: Side, after: Side, rule: Rule): Gap[] {
  const kept = after.tool.rules.some((other) => alike(rule, other));
  const strange = (one: Rule): boolean => Object.keys(one).some((key) => !UNDERSTOOD.has(key));
  const unknownGap = (): Gap[] => [
    { weight: "scope", verb: "take", what: "other calls", rule: brief(ruleWords(rule, before.tool)), candidates: [{}] },
  ];
  if (!kept && [rule, ...after.tool.rules].some((one) => one.kind === rule.kind && strange(one))) return unknownGap();
  // These three also depend on what stands around them: how arguments are read, what is hidden, and what is bound.
  if (!isSharedRule(rule)) return reviewerOf(before.tool).rules?.gaps(before, after, rule) ?? unknownGap();
  if (rule.kind === "path") return pathGaps(before, after, rule);
  if (rule.kind === "restricted-names") return restrictedNameGaps(after.tool, rule);
  // Who may call is compared by `compareCallers`.
  return kept || isCallerRule(rule) ? [] : inputRuleGaps(after.tool, rule);
}

/** The schema and the trait of what only the proxy serves follow from its effect and rules, which are compared. */
const bothProxyOnly = (before: Side, after: Side): boolean => Boolean(before.tool.proxyOnly && after.tool.proxyOnly);

function gapsBetween(before: Side, after: Side): Gap[] {
  const sameSchema = bothProxyOnly(before, after) || alike(before.tool.schema, after.tool.schema, true);
  return [
    ...before.tool.rules.flatMap((rule) => ruleGaps(before, after, rule)),
    ...(sameSchema ? [] : schemaGaps(before.tool, after.tool)),
    ...newPathGaps(before, after),
    ...sandboxGaps(before, after),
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
    const text = `${sure ? `no longer ${thirdPerson(gap)}` : `may no longer ${gap.verb} ${gap.what}`}${because}`;
    return narrower(gap.weight, text);
  });
  return [...gains, ...losses];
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

/** A first filter shows the agent less, but `remember` may find other values in what is left. */
function compareRemembered({ tool: { shaping } }: Side, { guard, tool }: Side): Finding[] {
  const fresh = (["select", "returns"] as const).filter((node) => !shaping[node] && tool.shaping[node]);
  return flowOf(guard, tool).remembers.flatMap(({ set }) =>
    fresh.map((node) => unknown("scope", `now fills the set ${set.name} from what its ${node} gives`)),
  );
}

export function compareTool(before: Side, after: Side): Finding[] {
  const reviewer = reviewerOf(after.tool);
  const sameKind = reviewerOf(before.tool) === reviewer;
  const effects = sameKind ? reviewer.compare(before, after) : [doesSomethingElse(before, after)];
  const sameEffect = alike(before.tool.effect, after.tool.effect);
  const fields = byField("its definition", before.tool, after.tool, {
    // Words for people, and for finding the tool.
    ...skip("description", "words", "positionals", "shown", "declared", "wrap", "cli"),
    // The effect says where each input goes.
    ...skip("wireNames", "keepsNull"),
    // These are compared below, and by the calls that they let through.
    ...skip("schema", "rules", "effect", "restricted", "discovery"),
    controls: () => compareControls(before, after),
    limits: () => compareLimits(before, after),
    shaping: (was, now) => [...compareShaping(was, now), ...compareRemembered(before, after)],
    trusted: (_was, now) => [(now ? wider : narrower)("tool", `is ${now ? "no longer" : "now"} held to the profile`)],
    // It differs only between kinds, and that is said already.
    proxyOnly: SKIP,
    // It follows from the effect, and shows in the rules across calls.
    sender: SKIP,
    implied: SKIP,
    takesDocument: SKIP,
    trait(was, now) {
      if (bothProxyOnly(before, after)) return [];
      // A tool that counts as milder is watched less.
      const milder = TRAITS.indexOf(now) > TRAITS.indexOf(was);
      const text = `now counts as a tool that ${now}, not one that ${was}`;
      return milder ? [wider("oversight", text)] : sameEffect ? [narrower("oversight", text)] : [];
    },
  });
  const calls = compareCalls(before, after).filter(({ args }) => sameKind || args !== undefined);
  const [was, now] = [before.tool, after.tool];
  return [...effects, ...fields, ...compareCallers(was, now), ...calls, ...compareListedSets(was, now)];
}
