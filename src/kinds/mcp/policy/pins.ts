import { type Json, own, parseJson } from "../../../base/json.ts";
import { propertiesOf, requiredOf, type Schema, typesOf } from "../../../base/schema/schema.ts";
import { quoted } from "../../../base/text.ts";
import { checkInputRule } from "../../../decide/rules.ts";
import type { Rule, ToolOf } from "../../../model/tool.ts";
import type { Value } from "../../../model/value.ts";
import type { McpEffect } from "../types.ts";

/** Why a guardfile's rules do not fit an upstream's tool: an error with a lock, and a blocked tool without one. */
export type SchemaMismatch = { readonly code: string; readonly fault: string; readonly hint: string };

export function literalOf({ sources: [first], fromQuery }: Value): string | undefined {
  return first?.provider === "literal" && first.exec === undefined && fromQuery === undefined
    ? first.address
    : undefined;
}

/** A pin is read as text. It is sent as text too, unless the tool's schema wants something else. */
export function typedPin(schema: Schema | undefined, name: string, text: string): Json {
  const input = propertiesOf(schema).find(([key]) => key === name)?.[1];
  return (input && typesOf(input)?.includes("string") === false ? parseJson(text) : undefined) ?? text;
}

function inputsOf(rule: Rule): (string | undefined)[] {
  if (rule.kind === "set") return rule.inputs.map((path) => path[0]);
  return rule.kind === "glob" || rule.kind === "pattern" ? [rule.input[0]] : [];
}

function without(schema: Schema, name: string, property: boolean): Schema {
  const properties = propertiesOf(schema).filter(([key]) => !property || key !== name);
  const required = requiredOf(schema).filter((key) => key !== name);
  return {
    ...schema,
    properties: Object.fromEntries(properties),
    required: required.length > 0 ? required : undefined,
  };
}

/** Takes a tool's pinned arguments out of the agent's hands. It waits for the definition, if that is not yet known. */
export function withPins(given: ToolOf<McpEffect>): ToolOf<McpEffect> | SchemaMismatch {
  const { pins, definition } = given.effect;
  let tool = given;
  for (const [name, value] of definition === undefined ? [] : pins) {
    if (own(tool.schema.properties, name) === undefined) {
      const fault = `${tool.name} has no argument ${quoted(name)} to pin`;
      return { code: "input.unknown", fault, hint: "name an argument of the upstream's tool" };
    }
    // Rules see only what the agent sends, so those on a pinned argument are settled here, once.
    const literal = literalOf(value);
    const settled = tool.rules.filter((rule) => inputsOf(rule).includes(name));
    const holds = (rule: Rule): boolean =>
      literal !== undefined &&
      (rule.kind === "set" || rule.kind === "glob" || rule.kind === "pattern") &&
      checkInputRule(rule, { [name]: typedPin(tool.schema, name, literal) }) === undefined;
    if (!settled.every(holds)) {
      const fault = `the pin of ${quoted(name)} on ${tool.name} cannot be shown to pass the rules on that argument`;
      return { code: "pin.clash", fault, hint: "pin a literal that they allow, or remove the pin or the rule" };
    }
    tool = {
      ...tool,
      schema: { ...without(tool.schema, name, false), additionalProperties: false, patternProperties: undefined },
      shown: tool.shown && without(tool.shown, name, true),
      rules: tool.rules.filter((rule) => !settled.includes(rule)),
    };
  }
  return tool;
}
