import type { Span } from "../../../base/problem.ts";
import { objectSchema, type Schema } from "../../../base/schema/schema.ts";
import type { Node } from "../../../compile/node.ts";
import type { Wrap } from "../../../compile/wrap.ts";
import type { GlobRule, PatternRule } from "../../../decide/rules.ts";
import type { SetRule } from "../../../decide/sets.ts";
import type { Rule, Tool } from "../../../model/tool.ts";
import type { McpMethod, Upstream } from "../types.ts";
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

/** The wrap's restrictions, on the values below `parent`. They are checked wherever such a value is given. */
function restrictionsOn({ restrictions }: Wrap, parent: readonly string[]): Rule[] {
  return [
    ...restrictions.sets.map(
      ({ names, separators, set, at }): SetRule => ({
        kind: "set",
        inputs: names.map((name) => [...parent, name]),
        separators,
        set,
        at,
      }),
    ),
    ...restrictions.matches.map(
      ({ name, globs, node }): GlobRule => ({ kind: "glob", input: [...parent, name], globs, at: node.at }),
    ),
  ];
}

/** The inner tools through which an upstream's granted resources and prompts pass the gate. */
export function readContent(wrap: Wrap, upstream: Upstream, label: string, { resources, prompts }: Grants): Tool[] {
  const tools: Tool[] = [];
  const add = (node: Node, does: string, method: McpMethod, schema = objectSchema([]), rules: Rule[] = []): void => {
    tools.push({
      name: `${label}_${does}`,
      description: `${method} on ${upstream.name}`,
      words: [],
      positionals: [],
      schema,
      rules,
      trait: "reads",
      effect: { kind: "upstream", upstream, method, pins: [] },
      shaping: {},
      controls: {},
      limits: wrap.limits,
      wrap: wrap.words.join(" "),
      trusted: node.file.trusted,
      at: node.at,
    });
  };
  const completion = (type: string, key: string): Schema => {
    const ref = objectSchema(Object.entries({ type: { const: type }, [key]: TEXT, title: TEXT }), ["type", key]);
    const argument = objectSchema(Object.entries({ name: TEXT, value: TEXT }), ["name", "value"]);
    return objectSchema(Object.entries({ ref, argument, context: objectSchema([["arguments", TEXTS]]) }), [
      "ref",
      "argument",
    ]);
  };

  const [resource] = resources;
  if (resource !== undefined) {
    const [uris, { at }] = [grantedBy(resources), resource];
    const byUri = objectSchema([["uri", TEXT]], ["uri"]);
    const onUri = restrictionsOn(wrap, []).filter((one) =>
      "input" in one ? one.input[0] === "uri" : "inputs" in one && one.inputs.join() === "uri",
    );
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
      ...restrictionsOn(wrap, ["arguments"]),
    ]);
    add(prompt, "complete_prompt", "completion/complete", completion("ref/prompt", "name"), [
      rule("allow", "ref.name", names, at),
      ...restrictionsOn(wrap, ["context", "arguments"]),
    ]);
  }
  return tools;
}
