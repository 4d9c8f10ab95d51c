import { added, alike } from "../../../base/alike.ts";
import { isRefusal } from "../../../base/failure.ts";
import { entries, isObject, type Json, type JsonObject, stringifyJson } from "../../../base/json.ts";
import { type Problem, warning } from "../../../base/problem.ts";
import { objectSchema } from "../../../base/schema/schema.ts";
import { listed, listedUpTo, quoted } from "../../../base/text.ts";
import { flowOf } from "../../../model/flow.ts";
import { everyTool } from "../../../model/guard.ts";
import { inputPathsOf, isBindingRule } from "../../../model/rules.ts";
import type { Tool } from "../../../model/tool.ts";
import { completed } from "../../../review/calls/sample.ts";
import { brief, type Finding, type Gap, some, wider } from "../../../review/diff/change.ts";
import { inputRuleGaps } from "../../../review/diff/rule-gaps.ts";
import { kdlString } from "../../../review/kdl.ts";
import type { Reviewer, Side } from "../../reviewers.ts";
import { DOCUMENT_INPUTS } from "../policy/graphql/index.ts";
import { resolveOperation } from "../policy/graphql/operation.ts";
import { parseOperation } from "../policy/graphql/parse.ts";
import { graphqlRuleWords, namesIn } from "../policy/graphql/rules.ts";
import { listsPath, rootsOf } from "../policy/graphql/tree.ts";
import type { ArgumentsRule, FieldsRule, Graphql, GraphqlRule } from "../types.ts";

const MAX_CANDIDATES = 8;

const listingOf = ({ rules }: Tool): FieldsRule | undefined => rules.find((rule) => rule.kind === "graphql-fields");
const restrictionsOf = ({ rules }: Tool): ArgumentsRule[] => rules.filter((rule) => rule.kind === "graphql-arguments");

/** The tool as if the restricted arguments were its inputs, which the review of any other tool understands. */
function withArguments(tool: Tool, names: readonly string[]): Tool {
  const rules = restrictionsOf(tool).filter((rule) => namesIn(rule).every((name) => names.includes(name)));
  const schema = objectSchema(
    names.map((name) => [name, { type: "string" }]),
    names,
  );
  return { ...tool, schema, rules: rules.map(({ restriction }) => restriction) };
}

function literal(value: Json): string {
  return isObject(value)
    ? `{${entries(value)
        .map(([key, item]) => `${key}: ${literal(item)}`)
        .join(", ")}}`
    : stringifyJson(value);
}

