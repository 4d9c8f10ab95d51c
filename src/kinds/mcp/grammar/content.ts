import type { Span } from "../../../base/problem.ts";
import { objectSchema, type Schema } from "../../../base/schema/schema.ts";
import type { Node } from "../../../compile/node.ts";
import { unboundRules } from "../../../compile/restrict.ts";
import { plainTool, type Wrap } from "../../../compile/wrap.ts";
import { withRestrictedNames } from "../../../decide/restricted-names.ts";
import { inputPathsOf, type PatternRule } from "../../../model/rules.ts";
import type { Rule, Tool } from "../../../model/tool.ts";
import { isListMethod } from "../protocol.ts";
import type { McpEffect, McpMethod, Upstream } from "../types.ts";
import type { Grants } from "./grants.ts";

const TEXT: Schema = { type: "string" };
const TEXTS: Schema = { type: "object", additionalProperties: TEXT };

/** What a server could read as a step out of a granted prefix: a dot segment or a disguised separator. */
const CLIMBING = [
  String.raw`(?i)(^|[/:=])(\.|%(25)*2e){1,2}($|[/?#;\s])`,
  String.raw`(?i)\\|%(25)*(2f|5c|00)|[\x00-\x1f]`,
];

/**
 * `**` is any text; `*` and `{name}` stay inside one segment; all else is literal.
 * Only a wildcard at the end takes in a query or a fragment, or `*.md` would admit `key.pem#.md`.
 */
function patternOf(text: string): string {
  const piece = (found: string, at: number): string => {
    const last = at + found.length === text.length;
    if (found === "**") return last ? ".*" : "[^?#]*";
    if (found === "*" || found.length > 1) return last ? "[^/]*" : "[^/?#]*";
    return `\\${found}`;
  };
  return `^${text.replace(/\*\*?|\{\w+\}|[\\^$.+?()[\]{}|]/g, piece)}$`;
}

function grantedBy(nodes: readonly Node[]): string[] {
  return nodes.flatMap(({ args }) => args.slice(2).map(({ text }) => patternOf(text)));
}

function rule(mode: "allow" | "deny", input: string, patterns: readonly string[], at: Span): PatternRule {
  return { kind: "pattern", mode, input: input.split("."), patterns, at };
}

/** A call of the upstream that is no listed tool. */
export function unlistedTool(
  wrap: Wrap,
  node: Node,
  name: string,
  effect: Pick<McpEffect, "upstream" | "method" | "reader">,
): Tool {
  const base = plainTool(node, name, `${effect.method} on ${effect.upstream.name}`, wrap.limits);
  return { ...base, wrap: wrap.words.join(" "), effect: { kind: "mcp", ...effect, pins: [] } };
}

/** The inner tools through which an upstream's granted resources and prompts pass the gate. */
export function readContent(wrap: Wrap, upstream: Upstream, label: string, { resources, prompts }: Grants): Tool[] {
  const tools: Tool[] = [];
  const add = (node: Node, does: string, method: McpMethod, schema = objectSchema([]), rules: Rule[] = []): void => {
    const name = `${label}_${does}`;
    const main = `${label}_${prompts.includes(node) ? "get_prompt" : "read_resource"}`;
    const reader = isListMethod(method) ? main : undefined;
    const serves = isListMethod(method) || name === main ? undefined : main;
    const tool = { ...unlistedTool(wrap, node, name, { upstream, method, reader }), schema, rules, serves };
    tools.push(withRestrictedNames(tool, wrap.restrictions.binding));
  };
  const completion = (type: string, key: string): Schema => {
    const ref = objectSchema(Object.entries({ type: { const: type }, [key]: TEXT, title: TEXT }), ["type", key]);
    const argument = objectSchema(Object.entries({ name: TEXT, value: TEXT }), ["name", "value"]);
    const properties = Object.entries({ ref, argument, context: objectSchema([["arguments", TEXTS]]) });
    return objectSchema(properties, ["ref", "argument"]);
  };

  const [resource] = resources;
  if (resource !== undefined) {
    const [uris, { at }] = [grantedBy(resources), resource];
    const byUri = objectSchema([["uri", TEXT]], ["uri"]);
    const onUri = unboundRules(wrap.restrictions).filter((one) => inputPathsOf(one).join() === "uri");
    const rules = [rule("allow", "uri", uris, at), rule("deny", "uri", CLIMBING, at), ...onUri];
    add(resource, "list_resources", "resources/list");
    add(resource, "list_resource_templates", "resources/templates/list");
    add(resource, "read_resource", "resources/read", byUri, rules);
    add(resource, "watch_resource", "resources/subscribe", byUri, rules);
    add(resource, "complete_resource", "completion/complete", completion("ref/resource", "uri"), [
      rule("allow", "ref.uri", uris, at),
    ]);
  }
  const [prompt] = prompts;
  if (prompt !== undefined) {
    const [names, { at }] = [grantedBy(prompts), prompt];
    const byName = objectSchema(Object.entries({ name: TEXT, arguments: TEXTS }), ["name"]);
    add(prompt, "list_prompts", "prompts/list");
    add(prompt, "get_prompt", "prompts/get", byName, [
      rule("allow", "name", names, at),
      ...unboundRules(wrap.restrictions, ["arguments"]),
    ]);
    add(prompt, "complete_prompt", "completion/complete", completion("ref/prompt", "name"), [
      rule("allow", "ref.name", names, at),
      ...unboundRules(wrap.restrictions, ["context", "arguments"]),
    ]);
  }
  return tools;
}
