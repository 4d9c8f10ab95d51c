import type { Denial } from "../../../../../model/guard.ts";
import { PLAIN_VERBS, pathSegments, shapeOf, singular } from "../convention.ts";
import type { OperationRoute } from "../document/outline.ts";
import { EDITS, type GrantLine } from "./resolver.ts";

/** A `never` or a `cannot`, with the operations that it resolved to. */
export type Never = GrantLine & { readonly routes: readonly OperationRoute[]; readonly message: string };

/** The segments of a path, with `{}` for each value. */
export const blank = (path: string): string[] =>
  pathSegments(
    path
      .replace(/[?#].*/, "")
      .replace(/\{[^{}]*\}/g, "{}")
      .toLowerCase(),
  );

function coversRoute({ verb, resource, routes }: Never, route: OperationRoute): boolean {
  if (resource !== "*")
    return routes.some(
      ({ method, path }) => method === route.method && blank(path).join("/") === blank(route.path).join("/"),
    );
  const wanted = PLAIN_VERBS.get(verb);
  if (EDITS.includes(verb) || !wanted?.methods.includes(route.method)) return false;
  // GET and PUT are each shared by two verbs, which the shape of the path tells apart.
  return (route.method !== "GET" && route.method !== "PUT") || shapeOf(route) === wanted.shape;
}

export function isSpeltAlike(never: Never, { verb, resource }: Pick<GrantLine, "verb" | "resource">): boolean {
  const row = EDITS.includes(never.verb) ? undefined : PLAIN_VERBS.get(never.verb);
  const sameVerb = never.verb === verb || (row !== undefined && row === PLAIN_VERBS.get(verb));
  return sameVerb && (never.resource === "*" || singular(never.resource) === singular(resource));
}

/** A denial denies its own words, their synonyms and plurals, and any other grant of its operation. */
export function denies(never: Never, grant: Pick<GrantLine, "verb" | "resource">, route: OperationRoute): boolean {
  return isSpeltAlike(never, grant) || coversRoute(never, route);
}

/** A fetch may also write out a value of the denied path: `/books/1` is `/books/{id}`. */
export function deniesFetch(never: Never, slug: string, route: OperationRoute): boolean {
  const mine = blank(route.path);
  const isInstance = (theirs: readonly string[]): boolean =>
    theirs.length === mine.length && theirs.every((one, at) => one === "{}" || one === mine[at]);
  return (
    denies(never, { verb: "fetch", resource: slug }, route) ||
    never.routes.some(({ method, path }) => method === route.method && isInstance(blank(path)))
  );
}

export function denialOf({ node, message }: Never, name: string, words: readonly string[]): Denial {
  return { name, words, message, listed: false, at: node.at };
}
