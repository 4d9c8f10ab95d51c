import { denied, type Refusal } from "../../../base/failure.ts";
import { type Json, type JsonObject, put } from "../../../base/json.ts";
import { re2 } from "../../../base/libraries.ts";
import { propertiesOf, typesOf, valuesAt } from "../../../base/schema/schema.ts";
import { decode, PLACEHOLDER } from "../../../base/url.ts";
import type { Request, Tool } from "../../../model/tool.ts";
import type { HttpEffect, Parameter } from "../types.ts";
import { delimiterOf, textOf } from "./style.ts";

/** Where an upstream pointed, as facts for `decide`. */
export type Redirect = {
  /** Absolute, with no fragment. */
  readonly url: string;
  readonly sameOrigin: boolean;
  /** The part of its path below the base URL, if it lies there. */
  readonly belowBase?: string;
};

/** A call to decide afresh, or a request that the wrap allows outright. */
type Hop = { readonly args: JsonObject; readonly otherwise: Refusal } | { readonly request: Request };

const refuse = (why: string, hint: string): Refusal =>
  denied("redirect.refused", `the upstream redirected ${why}`, hint);

export function planRedirect(tool: Tool, previous: Request, args: JsonObject, redirect: Redirect): Hop | Refusal {
  const { effect } = tool;
  const otherwise = refuse(
    "to a URL that this grant does not allow",
    "ask for the new place directly, or have the guardfile allow it",
  );
  if (effect.kind === "web") return { args: { ...args, url: redirect.url }, otherwise };
  if (effect.kind !== "http" || previous.kind !== "http") return otherwise;
  if (!["GET", "HEAD"].includes(effect.method)) {
    return refuse(
      "a call that changes something",
      "such a call is sent once; point base-url and path at the final address",
    );
  }
  if (!redirect.sameOrigin)
    return refuse("to another origin", "credentials stay with their origin; grant the other one in a wrap of its own");
  const url = new URL(redirect.url);
  // What remit adds by itself is added again, so an echo of it is dropped.
  const fixed = [
    ...previous.query.map(([name]) => name),
    ...(effect.redirects === "granted" ? new URLSearchParams(effect.fixedQuery).keys() : []),
  ];
  for (const name of fixed) if (url.searchParams.has(name)) url.searchParams.delete(name);
  if (effect.redirects === "same-origin")
    return { request: { ...previous, path: url.pathname, rooted: true, search: url.search.slice(1) } };
  const found =
    redirect.belowBase === undefined ? undefined : argumentsFor(tool, effect, redirect.belowBase, url.searchParams);
  if (found === undefined) return otherwise;
  const kept = Object.entries(args).filter(
    ([name]) => !effect.parameters.some((one) => one.input === name && (one.in === "path" || one.in === "query")),
  );
  return { args: { ...Object.fromEntries(kept), ...found }, otherwise };
}

/** The arguments with which the grant would itself ask for this path and query. */
export function argumentsFor(
  tool: Tool,
  effect: HttpEffect,
  path: string,
  query: URLSearchParams,
): JsonObject | undefined {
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
    const isList = typesOf(propertiesOf(tool.schema).find(([name]) => name === input)?.[1] ?? {})?.includes("array");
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
