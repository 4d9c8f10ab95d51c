import { type Json, own, parseJson } from "../../../base/json.ts";
import { propertiesOf, requiredOf, type Schema, typesOf } from "../../../base/schema/schema.ts";
import { quoted } from "../../../base/text.ts";
import type { SchemaMismatch } from "../../../decide/bind.ts";
import { checkInputRule } from "../../../decide/input-rules.ts";
import { inputPathsOf, isInputRule } from "../../../model/rules.ts";
import type { Rule, Tool } from "../../../model/tool.ts";
import { literalOf } from "../../../model/value.ts";

/** A pin is read as text. It is sent as text too, unless the tool's schema wants something else. */
export function typedPin(schema: Json | undefined, name: string, text: string): Json {
  const input = propertiesOf(schema).find(([key]) => key === name)?.[1];
  return (input && typesOf(input)?.includes("string") === false ? parseJson(text) : undefined) ?? text;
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
export function withPins(given: Tool<"mcp">): Tool<"mcp"> | SchemaMismatch {
  const { pins, definition } = given.effect;
  let tool = given;
  for (const [name, value] of definition === undefined ? [] : pins) {
    if (own(tool.schema.properties, name) === undefined) {
      const fault = `${tool.name} has no argument ${quoted(name)} to pin`;
      return { code: "input.unknown", fault, hint: "name an argument of the upstream's tool" };
    }
    // Rules see only what the agent sends, so those on a pinned argument are checked here, once.
    const literal = literalOf(value);
    const settled = tool.rules.filter((rule) => inputPathsOf(rule).some(([first]) => first === name));
    const passes = (rule: Rule): boolean =>
      literal !== undefined &&
      isInputRule(rule) &&
      checkInputRule(rule, { [name]: typedPin(tool.schema, name, literal) }) === undefined;
    if (!settled.every(passes)) {
      const fault = `the pin of ${quoted(name)} on ${tool.name} cannot be shown to pass the rules on that argument`;
      return { code: "pin.clash", fault, hint: "pin a literal that they allow, or remove the pin or the rule" };
    }
    const schema = { ...without(tool.schema, name, false), additionalProperties: false, patternProperties: undefined };
    const rules = tool.rules.filter((rule) => !settled.includes(rule));
    tool = { ...tool, schema, shown: tool.shown && without(tool.shown, name, true), rules };
  }
  return tool;
}
