import { alike } from "../../../base/alike.ts";
import { entries, isObject, type Json, type JsonObject, own, put } from "../../../base/json.ts";
import { matchPath } from "../../../base/path-template.ts";
import { scalarText } from "../../../base/schema/schema.ts";
import { listedUpTo, quoted } from "../../../base/text.ts";
import type { Redirect } from "../../../model/outcome.ts";
import type { Planning } from "../../policies.ts";
import type { HttpRequest, Parameter } from "../types.ts";
import { takeParameter } from "./arguments.ts";

/** Names that say where a page begins, and those among them that only say how large it is. */
const POSITION = /page|^p$|offset|cursor|after|before|since|until|start|skip|token|marker|continu|(max|min|from)_?id/i;
const SIZE = /size|per.?page|limit|count|len|max.?results/i;
const isPosition = (name: string): boolean => POSITION.test(name) && !SIZE.test(name);

/** `page=1` and `offset=0` may be a server's echo of its defaults, beside the cursor that really moves on. */
const movesOn = (name: string, [text]: readonly string[]): boolean =>
  isPosition(name) && text !== "0" && (text !== "1" || !/page|^p$/i.test(name));

/** The agent cannot follow a URL, and one may hold a credential. So it is told the inputs that differ from its own. */
export function nextPage(to: Redirect, request: HttpRequest, { tool, args }: Planning<"http">): JsonObject | string {
  const { parameters, path, credentials = [] } = tool.effect;
  const [sent, linked] = [new URLSearchParams(request.search), new URL(to.url).searchParams];
  const added = [...request.query.map(([name]) => name), ...credentials.map(({ name }) => name)];
  const inputs = parameters.filter(({ pinned }) => pinned === undefined);
  const changes: Record<string, Json> = {};

  const take = (name: string, texts: readonly string[], place: Parameter["in"]): boolean => {
    const [, stem, key] = /^([^[]+)\[([^[\]]*)\]$/.exec(name) ?? [];
    const [whole, holder] = [name, stem].map((wire) => inputs.find((one) => one.in === place && one.name === wire));
    const parameter = whole ?? (key === "" ? holder : undefined);
    if (parameter !== undefined) return takeParameter(tool, parameter, texts, changes) === undefined;
    if (holder?.style !== "deepObject" || key === undefined) return false;
    const before = own(changes, holder.input) ?? own(args, holder.input);
    put(changes, holder.input, { ...(isObject(before) && before), [key]: texts[0] });
    return true;
  };

  const inQuery = [...new Set(linked.keys())]
    .slice(0, 100)
    .filter((name) => !added.includes(name) && !alike(linked.getAll(name), sent.getAll(name), true));
  if (inQuery.some((name) => linked.getAll(name).join().includes("\ufffd"))) return "the way to it is not UTF-8 text";
  const lacking = inQuery.filter((name) => !take(name, linked.getAll(name), "query"));
  for (const [name, text] of matchPath(path, to.belowBase ?? "") ?? []) {
    const input = inputs.find((one) => one.in === "path" && one.name === name)?.input ?? "";
    if (scalarText(own(args, input)) !== text) take(name, [text], "path");
  }
  // Servers add values of their own, which do not matter so long as an input says where the page begins.
  const moves = inQuery.some((name) => !lacking.includes(name) && movesOn(name, linked.getAll(name)));
  const needed = lacking.some(isPosition) ? lacking.filter(isPosition) : lacking;
  if (lacking.length > 0 && !moves) return `the grant has no input for ${listedUpTo(5, needed, "or", quoted)}`;
  if (entries(changes).length === 0) return "it is at an address that this tool does not reach";
  // A `before` would contradict the `after` that takes its place.
  for (const { input, name, in: place } of inputs) {
    const isStale = place === "query" && /^(page|offset|before|after|ending_before)$|cursor/i.test(name);
    if (isStale && sent.has(name) && !linked.has(name)) put(changes, input, null);
  }
  return changes;
}
