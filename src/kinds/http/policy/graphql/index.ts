import { type Failure, isRefusal, type Refusal } from "../../../../base/failure.ts";
import {
  canonicalJson,
  entries,
  isObject,
  type Json,
  type JsonObject,
  own,
  stringifyJson,
} from "../../../../base/json.ts";
import { memoize } from "../../../../base/lazy.ts";
import { listedUpTo } from "../../../../base/text.ts";
import type { DocumentPart } from "../../../../decide/document.ts";
import { malformedRequest, type RawReply, type Unread } from "../../../../model/raw.ts";
import type { Tool } from "../../../../model/tool.ts";
import type { Planning, Policy } from "../../../policies.ts";
import type { AuthoredDocument, Graphql, HttpRequest } from "../../types.ts";
import { type Found, unknownField } from "../arguments.ts";
import { type Operation, resolveOperation } from "./operation.ts";
import { badDocument, parseOperation } from "./parse.ts";
import { boundIn, checkGraphqlRule, checkMeant, graphqlRuleWords } from "./rules.ts";
import { countReadings, MAX_ALIASES, partOf, withoutAliases } from "./selections.ts";

export const DOCUMENT_INPUTS = ["query", "variables", "operationName"];

type Read = Operation & { readonly parts: readonly DocumentPart[] };

function readOperation(
  text: string,
  variables: JsonObject,
  name: string | undefined,
  { authored, omit }: Graphql,
): Read | Refusal {
  const parsed = parseOperation(text, name);
  const operation = isRefusal(parsed) ? parsed : resolveOperation(parsed, variables, authored !== undefined, omit);
  if (isRefusal(operation)) return operation;
  if (countReadings(operation.roots) > MAX_ALIASES)
    return badDocument(`has more than ${MAX_ALIASES} aliases of one field`, "ask for less at once");
  return { ...operation, parts: operation.roots.map(partOf) };
}

/** One reading of the agent's document serves the rules, the request and the record. */
const written = memoize((grant: Graphql) =>
  memoize(({ query, variables, operationName }: JsonObject): Read | Refusal =>
    readOperation(
      String(query),
      isObject(variables) ? variables : {},
      typeof operationName === "string" && operationName !== "" ? operationName : undefined,
      grant,
    ),
  ),
);

const authoredOperation = memoize((authored: AuthoredDocument) =>
  readOperation(authored.document, {}, undefined, { authored }),
);

/** An authored operation with a call's values. A variable that is left out is null here, whatever its default. */
const filledIn = memoize((authored: AuthoredDocument) =>
  memoize((args: JsonObject): readonly DocumentPart[] => {
    const given = Object.fromEntries(authored.variables.map((name) => [name, null]));
    const operation = readOperation(authored.document, { ...given, ...args }, undefined, { authored });
    return isRefusal(operation) ? [] : operation.parts;
  }),
);

const holdersOf = memoize((authored: AuthoredDocument) => filledIn(authored)({}).flat());

function operationOf({ tool: { effect }, args }: Planning<"http">): Read | Refusal {
  const { graphql = {} } = effect;
  return graphql.authored === undefined ? written(graphql)(args) : authoredOperation(graphql.authored);
}

/** The body is made from what was checked: of the agent's document, only the one operation and the variables that it declares. */
export function planGraphql(call: Planning<"http">): Pick<HttpRequest, "body" | "graphql"> | Refusal {
  const [{ effect, rules, shaping }, operation] = [call.tool, operationOf(call)];
  if (isRefusal(operation)) return operation;
  const { authored } = effect.graphql ?? {};
  const variables = authored
    ? Object.fromEntries(entries(call.args).filter(([name]) => authored.variables.includes(name)))
    : operation.variables;
  const sent = {
    query: authored?.document ?? operation.text(),
    operationName: operation.name,
    variables: Object.keys(variables).length > 0 ? variables : undefined,
  };
  const roots = [...new Set(operation.roots.map(({ name }) => name))];
  return {
    body: { type: "application/json", content: { text: canonicalJson(sent) } },
    graphql: {
      operation: `${operation.type} ${listedUpTo(8, roots, "and", String)}`,
      bound: boundIn(
        rules.filter((rule) => rule.kind === "graphql-arguments"),
        operation.parts,
      ),
      showsData: (shaping.select ?? shaping.returns) === undefined,
    },
  };
}

export const graphqlRules: Policy<"http">["rules"] = {
  check(rule, _request, call) {
    const operation = operationOf(call);
    return isRefusal(operation) ? operation : checkGraphqlRule(rule, operation, operation.parts);
  },
  words: graphqlRuleWords,
  bound: ({ graphql }) => graphql?.bound,
};

export const graphqlDocument: Policy<"http">["document"] = {
  parts(call) {
    const { graphql } = call.tool.effect;
    if (graphql === undefined) return undefined;
    if (graphql.authored !== undefined) return filledIn(graphql.authored)(call.args);
    const operation = operationOf(call);
    return isRefusal(operation) ? [] : operation.parts;
  },
  hasArguments: ({ graphql }, names) =>
    graphql?.authored !== undefined &&
    holdersOf(graphql.authored).some(({ values }) => names.every((name) => own(values, name) !== undefined)),
  byField(call, data) {
    // What the author's `select` gives is no reply any more.
    if (call.tool.effect.graphql === undefined || call.tool.shaping.select !== undefined) return [data];
    const operation = operationOf(call);
    return isRefusal(operation) ? [] : withoutAliases(operation.roots, data);
  },
};

/** The body of a request at the proxy. Several grants may share its path, so one that is not meant says so here. */
export function readGraphqlBody({ effect, rules, name: tool }: Tool<"http">, body: Json): Found | Unread {
  if (!isObject(body))
    return malformedRequest("is a batch, or no GraphQL request", "send one operation, as a JSON object");
  const [stray] = entries(body).find(([key]) => !DOCUMENT_INPUTS.includes(key)) ?? [];
  if (stray !== undefined) return unknownField("body", stray, DOCUMENT_INPUTS);
  const args = Object.fromEntries(entries(body).filter(([, value]) => value !== null));
  if (typeof args.query !== "string") return malformedRequest("has no query", "send the document itself, as `query`");
  const operation = written(effect.graphql ?? {})(args);
  if (isRefusal(operation)) return operation;
  const { authored } = effect.graphql ?? {};
  if (authored === undefined) {
    const stray = rules.flatMap((rule) => (rule.kind === "graphql-fields" && checkMeant(rule, operation)) || [])[0];
    return stray === undefined ? { ok: true, args } : { ...stray, forAnother: true };
  }
  const granted = authoredOperation(authored);
  if (isRefusal(granted) || granted.text() !== operation.text())
    return { ...badDocument(`is not that of ${tool}`, "send a document that the guardfile has"), forAnother: true };
  const variables = own(args, "variables") ?? {};
  if (!isObject(variables)) return malformedRequest("has variables that are no object", "send an object");
  const [other] = entries(variables).find(([key]) => !authored.variables.includes(key)) ?? [];
  return other === undefined ? { ok: true, args: variables } : unknownField("body", other, authored.variables);
}

/** A client of GraphQL shows `errors`, so the usual failure object has those beside it. */
export function graphqlRefusal({ effect }: Tool<"http">, error: Failure): Partial<RawReply> | undefined {
  if (effect.graphql === undefined) return undefined;
  const errors = [{ message: `remit: ${error.message} (${error.code}); ${error.hint}` }];
  return { bytes: new TextEncoder().encode(`${stringifyJson({ errors, error })}\n`) };
}
