import { denied, invalid, type Refusal } from "../../../base/failure.ts";
import { type Json, type JsonObject, put } from "../../../base/json.ts";
import { matchPath } from "../../../base/path-template.ts";
import { propertiesOf, typesOf, valuesAt } from "../../../base/schema/schema.ts";
import { listedUpTo, quoted } from "../../../base/text.ts";
import { malformedRequest } from "../../../model/raw.ts";
import type { Tool } from "../../../model/tool.ts";
import type { Parameter } from "../types.ts";
import { delimiterOf, textOf } from "./style.ts";

export type Found = { readonly ok: true; readonly args: JsonObject } | Refusal;

export function unknownField(place: string, name: string, known: readonly string[]): Refusal {
  const hint =
    known.length === 0 ? `send no ${place}` : `the ${place} may have ${listedUpTo(30, known, "and", String)}`;
  const message = `the grant has no field ${quoted(name)} in the ${place}`;
  return invalid("argument.unknown", message, hint, { input: name.slice(0, 200) });
}

export function repeatedField(name: string): Refusal {
  return invalid("argument.repeated", `${quoted(name)} is given more than once`, "give it once", {
    input: name.slice(0, 200),
  });
}

export function fixedField(name: string): Refusal {
  return denied("value.pinned", `the guardfile fixes ${quoted(name)} to another value`, "leave it out", {
    input: name,
  });
}

/** Puts the texts that were sent for one parameter into `args`. */
export function takeParameter(
  { schema }: Tool<"http">,
  parameter: Parameter,
  texts: readonly string[],
  args: Record<string, Json>,
): Refusal | undefined {
  const { input, name, pinned, style } = parameter;
  if (pinned !== undefined)
    return texts.join("\0") === valuesAt(pinned, []).map(textOf).join("\0") ? undefined : fixedField(name);
  if (style === "label" || style === "matrix")
    return malformedRequest(`has ${quoted(name)} in a style that cannot be read back`, "call the tool over MCP");
  const takesList = typesOf(propertiesOf(schema).find(([key]) => key === input)?.[1] ?? {})?.includes("array");
  const isList = takesList && style !== "json";
  if (!isList && texts.length > 1) return repeatedField(name);
  const delimiter = isList ? delimiterOf(parameter) : undefined;
  const items = delimiter === undefined ? texts : texts.flatMap((text) => text.split(delimiter));
  put(args, input, isList ? items : (items[0] ?? ""));
  return undefined;
}

const wireName = ({ name, style }: Parameter): string => (style === "brackets" ? `${name}[]` : name);

/** The arguments, as text, with which the grant would itself ask for this path and query. */
export function argumentsInUrl(tool: Tool<"http">, path: string, query: URLSearchParams): Found {
  const { parameters, path: template, credentials = [] } = tool.effect;
  const values = matchPath(template, path);
  if (values === undefined)
    return malformedRequest("does not spell the path as the grant does", `spell it ${template}`);
  const args: Record<string, Json> = {};
  const inQuery = parameters.filter((one) => one.in === "query");
  for (const [name, text] of values) {
    const parameter = parameters.find((one) => one.in === "path" && one.name === name);
    const refusal = parameter ? takeParameter(tool, parameter, [text], args) : unknownField("path", name, []);
    if (refusal !== undefined) return refusal;
  }
  for (const name of new Set(query.keys())) {
    const parameter = inQuery.find((one) => wireName(one) === name);
    if (parameter === undefined && credentials.some((one) => one.name === name)) continue;
    const refusal = parameter
      ? takeParameter(tool, parameter, query.getAll(name), args)
      : unknownField("query", name, inQuery.map(wireName));
    if (refusal !== undefined) return refusal;
  }
  return { ok: true, args };
}
