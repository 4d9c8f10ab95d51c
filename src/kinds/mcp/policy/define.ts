import { entries, isList, isObject, type Json, type JsonObject, own } from "../../../base/json.ts";
import type { Span } from "../../../base/problem.ts";
import { branchesOf, type InputPath, propertiesOf, requiredOf, type Schema } from "../../../base/schema/schema.ts";
import { didYouMean, listed, quoted } from "../../../base/text.ts";
import { bind } from "../../../decide/bind.ts";
import type { GlobRule } from "../../../decide/rules.ts";
import type { SetRule } from "../../../decide/sets.ts";
import type { Rule, ToolOf } from "../../../model/tool.ts";
import type { McpEffect } from "../types.ts";
import { type SchemaMismatch, withPins } from "./pins.ts";

type UpstreamTool = ToolOf<McpEffect>;

/** `bound` holds the `restrict` clauses that found an input in this tool. */
export type Defined = { readonly tool: UpstreamTool; readonly bound: readonly Span[] };

/** The schema of a tool whose definition is not yet known. No call is made under it. */
export const OPEN_SCHEMA: Schema = { type: "object", properties: {}, additionalProperties: true };

const PARENT_SEGMENT = String.raw`(^|[/\\])\.\.($|[/\\])`;

// A client that saw this mark would repeat the argument in a header, which is for the upstream's own gateway.
function unmarked(schema: Schema): Schema {
  const { "x-mcp-header": _mark, ...rest } = schema;
  if (!isObject(schema.properties)) return rest;
  const properties = entries(schema.properties).map(([name, one]) => [name, isObject(one) ? unmarked(one) : one]);
  return { ...rest, properties: Object.fromEntries(properties) };
}

/** A plain object at the root, which names the inputs of its branches too, since unknown arguments are refused. */
function rootOf(given: Json | undefined): Schema {
  const schema = isObject(given) ? unmarked(given) : {};
  const branches = [...branchesOf(schema), ...(isList(schema.allOf) ? schema.allOf : [])];
  const lifted = Object.fromEntries(branches.flatMap(propertiesOf).map(([name]) => [name, {}]));
  return {
    ...schema,
    type: "object",
    properties: { ...lifted, ...(isObject(schema.properties) && schema.properties) },
  };
}

function demand(schema: Schema, name: string): Schema {
  return { ...schema, required: [...new Set([...requiredOf(schema), name])] };
}

/** Makes the input required. A server may take it for a path, where the `..` that a wildcard matches would lead out. */
function restrictByGlob(tool: UpstreamTool, rule: GlobRule): UpstreamTool | undefined {
  const { input, globs, at } = rule;
  const [name = ""] = input;
  if (own(tool.schema.properties, name) === undefined) return undefined;
  const climbs: Rule = { kind: "pattern", mode: "deny", input, patterns: [PARENT_SEGMENT], at };
  const meant = globs.some(({ text }) => text.split("/").includes(".."));
  return {
    ...tool,
    schema: demand(tool.schema, name),
    shown: tool.shown && demand(tool.shown, name),
    rules: [...tool.rules, rule, ...(meant ? [] : [climbs])],
  };
}

function restrict(tool: UpstreamTool, rule: SetRule): UpstreamTool | SchemaMismatch | undefined {
  const binding = bind(tool, { ...rule, names: rule.inputs.map(([name = ""]) => name) });
  if (binding.kind === "no-such-input") return undefined;
  if (binding.kind === "bound") return { ...binding.tool, effect: tool.effect };
  const fault = `${tool.name} has part of a restricted tuple and lacks ${listed(binding.missing.map(quoted), "and")}, so it cannot be checked`;
  return {
    code: "restrict.partial-tuple",
    fault,
    hint: "move that grant to a wrap of its own, with a restriction that fits it",
  };
}

// Inside an object whose schema names no members, any name may be right.
function mayHave(schema: Json | undefined, [name, ...rest]: InputPath): boolean {
  if (name === undefined) return true;
  const inner = own(own(schema, "properties"), name);
  if (inner === undefined) return name === "*";
  const holder = own(inner, "items") ?? inner;
  return propertiesOf(holder).length === 0 || mayHave(holder, rest);
}

function unknownInput({ name, schema }: UpstreamTool, rule: Rule): SchemaMismatch | undefined {
  const input = rule.kind === "pattern" ? rule.input : rule.kind === "not-empty" ? [rule.input] : [];
  if (mayHave(schema, input)) return undefined;
  const known = propertiesOf(schema).map(([key]) => key);
  const hint = didYouMean(input.join("."), known, "name an argument of the upstream's tool");
  return { code: "input.unknown", fault: `${name} has no argument ${quoted(input.join("."))}`, hint };
}

/**
 * Completes a granted tool with its upstream's definition. Until then each `restrict` of the wrap stands on it as a
 * rule on a top-level input; here each is bound to the inputs that the tool really has, or dropped if it has none.
 */
export function defineTool(granted: UpstreamTool, definition: JsonObject): Defined | SchemaMismatch {
  const { title, description, inputSchema, outputSchema, icons, annotations } = definition;
  const shown = rootOf(inputSchema);
  // Some servers match names without regard to case, so beside a rule no unnamed argument may pass.
  const closed = granted.rules.length > 0 && { additionalProperties: false, patternProperties: undefined };
  const keepsShape = granted.shaping.select === undefined && own(outputSchema, "type") === "object";
  const more = {
    title: title ?? own(annotations, "title"),
    icons,
    outputSchema: keepsShape ? outputSchema : undefined,
  };
  let tool: UpstreamTool = {
    ...granted,
    description: granted.effect.described || typeof description !== "string" ? granted.description : description,
    schema: { ...shown, ...closed },
    shown,
    rules: [],
    effect: { ...granted.effect, definition, listed: more },
  };
  const bound: Span[] = [];
  for (const rule of granted.rules) {
    let next: UpstreamTool | SchemaMismatch | undefined;
    if (rule.kind === "set") next = restrict(tool, rule);
    else if (rule.kind === "glob") next = restrictByGlob(tool, rule);
    else next = unknownInput(tool, rule) ?? { ...tool, rules: [...tool.rules, rule] };
    if (next === undefined) continue;
    if ("fault" in next) return next;
    tool = next;
    bound.push(rule.at);
  }
  const pinned = withPins(tool);
  return "fault" in pinned ? pinned : { tool: pinned, bound };
}
