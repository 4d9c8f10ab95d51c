import { hash } from "node:crypto";
import type { Code } from "../../../../../base/codes.ts";
import { listed } from "../../../../../base/text.ts";
import type { Node } from "../../../../../compile/node.ts";
import { PLAIN_VERBS } from "../convention.ts";
import { METHOD_NAME } from "../document/outline.ts";
import type { GrantLine } from "./resolver.ts";

const MAX_NAME = 48;

function readOp(node: Node): GrantLine["op"] {
  if (node.props.size === 0) return node.text();
  const method = node.parsed((text) => (METHOD_NAME.test(text) ? text : undefined), "an HTTP method", "method");
  const path = node.prop("path");
  if (method !== undefined && path !== undefined && node.args.length === 0)
    return { method: method.toUpperCase(), path };
  const hint = 'write: op method="GET" path="/things/{id}"';
  return node.reject("op.form", "op takes either an id, or both method= and path=", hint);
}

/** Reads the words and the `op` of a grant or a denial. */
export function readGrantLine(node: Node): GrantLine[] {
  const isOverride = node.name === "override";
  const words = isOverride ? node.texts(3, 3) : node.texts(2, 2);
  const refuse = (code: Code, message: string, hint: string): GrantLine[] => node.reject(code, message, hint) ?? [];
  const [verb, resource] = words?.slice(-2) ?? [];
  if (verb === undefined || resource === undefined) return node.markRead() ?? [];
  if (isOverride && (words?.[0] !== "can" || resource === "*"))
    return refuse("override.form", "override lifts a denial for one named grant", "write: override can VERB RESOURCE");
  if (resource === "*" && !PLAIN_VERBS.has(verb))
    return refuse(
      "grant.wildcard",
      'this verb cannot have "*" as its resource',
      `use ${listed([...PLAIN_VERBS.keys()], "or")}`,
    );
  if (resource === "*" && (node.has("op") || node.has("name")))
    return refuse(
      "grant.wildcard",
      '"*" stands for many operations, so it has no one op or name',
      "give that operation a grant of its own",
    );
  const opNode = node.child("op");
  const op = opNode && readOp(opNode);
  return opNode !== undefined && op === undefined ? (node.markRead() ?? []) : [{ node, verb, resource, op }];
}

/** A name made of a document's words. One that has to change ends in a digest, so that it stays distinct and stable. */
export function safeName(name: string): string {
  if (/^[A-Za-z][\w-]*$/.test(name) && name.length <= MAX_NAME) return name;
  const digest = hash("sha256", name).slice(0, 6);
  return `${name.replace(/[^\w-]+/g, "_").slice(0, MAX_NAME - 7)}_${digest}`;
}
