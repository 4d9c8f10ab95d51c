import type { Refusal } from "../../../base/failure.ts";
import { type Json, type JsonObject, put } from "../../../base/json.ts";
import { re2 } from "../../../base/lazy.ts";
import { propertiesOf, typesOf, valuesAt } from "../../../base/schema/schema.ts";
import { decode, PLACEHOLDER } from "../../../base/url.ts";
import { type Redirect, redirectRefused } from "../../../model/outcome.ts";
import type { Tool } from "../../../model/tool.ts";
import type { Hop, Planning } from "../../policies.ts";
import type { HttpRequest, Parameter } from "../types.ts";
import { delimiterOf, textOf } from "./style.ts";

export function planRedirect(to: Redirect, previous: HttpRequest, call: Planning<"http">): Hop<"http"> | Refusal {
  const { tool, args } = call;
  const { effect } = tool;
  if (!["GET", "HEAD"].includes(effect.method))
    return redirectRefused(
      "a call that changes something",
      "such a call is sent once; point base-url and path at the final address",
    );
  if (!to.sameOrigin)
    return redirectRefused(
      "to another origin",
      "credentials stay with their origin; grant the other one in a wrap of its own",
    );
  const url = new URL(to.url);
  // What remit adds by itself is added again, so an echo of it is dropped.
  const fixed = [
    ...previous.query.map(([name]) => name),
    ...(effect.redirects === "granted" ? new URLSearchParams(effect.fixedQuery).keys() : []),
  ];
  for (const name of fixed) if (url.searchParams.has(name)) url.searchParams.delete(name);
  if (effect.redirects === "same-origin")
    return { request: { ...previous, path: url.pathname, rooted: true, search: url.search.slice(1) } };

  const found = to.belowBase === undefined ? undefined : argumentsFor(tool, to.belowBase, url.searchParams);
  if (found === undefined) return redirectRefused();
  const inUrl = effect.parameters.filter((one) => one.in === "path" || one.in === "query").map(({ input }) => input);
  return { args: { ...Object.fromEntries(Object.entries(args).filter(([name]) => !inUrl.includes(name))), ...found } };
}

/** The arguments with which the grant would itself ask for this path and query. */
export function argumentsFor(tool: Tool<"http">, path: string, query: URLSearchParams): JsonObject | undefined {
  const { schema, effect } = tool;
  const { RE2JS } = re2();
  const pieces = effect.path.split(PLACEHOLDER);
  const pattern = pieces.map((piece, at) =>
    at % 3 === 0 ? RE2JS.quote(piece) : at % 3 === 2 ? "" : piece === "+" ? "(.+)" : "([^/]+)",
  );
  const matcher = RE2JS.compile(pattern.join("")).matcher(path);
  if (!matcher.matches()) return undefined;
  const args: Record<string, Json> = {};
  const take = (parameter: Parameter | undefined, texts: readonly (string | undefined)[]): boolean => {
    const values = texts.filter((text) => text !== undefined);
    if (parameter === undefined || values.length < texts.length) return false;
    const { input, pinned, style } = parameter;
    if (pinned !== undefined) return values.join("\0") === valuesAt(pinned, []).map(textOf).join("\0");
    if (style === "label" || style === "matrix") return false;
    const isList = typesOf(propertiesOf(schema).find(([name]) => name === input)?.[1] ?? {})?.includes("array");
    const delimiter = isList ? delimiterOf(parameter) : undefined;
    const items = delimiter === undefined ? values : values.flatMap((value) => value.split(delimiter));
    put(args, input, (isList && style !== "json") || items.length > 1 ? items : (items[0] ?? ""));
    return true;
  };
  for (const [index, name] of pieces.filter((_, at) => at % 3 === 2).entries()) {
    const parameter = effect.parameters.find((one) => one.in === "path" && one.name === name);
    if (!take(parameter, [decode(matcher.group(index + 1) ?? "")])) return undefined;
  }
  for (const name of new Set(query.keys())) {
    const parameter = effect.parameters.find(
      (one) => one.in === "query" && (one.style === "brackets" ? `${one.name}[]` : one.name) === name,
    );
    if (!take(parameter, query.getAll(name))) return undefined;
  }
  return args;
}