/** A document that selects one path. Its root gets `given`, and the values of the tool's first restriction. */
function documentFor(
  tool: Tool,
  type: "query" | "mutation",
  path: string,
  given: JsonObject = {},
  bind = type === "query",
): JsonObject {
  const [root = "", ...below] = path.replace(/\*$/, "example").split(".");
  const names = bind && !listingOf(tool)?.unbound.includes(root) ? (listingOf(tool)?.binds[0] ?? []) : [];
  const known = Object.fromEntries(entries(given).filter(([name]) => names.includes(name)));
  const args = literal({ ...completed(withArguments(tool, names), known), ...given }).slice(1, -1);
  return {
    query: `${type} { ${root}${args && `(${args})`}${below.map((name) => ` { ${name}`).join("")}${" }".repeat(below.length + 1)}`,
  };
}

/** Documents that have these arguments: one for each of the first few roots, the bound ones first. */
function documentsWith(tool: Tool, args: JsonObject): JsonObject[] {
  const { fields = [], mutations = [], unbound = [] } = listingOf(tool) ?? {};
  const firsts = (paths: readonly string[]): string[] =>
    rootsOf(paths)
      .sort((a, b) => Number(unbound.includes(a)) - Number(unbound.includes(b)))
      .flatMap((root) => paths.find((path) => `${path}.`.startsWith(`${root}.`)) ?? []);
  const all = [
    ...firsts(fields).map((path) => ["query", path] as const),
    ...firsts(mutations).map((path) => ["mutation", path] as const),
  ];
  return all.slice(0, MAX_CANDIDATES).map(([type, path]) => documentFor(tool, type, path, args));
}

/** What a review puts into a call by the name of an argument goes into the document. */
export function sampleDocument({ tool }: Side, partial: JsonObject): JsonObject {
  if (typeof partial.query === "string" && /^(query|mutation) \{/.test(partial.query)) return partial;
  return (
    documentsWith(tool, Object.fromEntries(entries(partial).filter(([name]) => !DOCUMENT_INPUTS.includes(name))))[0] ??
    partial
  );
}

function listingGaps(before: FieldsRule, { tool }: Side): Gap[] {
  const after = listingOf(tool);
  if (after === undefined) return [];
  const fresh = (type: "query" | "mutation", key: "fields" | "mutations"): Gap[] => {
    const paths = after[key].filter((path) => !listsPath(before[key], path));
    const candidates = paths.slice(0, MAX_CANDIDATES).map((path) => documentFor(tool, type, path));
    return paths.length === 0
      ? []
      : [{ weight: "scope", verb: type === "query" ? "show" : "run", what: some(paths), candidates, certain: true }];
  };
  const freed = before.binds.length === 0 ? [] : added(before.unbound, after.unbound);
  const unheld = after.fields.filter((path) => freed.includes(path.split(".")[0] ?? "")).slice(0, MAX_CANDIDATES);
  // A root needs the arguments of one restriction, so a further one is a further way to be let through.
  const others = before.binds.length === 0 ? [] : added(before.binds, after.binds);
  return [
    ...fresh("query", "fields"),
    ...fresh("mutation", "mutations"),
    ...(freed.length === 0
      ? []
      : [
          {
            weight: "scope",
            verb: "reach",
            what: `whatever ${some(freed)} can`,
            certain: true,
            candidates: unheld.map((path) => documentFor(tool, "query", path, { id: "example" }, false)),
          } as const,
        ]),
    ...(after.fields.length === 0 ? [] : others).map(
      (names): Gap => ({
        weight: "scope",
        verb: "take",
        what: `a root that has only ${listed(names, "and")}`,
        candidates: [],
      }),
    ),
  ];
}

function gaps(_before: Side, after: Side, rule: GraphqlRule): Gap[] {
  // The change of its effect is said already.
  if (!after.tool.takesDocument) return [];
  if (rule.kind === "graphql-fields") return listingGaps(rule, after);
  const found = restrictionsOf(after.tool).some(({ restriction }) => alike(restriction, rule.restriction))
    ? []
    : inputRuleGaps(withArguments(after.tool, namesIn(rule)), rule.restriction);
  return found.map((gap) => ({
    ...gap,
    rule: gap.rule && brief(graphqlRuleWords(rule)),
    candidates: gap.candidates
      .slice(0, MAX_CANDIDATES)
      .flatMap((args) => documentsWith(after.tool, completed(withArguments(after.tool, namesIn(rule)), args))),
  }));
}

export const graphqlRuleReview: Reviewer<"http">["rules"] = {
  gaps,
  // The log keeps no document, so it cannot say which field was wanted.
  remedy: () => undefined,
  isWritten: () => true,
};

function plainText(document: string): string {
  const parsed = parseOperation(document, undefined);
  const operation = isRefusal(parsed) ? parsed : resolveOperation(parsed, {}, true);
  return (isRefusal(operation) ? document : operation.text()).replace(/\n\s*/g, " ");
}

export const graphqlFacts = ({ authored, omit }: Graphql): string =>
  authored === undefined
    ? `sends a GraphQL document that the agent writes${omit === undefined ? "" : `, less ${some(omit)}`}`
    : `sends the GraphQL document ${plainText(authored.document)}`;

/** Only its server knows what a document does, so any other one may do more. */
export function compareGraphql(before: Graphql | undefined, after: Graphql | undefined): Finding[] {
  const [was, now] = [before, after].map((one) =>
    one === undefined ? "sends no GraphQL document" : graphqlFacts({ authored: one.authored }),
  );
  if (was !== now) return [wider("scope", `now ${brief(now ?? "")}`)];
  const [had, has] = [before?.omit ?? [], after?.omit ?? []];
  const [fresh, lost] = [added(had, has), added(has, had)];
  // A document that was refused for a field is now sent without it. One that is omitted no more may pass under a `*`.
  return [
    ...(fresh.length === 0 ? [] : [wider("scope", `now takes a document with ${some(fresh)}, and omits that`)]),
    ...(lost.length === 0 ? [] : [wider("scope", `no longer omits ${some(lost)}`)]),
  ];
}

/** The names of a grant's fields say what it reads, as the path of another does. */
export const graphqlTopic = (tool: Tool<"http">): string =>
  tool.effect.graphql?.authored?.document ??
  [...new Set(listingOf(tool)?.fields.flatMap((path) => path.split(".")))].join(" ");

/** An id can name an object in any repository. Only a `require` can hold it to those that the session was allowed to see. */
export function unheldIds({ guard, tool }: Side<"http">): Problem[] {
  const [{ authored } = {}, listing] = [tool.effect.graphql, listingOf(tool)];
  const isRestricted = (one: Tool): boolean =>
    one.rules.some((rule) => rule.kind === "graphql-arguments" || (isBindingRule(rule) && rule.restrict));
  const byId = listing
    ? [...rootsOf(listing.mutations), ...listing.unbound.filter((root) => /^nodes?$/.test(root))]
    : (authored?.ids ?? []);
  if (byId.length === 0 || !everyTool(guard).some((one) => one.wrap === tool.wrap && isRestricted(one))) return [];
  const conditions = flowOf(guard, tool).requires.filter(({ is }) => is === "in");
  const held = [
    ...conditions.flatMap(({ inputs }) => inputs),
    ...tool.rules.filter(isBindingRule).flatMap(inputPathsOf),
  ];
  // remit has no schema to say which ids a mutation takes. One condition that is not optional must be met by each.
  const isHeld = conditions.some(({ optional }) => !optional) || conditions.length >= byId.length;
  const free = listing ? (isHeld ? [] : byId) : byId.filter((name) => !held.some(([first]) => first === name));
  if (free.length === 0) return [];
  const message = `${tool.name} takes ids in ${listedUpTo(5, free, "and", quoted)}, and an id can name an object outside the wrap's set`;
  const input = authored === undefined ? "ARGUMENT" : free[0];
  const hint = `hold it to those that allowed calls gave: remember ids from="TOOL" select="data.….id"; require ${kdlString(tool.name)} { if ${input} in ids }`;
  return [warning("graphql.unheld-id", tool.at, message, hint)];
}
