import { kdlString, plainWord } from "../../base/kdl.ts";
import { namesOf, shapeOf } from "../../kinds/http/grammar/openapi/convention.ts";
import { type Outlined, serverAddress } from "../../kinds/http/grammar/openapi/document/outline.ts";
import { shortText, stringsOf } from "../../kinds/http/grammar/openapi/schema/keywords.ts";

/** An operation, and the line that would grant it. */
export type Candidate = Readonly<{ operation: Outlined; tool: string; line: string; tag: string }>;

const VERBS: Readonly<Record<string, readonly [item: string, collection: string]>> = {
  GET: ["get", "list"],
  POST: ["create", "create"],
  PUT: ["replace", "set"],
  PATCH: ["edit", "edit"],
  DELETE: ["delete", "delete"],
  HEAD: ["check", "check"],
};

// The line names its operation, so these words are free to be better English than the convention's.
const one = (word: string): string =>
  word
    .replace(/ies$/, "y")
    .replace(/(ch|sh|x|ss|tus)es$/, "$1")
    .replace(/(?<![su])s$/, "");

/** The words that could name an operation, the shortest first. */
function spellingsOf(operation: Outlined): (readonly [verb: string, resource: string])[] {
  const shape = shapeOf(operation);
  const names = namesOf(operation, shape).map((name) => one(plainWord(name, "")));
  const isSearch = operation.method === "GET" && names.length > 1 && names.at(-1) === "search";
  const words = (isSearch ? names.slice(0, -1) : names).filter((word) => word !== "" && !/^(api|v\d+)$/.test(word));
  const isSingle = operation.method === "GET" && !/s\/?$/.test(operation.path);
  const verb = isSearch ? "search" : (VERBS[operation.method]?.[shape === "item" || isSingle ? 0 : 1] ?? "ask");
  const resources =
    words.length === 0 ? ["root"] : [1, 2, 3].map((count) => plainWord(words.slice(-count).join("-"), "thing"));
  return resources.map((resource) => [verb, resource]);
}

/** Every operation, in the document's order, each with words of its own. Shorter paths choose first. */
export function candidatesOf(operations: readonly Outlined[]): Candidate[] {
  const taken = new Set<string>();
  const ids = new Map<string | undefined, number>();
  for (const { id } of operations) ids.set(id, (ids.get(id) ?? 0) + 1);
  const made = new Map<Outlined, Candidate>();
  for (const operation of operations.toSorted(
    (a, b) => namesOf(a, shapeOf(a)).length - namesOf(b, shapeOf(b)).length,
  )) {
    const spellings = spellingsOf(operation);
    const [verb = "get", stem = "root"] =
      spellings.find((words) => !taken.has(words.join("_"))) ?? spellings.at(-1) ?? [];
    let resource = stem;
    for (let count = 2; taken.has(`${verb}_${resource}`); count++) resource = `${stem}-${count}`;
    taken.add(`${verb}_${resource}`);
    const { id, method, path, operation: about } = operation;
    const op = id && ids.get(id) === 1 ? kdlString(id) : `method=${kdlString(method)} path=${kdlString(path)}`;
    const note = [shortText(serverAddress(operation), 160), shortText(about.summary, 80)].filter(Boolean).join(": ");
    const tag = shortText(stringsOf(about.tags)[0], 60) ?? "other";
    const line = `can ${verb} ${resource} { op ${op} } // ${note}`;
    made.set(operation, { operation, tool: `${verb}_${resource}`, tag, line });
  }
  return operations.flatMap((operation) => made.get(operation) ?? []);
}

/** The reads to start with, the likeliest first. With `match`, only those that have each of its words. */
export function readsAmong(candidates: readonly Candidate[], match: string | undefined): Candidate[] {
  const words = match?.toLowerCase().split(/\s+/).filter(Boolean) ?? [];
  const has = (text: string): boolean => words.every((word) => text.toLowerCase().includes(word));
  const cost = ({ operation, tool }: Candidate): number =>
    operation.path.split("/").length +
    (/^(list|get|search)_/.test(tool) && has(tool.replace(/_.*-/, "_")) ? 0 : 20) +
    (match === undefined && /admin|token|secret|key|password|login|logout/i.test(operation.path) ? 100 : 0) +
    (operation.operation.deprecated === true ? 200 : 0);
  return candidates
    .filter(({ operation, line, tag }) => operation.method === "GET" && has(`${line} ${tag}`))
    .sort((a, b) => cost(a) - cost(b));
}
