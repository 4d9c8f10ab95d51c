import { denied, invalid, isRefusal, type Refusal } from "../../../base/failure.ts";
import { isObject, type Json, type JsonObject, own } from "../../../base/json.ts";
import { memoize } from "../../../base/lazy.ts";
import { quoted } from "../../../base/text.ts";
import { encode, PLACEHOLDER } from "../../../base/url.ts";
import type { Auth, Named, Template } from "../../../model/value.ts";
import type { HttpEffect, Parameter } from "../types.ts";
import { headerText, joinPairs, type Pair, pairsOf, pathText } from "./style.ts";

/** With these, many servers let a query change a request's method or its user. */
export const OVERRIDING_QUERY = /^(_method|sudo|x-http-method(-override)?|\$?_?http_?method)$/i;

function given(parameter: Parameter, args: JsonObject): Json | undefined {
  return parameter.pinned === undefined ? own(args, parameter.input) : parameter.pinned;
}

const placesOf = memoize(({ parameters }: HttpEffect) => new Set(parameters.map((parameter) => parameter.in)));

type PathTemplate = Pick<HttpEffect, "path" | "parameters">;

/** A path as the fixed text before each `{name}`, and what follows the last. */
const readPath = memoize(({ path, parameters }: PathTemplate) => {
  let from = 0;
  const places = [...path.matchAll(PLACEHOLDER)].map(({ 0: whole, 1: plus, 2: name = "", index }) => {
    const before = path.slice(from, index);
    from = index + whole.length;
    return {
      before,
      name,
      spans: plus === "+",
      parameter: parameters.find((one) => one.in === "path" && one.name === name),
    };
  });
  return { places, end: path.slice(from) };
});

export function fillPath(template: PathTemplate, args: JsonObject): string | Refusal {
  const { places, end } = readPath(template);
  let filled = "";
  for (const { before, name, spans, parameter } of places) {
    const value = (parameter && given(parameter, args)) ?? "";
    const text = pathText(parameter ?? { input: name, in: "path", name }, value, spans);
    if (isRefusal(text)) return text;
    filled += before + text;
  }
  filled += end;
  // Two harmless values, or a value and the template, can still add up to a dot segment.
  if (!/\/\.\.?(\/|$)/.test(filled)) return filled;
  return denied("value.unsafe-path", 'the path would have "." or ".." as a segment', "use other path values");
}

/** The name that a server files a key under: it may ignore case, and read `a[b]` as a part of `a`. */
export const stemOf = (name: string): string => name.replace(/(?!^)\[.*/s, "").toLowerCase();

export function nameTaken(input: string, name: string): Refusal {
  const message = `${quoted(input)} would send ${quoted(name)}, which is not its to set`;
  return denied("value.name-taken", message, "leave that key out", { input });
}

/** The pairs of the query or the cookies. No input may send a name that is remit's own, or another input's. */
function pairsIn(
  place: "query" | "cookie",
  { parameters }: HttpEffect,
  args: JsonObject,
  fixed: readonly string[],
): Pair[] | Refusal {
  const pairs: Pair[] = [];
  for (const parameter of parameters) {
    const value = parameter.in === place ? given(parameter, args) : undefined;
    if (value === undefined) continue;
    const more = pairsOf(parameter.name, value, parameter, place === "cookie" ? encode : undefined);
    // An exploded object's keys become names, and the caller may be the one who chose them.
    const strays = (name: string): boolean =>
      stemOf(name) !== stemOf(parameter.name) &&
      (OVERRIDING_QUERY.test(name) ||
        [...fixed, ...parameters.filter((one) => one.in === place).map((one) => one.name)]
          .map(stemOf)
          .includes(stemOf(name)));
    for (const pair of more) {
      if (fixed.includes(pair[0]) || (isObject(value) && strays(pair[0]))) return nameTaken(parameter.input, pair[0]);
      pairs.push(pair);
    }
  }
  return pairs;
}

export function fillQuery(effect: HttpEffect, args: JsonObject, auth: Auth): string | Refusal {
  const { fixedQuery } = effect;
  if (!placesOf(effect).has("query")) return fixedQuery;
  const spelt = fixedQuery === "" ? [] : new URLSearchParams(fixedQuery).keys();
  const pairs = pairsIn("query", effect, args, [...auth.query.map(([name]) => name), ...spelt]);
  if (isRefusal(pairs)) return pairs;
  // The members of a deep object keep their order, as some servers pair them up by it.
  const sorted = pairs
    .map((pair) => ({ pair, key: pair[0].split("[", 1)[0] ?? "" }))
    .sort((a, b) => (a.key < b.key ? -1 : a.key > b.key ? 1 : 0));
  const search = joinPairs(sorted.map(({ pair }) => pair));
  return fixedQuery !== "" && search !== "" ? `${fixedQuery}&${search}` : fixedQuery + search;
}

/** Header and cookie inputs, and after them what remit itself sends, which therefore wins. */
export function fillHeaders(effect: HttpEffect, args: JsonObject, auth: Auth): Named<Template> | Refusal {
  if (!placesOf(effect).has("header") && !placesOf(effect).has("cookie")) return auth.headers;
  const headers: (readonly [string, Template])[] = [];
  for (const parameter of effect.parameters) {
    const value = parameter.in === "header" ? given(parameter, args) : undefined;
    if (value === undefined || value === null) continue;
    const text = headerText(parameter, value);
    if (/[^\x20-\x7e]|^ | $/.test(text)) {
      const message = `${quoted(parameter.input)} is sent as a header, which cannot hold it`;
      const hint = "use printable ASCII, with no space at either end";
      return invalid("argument.header", message, hint, { input: parameter.input });
    }
    headers.push([parameter.name, [text]]);
  }
  const jar = auth.headers.findLast(([name]) => name.toLowerCase() === "cookie")?.[1] ?? [];
  const inJar = jar.flatMap((part) => (typeof part === "string" ? (part.match(/[^\s;=]+(?==)/g) ?? []) : []));
  const cookies = pairsIn("cookie", effect, args, inJar);
  if (isRefusal(cookies)) return cookies;
  if (cookies.length === 0) return [...headers, ...auth.headers];
  const text = cookies.map(([name, encoded]) => `${encode(name)}=${encoded}`).join("; ");
  return [...headers, ...auth.headers, ["Cookie", jar.length === 0 ? [text] : [...jar, `; ${text}`]]];
}

// PHP reads a dot or a space in a name as `_`, and drops leading spaces.
export const overrides = (name: string): boolean =>
  OVERRIDING_QUERY.test(stemOf(name).trimStart().replace(/[. ]/g, "_"));
