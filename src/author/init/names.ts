import { isList, own } from "../../base/json.ts";
import { methodReads } from "../../kinds/http/grammar/grant.ts";
import { pathSegments } from "../../kinds/http/grammar/openapi/convention.ts";
import type { Outlined } from "../../kinds/http/grammar/openapi/document/outline.ts";
import { stringOf } from "../../kinds/http/grammar/openapi/schema/keywords.ts";
import { plainWord } from "../../review/kdl.ts";
import { ACTING, DESTROYING, isPlural, isVerb, READING, singular, WRITING, wordsIn } from "./english.ts";

// The words of a grant. Its `op` names the operation, so they are free to say what it does, and never say less.

type Spelling = readonly [verb: string, resource: string];

/** Words that name no resource. */
const FILLER = /^(apis?|rest|json|xml|php|latest|v?\d\w*|io|k8s|a|an|the|for|using|controller|post|head)$/;
/** Some clients refuse a longer name of a tool. */
const MAX_NAME = 48;

/** A path as the words of each segment that names something. An item's path ends in a value. */
type Route = { readonly names: readonly (readonly string[])[]; readonly isItem: boolean };

export function routeOf(path: string): Route {
  // `/chat.delete` and `/{name}:cancel` end in a name of their own.
  const segments = pathSegments(
    path
      .replace(/[?#].*/s, "")
      .replace(/\{[^{}]*\}/g, "{}")
      .replace(/[.:]/g, "/"),
  );
  const parts = segments.map((one) =>
    one.includes("{}") ? undefined : wordsIn(one).filter((word) => !FILLER.test(word)),
  );
  const telling = parts.filter((part) => part?.length !== 0);
  return {
    names: telling.filter((part) => part !== undefined),
    isItem: telling.length > 0 && telling.at(-1) === undefined,
  };
}

/** The words of the id, or of the summary. Generators add the path and the method to an id, which say nothing new. */
function wordsOf({ id, operation, method, path }: Outlined): string[] {
  const added = `${path.replace(/\W/g, "_")}_${method.toLowerCase()}`;
  const text = id?.endsWith(added) ? id.slice(0, -added.length) : (id ?? stringOf(operation.summary) ?? "");
  const said = wordsIn(text.replace(/^(GET|POST)_|Using[A-Z]+(_\d+)?$/g, "")).filter(
    (word) => word !== "put" || method !== "PUT",
  );
  return (id === undefined ? said.slice(0, 5) : said).filter((word) => !FILLER.test(word));
}

/** The verb that a path ends in, as `/charges/{id}/capture` does. */
function actionOf({ names, isItem }: Route): string | undefined {
  const last = isItem ? [] : (names.at(-1) ?? []);
  return last.find((word) => DESTROYING.has(word)) ?? [last[0], last.at(-1)].find((word) => word && isVerb(word));
}

function readingVerb(route: Route, said: readonly string[]): string {
  const action = actionOf(route) ?? "";
  const first = said.find(isVerb) ?? "";
  // Some APIs change things with a GET. A trash may also be a place to look in.
  if (DESTROYING.has(action) && action !== "trash" && !route.names.at(-1)?.includes("get")) return action;
  if (DESTROYING.has(first) && first !== "trash") return first;
  if (first !== "" && !said.some((word) => READING.has(word))) return first;
  if (said.includes("search") || action === "search") return "search";
  if (route.names.flat().includes("watch")) return "watch";
  const saysMany = said.includes("list") || said.includes("all");
  return action === "list" ||
    (!route.isItem && saysMany) ||
    (!route.isItem && isPlural(route.names.at(-1)?.at(-1) ?? ""))
    ? "list"
    : "get";
}

function changingVerb({ method }: Outlined, route: Route, said: readonly string[]): string {
  const action = actionOf(route);
  const inPath = route.names.flat().map(singular);
  const own = said.filter((word) => !inPath.includes(word));
  const destroying = [action ?? "", ...own].find((word) => DESTROYING.has(word));
  if (destroying !== undefined) return destroying;
  if (action !== undefined && !READING.has(action)) return action;
  const stated = own.find((word) => WRITING.has(word)) ?? own.find((word) => ACTING.has(word));
  if (method === "PATCH") return stated && ACTING.has(stated) ? stated : "edit";
  if (method === "PUT") return stated && ACTING.has(stated) ? stated : route.isItem ? "replace" : "set";
  if (stated !== undefined) return stated;
  // remit cannot know that a POST only reads, so it gets no name that a key for `get_*` would match.
  if (action !== undefined || own.some((word) => READING.has(word)))
    return said.includes("search") || action === "search" ? "search" : "query";
  return route.isItem ? "update" : isPlural(route.names.at(-1)?.at(-1) ?? "") ? "create" : "post";
}

function verbOf(operation: Outlined, route: Route, said: readonly string[]): string {
  const { method } = operation;
  if (method === "GET" || method === "QUERY") return readingVerb(route, said);
  if (["POST", "PUT", "PATCH"].includes(method)) return changingVerb(operation, route, said);
  return method === "HEAD" ? "check" : method === "OPTIONS" ? "ask" : plainWord(method, "send");
}

/** Whether the caller must say which members of a collection are meant. */
function mustChoose({ operation: { parameters, requestBody } }: Outlined): boolean {
  const isRequired = (one: typeof parameters): boolean =>
    own(one, "required") === true && !/^(path|header)$/.test(String(own(one, "in")));
  return isRequired(requestBody) || (isList(parameters) && parameters.some(isRequired));
}

/** A long name loses its first words, as the last say what it is. */
function joined(words: readonly string[], most: number): string {
  const text = words.filter((word, at) => word !== words[at - 1]).join("-");
  return text.length <= most ? text : text.slice(-most - 1).replace(/^[^-]*-|^./, "");
}

/** The words that could name an operation, the best first. `hasItems` says that paths for its members lie below it. */
export function spellingsOf(operation: Outlined, hasItems: boolean): Spelling[] {
  const route = routeOf(operation.path);
  const said = wordsOf(operation);
  const verb = verbOf(operation, route, said);
  const isSpoken = (word: string): boolean => word === verb || (methodReads(operation.method) && READING.has(word));
  const names = route.names.map((name) => name.filter((word) => !isSpoken(word))).filter(({ length }) => length > 0);
  const last = names.at(-1)?.at(-1) ?? "";
  // `/pods` and `/pods/delete` act on the collection, and `/pods/{name}/delete` on one of it.
  const beforeVerb = operation.path.replace(new RegExp(`[/.:]${verb}[^/]*/?$`, "i"), "");
  const isOnMany = !routeOf(beforeVerb).isItem && (isPlural(last) || hasItems || last === "");
  const sweeps = isOnMany && (DESTROYING.has(verb) || ["PUT", "PATCH"].includes(operation.method) || verb === "update");
  const isAll = sweeps && operation.method === "DELETE" && !mustChoose(operation);
  const inPath = (count: number): string[] => {
    const words = names.slice(-count).flatMap((name) => [...name.slice(0, -1), singular(name.at(-1) ?? "")]);
    return sweeps && words.length > 0 ? [...words.slice(0, -1), last] : words;
  };
  const inId = said.filter((word) => word !== verb && !READING.has(word) && !WRITING.has(word) && word !== "all");
  const value = wordsIn(/\{([^{}]*)\}[^{}]*$/.exec(operation.path)?.[1] ?? "");
  const longest = names.length > 0 ? inPath(4) : ["root"];
  const version = operation.path.match(/\bv\d\w*/g)?.slice(-1) ?? [];
  const tries = [
    // One word says too little where the verb does, or where only some members are meant.
    ...(verb === "post" || (sweeps && !isAll) ? [] : [inPath(1)]),
    inPath(2),
    inId,
    inPath(3),
    longest,
    [...longest, ...version],
    [...longest, ...(value.length > 0 ? ["by", ...value] : [])],
  ];
  return tries
    .filter(({ length }) => length > 0)
    .map((words) =>
      joined(words, MAX_NAME - verb.length - (isAll ? 5 : 1)).replace(/^(?=\d|(true|false|null|inf|nan)$)/, "n"),
    )
    .map((resource) => [verb, isAll && !resource.startsWith("all-") ? `all-${resource}` : resource]);
}
