import { quoted } from "../../../../base/text.ts";
import { declaredBy, distinctFields, type Field, schemaOf } from "../../../../compile/fields.ts";
import type { Node } from "../../../../compile/node.ts";
import { type Compiled, readGrant, sentence, type Wrap } from "../../../../compile/wrap.ts";
import { wireNamesOf } from "../../../../decide/restricted-names.ts";
import type { SetRule } from "../../../../model/rules.ts";
import type { Tool } from "../../../../model/tool.ts";
import type { Connection, HttpEffect, Parameter } from "../../types.ts";
import { readConnection } from "../connection.ts";
import { keepsNullOf, methodOf, readAllowMetacharacters, readMethod, readShaping, traitOf } from "../grant.ts";
import { readGraphql } from "../graphql/index.ts";
import { readPathTemplate } from "../path.ts";
import { checkFixed } from "../restricted.ts";
import { readBody } from "./body.ts";
import { readQuery } from "./query.ts";

function methodFor(grant: Node, verb: string): string {
  const stated = readMethod(grant.child("method"));
  if (grant.has("graphql")) {
    if (stated !== undefined && stated !== "POST")
      grant.error("grant.conflict", "GraphQL is sent with POST", "remove the method");
    return "POST";
  }
  const method = stated ?? methodOf(verb);
  if (method === undefined && !grant.has("method")) {
    const hint = 'say which is meant: method "POST"';
    grant.warn("grant.unknown-verb", `the verb ${quoted(verb)} names no method, so this sends a POST`, hint);
  }
  return method ?? "POST";
}

function readTool(wrap: Wrap, connection: Connection, grant: Node): Tool[] {
  const [verb = "", resource = ""] = grant.texts(2, 2) ?? [];
  const defaults = { name: `${verb}_${resource}`, description: sentence(verb, resource), words: [resource, verb] };
  const base = readGrant(wrap, grant, defaults);
  const method = methodFor(grant, verb || "get");
  const pathNode = grant.need("path", 'path "/things/{id}"');
  const pathText = pathNode?.text();
  const template = pathNode && pathText !== undefined ? readPathTemplate(pathNode, pathText) : undefined;
  const { path = "/", fixedQuery = "", names = [] } = template ?? {};

  const rules: SetRule[] = [];
  const place = { sets: wrap.sets, rules, path: [] };
  const taken = [...connection.query.map(([name]) => name), ...new URLSearchParams(fixedQuery).keys()];
  const query = readQuery(grant, place, taken);
  const block = grant.child("graphql");
  const document = block && readGraphql(wrap, grant, block, verb, names);
  const body = block === undefined ? readBody(grant, place) : { fields: document?.fields ?? [], template: undefined };
  const raw = grant.child("raw-response") !== undefined;
  const shaping = readShaping(wrap, grant, base.shaping, { raw, body: body.template });
  const webContent = grant.child("web-content") && true;
  readAllowMetacharacters(grant);
  if (verb === "") return [];

  const inPath = names.map(
    (name): Field => ({ name, schema: { type: "string" }, required: true, node: pathNode ?? grant }),
  );
  const parameters = [...names.map((name): Parameter => ({ input: name, in: "path", name })), ...query.parameters];
  const effect: HttpEffect = {
    ...connection,
    kind: "http",
    method,
    path,
    fixedQuery,
    parameters,
    body: body.template,
    graphql: document?.graphql,
    raw,
  };
  checkFixed(grant, effect, wrap.restrictions);
  const sent = [
    ...parameters,
    ...(body.template?.fields ?? []).map(({ input, name }) => ({ input: input.join("."), name })),
  ];
  const trait = document?.changes === false ? "reads" : traitOf(verb, method);
  const restricted = wrap.restrictions.binding.flatMap(({ names }) => names);
  return [
    {
      ...base,
      positionals: names,
      schema: schemaOf(distinctFields([...inPath, ...query.fields, ...body.fields])),
      declared: declaredBy([...inPath, ...query.fields, ...body.fields]),
      keepsNull: keepsNullOf(trait, body.template),
      ...document?.tool,
      wireNames: { ...wireNamesOf(sent, restricted), ...document?.tool.wireNames },
      rules: [...rules, ...query.rules, ...(document?.tool.rules ?? [])],
      trait,
      effect,
      shaping: { ...shaping, webContent },
    },
  ];
}

/** Grants that spell out their own requests. */
export function inlineDialect(wrap: Wrap, grants: readonly Node[]): Compiled {
  // Where every grant is another kind's, the wrap needs no address and no `auth`.
  if (grants.length === 0 && wrap.node.has("can") && !wrap.node.has("base-url")) {
    const auth = wrap.node.nodes.find(({ name }) => name === "auth");
    if (auth?.args[0]?.text === "none") wrap.node.child("auth")?.text();
    else if (auth !== undefined) readConnection(wrap);
    return { tools: [] };
  }
  const connection = readConnection(wrap, grants.length > 0 || !wrap.node.has("can"));
  readAllowMetacharacters(wrap.node);
  if (!["can", "route", "git-remote"].some((name) => wrap.node.has(name)))
    wrap.node.error("wrap.empty", "this wrap grants nothing", 'add a grant: can get thing { path "/things/{id}" }');
  return { tools: grants.flatMap((grant) => readTool(wrap, connection, grant)) };
}
