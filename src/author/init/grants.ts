import type { JsonObject } from "../../base/json.ts";
import { type Outlined, routeText } from "../../kinds/http/grammar/openapi/document/outline.ts";
import { ownServers } from "../../kinds/http/grammar/openapi/document/servers.ts";
import { blank } from "../../kinds/http/grammar/openapi/grant/denials.ts";
import { shortText, stringsOf } from "../../kinds/http/grammar/openapi/schema/keywords.ts";
import { plainText } from "../../kinds/http/grammar/openapi/schema/prose.ts";
import { kdlString } from "../../review/kdl.ts";
import { addressOf } from "./connection.ts";
import { singular } from "./english.ts";
import { routeOf, spellingsOf } from "./names.ts";

/** An operation, and the line that would grant it. `elsewhere` says that it has a server of its own. */
export type Candidate = Readonly<{ operation: Outlined; tool: string; line: string; tag: string; elsewhere: boolean }>;

function countBy<T>(keys: Iterable<T>): Map<T, number> {
  const counts = new Map<T, number>();
  for (const key of keys) counts.set(key, (counts.get(key) ?? 0) + 1);
  return counts;
}

/** Every operation, in the document's order, each with words of its own. Shorter paths choose first. */
export function candidatesOf(operations: readonly Outlined[], root: JsonObject = {}): Candidate[] {
  const taken = new Map<string, number>();
  const ids = countBy(operations.map(({ id }) => id));
  const paths = new Set(operations.map(({ path }) => blank(path).join("/")));
  const depthOf = ({ path, operation }: Outlined): number =>
    routeOf(path).names.length - (routeOf(path).isItem ? 0.5 : 0) + (operation.deprecated === true ? 20 : 0);
  const depths = new Map(operations.map((one) => [one, depthOf(one)]));
  const made = new Map<Outlined, Candidate>();
  for (const operation of operations.toSorted((a, b) => (depths.get(a) ?? 0) - (depths.get(b) ?? 0))) {
    const { id, method, path, operation: about } = operation;
    const spellings = spellingsOf(operation, paths.has([...blank(path), "{}"].join("/")));
    const [verb = "get", stem = "root"] =
      spellings.find((words) => !taken.has(words.join("_"))) ?? spellings.at(-1) ?? [];
    let resource = stem;
    for (let count = taken.get(`${verb}_${stem}`) ?? 1; taken.has(`${verb}_${resource}`); ) {
      resource = `${stem}-${++count}`;
      taken.set(`${verb}_${stem}`, count);
    }
    taken.set(`${verb}_${resource}`, 1);
    const op = id && ids.get(id) === 1 ? kdlString(id) : `method=${kdlString(method)} path=${kdlString(path)}`;
    const [server] = ownServers(root, operation);
    const address = server && addressOf(server, root);
    const summary = plainText(shortText(about.summary, 80));
    const note = [shortText(routeText(operation), 160), summary].filter(Boolean).join(": ");
    const tag = shortText(stringsOf(about.tags)[0], 60) ?? "other";
    const line = `can ${verb} ${resource} { op ${op}${address ? `; base-url ${kdlString(address)}` : ""} } // ${note}`;
    made.set(operation, { operation, tool: `${verb}_${resource}`, tag, line, elsewhere: server !== undefined });
  }
  return operations.flatMap((operation) => made.get(operation) ?? []);
}

const SENSITIVE = /admin|token|secret|key|password|credential|login|logout|auth(?!or)/i;
const ABOUT_THE_API = /^(get|list)_(root|meta|version|health\w*|ping|status|schema|openapi|swagger|emoji)$/;

/** The names along a path, and each beginning of them: `repos`, then `repos issues`. */
function stemsOf({ path }: Outlined): string[] {
  const names = routeOf(path)
    .names.map((name) => singular(name.join("-")))
    .filter((name) => !/^(list|info|get|search)$/.test(name));
  return names.slice(0, 8).map((_, at) => names.slice(0, at + 1).join(" "));
}

/**
 * The reads to start with, the likeliest first: what an API is about has the most operations below it.
 * With `match`, only those that have each of its words.
 */
export function readsAmong(candidates: readonly Candidate[], match: string | undefined): Candidate[] {
  const words = match?.toLowerCase().split(/\s+/).filter(Boolean) ?? [];
  const has = (text: string): boolean => words.every((word) => text.toLowerCase().includes(word));
  const below = countBy(candidates.flatMap(({ operation }) => stemsOf(operation)));
  const changes = countBy(
    candidates.flatMap(({ operation }) => (operation.method === "GET" ? [] : stemsOf(operation))),
  );
  const paths = countBy(candidates.map(({ operation }) => stemsOf(operation).at(-1)));
  const cost = ({ operation, tool }: Candidate): number => {
    const stem = stemsOf(operation).at(-1) ?? "";
    // A path that only leads to others, such as the index of a group, is no resource.
    const isResource = (paths.get(stem) ?? 0) > 1 && changes.has(stem);
    return (
      -Math.log2((below.get(stem) ?? 0) + 1) +
      stemsOf(operation).length / 2 +
      (isResource ? 0 : 2) +
      (tool.startsWith("search_") ? 2 : 0) +
      (has(tool.replace(/_.*-/, "_")) ? 0 : 20) +
      (match === undefined && (SENSITIVE.test(operation.path) || ABOUT_THE_API.test(tool) || stem === "") ? 100 : 0) +
      (operation.operation.deprecated === true ? 200 : 0)
    );
  };
  const seen = new Set<string>();
  // A second way to read one resource is of less use than the first way to read another.
  const repeats = ({ operation, tool }: Candidate): boolean =>
    seen.size === seen.add(`${tool.split("_", 1)} ${stemsOf(operation).at(-1)}`).size;
  return candidates
    .filter(({ tool, elsewhere }) => /^(list|get|search)_/.test(tool) && !elsewhere)
    .filter(({ operation, line, tag }) => operation.method === "GET" && has(`${line} ${tag}`))
    .map((one) => ({ one, cost: cost(one) }))
    .sort((a, b) => a.cost - b.cost || a.one.tool.length - b.one.tool.length)
    .map(({ one, cost }) => ({ one, cost: cost + (repeats(one) ? 10 : 0) }))
    .sort((a, b) => a.cost - b.cost)
    .map(({ one }) => one);
}
