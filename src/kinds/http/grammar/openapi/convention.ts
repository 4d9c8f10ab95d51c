import { methodReads } from "../grant.ts";
import type { OperationRoute, Outlined } from "./document/outline.ts";

// From a verb and a resource to an operation.

type Shape = "item" | "collection" | "search";
type Verb = { readonly methods: readonly string[]; readonly shape: Shape };

const ROWS: readonly (readonly [string, Verb])[] = [
  ["get view", { methods: ["GET"], shape: "item" }],
  ["list", { methods: ["GET"], shape: "collection" }],
  ["create add", { methods: ["POST"], shape: "collection" }],
  ["set", { methods: ["PUT"], shape: "collection" }],
  ["edit close reopen archive unarchive", { methods: ["PATCH", "PUT"], shape: "item" }],
  ["delete remove", { methods: ["DELETE"], shape: "item" }],
];

/** The verbs that may have `"*"` as their resource. Synonyms share one object. */
export const PLAIN_VERBS: ReadonlyMap<string, Verb> = new Map(
  ROWS.flatMap(([words, verb]) => words.split(" ").map((word) => [word, verb] as const)),
);

export const singular = (word: string): string => word.toLowerCase().replace(/(?<!s)s$/, "");

type Wanted = Verb & { readonly leaf: string; readonly ancestors: readonly string[] };

function wantedBy(verb: string, resource: string): Wanted {
  const words = resource.split("-").map(singular);
  const own = { leaf: words.at(-1) ?? "", ancestors: words.slice(0, -1) };
  const plain = PLAIN_VERBS.get(verb);
  if (plain !== undefined) return { ...plain, ...own };
  if (verb === "search") return { methods: ["GET"], shape: "search", ...own };
  if (verb.startsWith("list-"))
    return { methods: ["GET"], shape: "collection", leaf: singular(verb.slice(5)), ancestors: words };
  const post = { methods: ["POST"], shape: "collection" } as const;
  if (verb.startsWith("create-on-"))
    return { ...post, ...own, ancestors: [singular(verb.slice(10)), ...own.ancestors] };
  return { ...post, leaf: singular(verb.split("-").at(-1) ?? ""), ancestors: words };
}

export const pathSegments = (path: string): string[] => path.split("/").filter((segment) => segment !== "");
const isParameter = (segment: string): boolean => segment.startsWith("{") && segment.endsWith("}");
export const shapeOf = ({ path }: OperationRoute): Shape =>
  isParameter(pathSegments(path).at(-1) ?? "") ? "item" : "collection";

/** The fixed segments of a path of this shape. The last of them names it. */
function namesOf(route: OperationRoute, shape: Shape): string[] {
  const segments = pathSegments(route.path);
  const fixed = segments.filter((segment) => !isParameter(segment));
  if (shape !== "search") return shapeOf(route) === shape ? fixed : [];
  return segments.at(-1) === "search" && !isParameter(segments.at(-2) ?? "") ? fixed.slice(0, -1) : [];
}

function fewest(operations: readonly Outlined[]): Outlined[] {
  const least = operations.reduce(
    (count, { path }) => Math.min(count, pathSegments(path).length),
    Number.POSITIVE_INFINITY,
  );
  return operations.filter(({ path }) => pathSegments(path).length === least);
}

function preferring(operations: readonly Outlined[], isBetter: (one: Outlined) => boolean): readonly Outlined[] {
  return operations.some(isBetter) ? operations.filter(isBetter) : operations;
}

function byPath(operations: readonly Outlined[], { methods, shape, leaf, ancestors }: Wanted): Outlined[] {
  const fits = (one: Outlined): boolean => {
    const names = namesOf(one, shape).map(singular);
    if (names.pop() !== leaf) return false;
    return names.reduce((met, name) => (name === ancestors[met] ? met + 1 : met), 0) === ancestors.length;
  };
  for (const method of methods) {
    const found = operations.filter(
      (one) => one.method === method && one.path.toLowerCase().includes(leaf) && fits(one),
    );
    if (found.length > 0) return fewest(preferring(found, (one) => /(?<!s)s$/i.test(namesOf(one, shape).at(-1) ?? "")));
  }
  return [];
}

export function splitWords(id: string): string[] {
  return id
    .replace(/([a-z\d])([A-Z])/g, "$1-$2")
    .toLowerCase()
    .split(/[-_]+/)
    .filter(Boolean);
}

/** `by` says how they were found: `exact-id` has the grant's words and no others. More than one is a tie. */
export type Resolution = {
  readonly operations: readonly Outlined[];
  readonly by: "path" | "exact-id" | "id";
  readonly methods: readonly string[];
};

export function resolve(all: readonly Outlined[], verb: string, resource: string): Resolution {
  const wanted = wantedBy(verb, resource);
  const { methods } = wanted;
  const visible = all.filter(({ id }) => id);
  const found = byPath(visible, wanted);
  if (found.length > 0) return { operations: found, by: "path", methods };

  const [verbs, noun] = [splitWords(verb), singular(resource)];
  const spelt = new Set([...verbs.map(singular), noun]);
  // A verb that reads never comes to mean a change, nor the other way round.
  const named = visible.filter(({ id = "", method }) => {
    if (methodReads(method) !== methods.some(methodReads) || !id.toLowerCase().includes(noun)) return false;
    const words = splitWords(id);
    return verbs.every((word) => words.includes(word)) && words.some((word) => singular(word) === noun);
  });
  const isExact = ({ id = "" }: Outlined): boolean => splitWords(id).every((word) => spelt.has(singular(word)));
  return { operations: fewest(preferring(named, isExact)), by: named.some(isExact) ? "exact-id" : "id", methods };
}

/**
 * What else the words of a denial may mean. A grant that misses is an error, but a denial that misses passes; so it
 * also reads English plurals, a resource that is one segment, and operations that have no id.
 */
export function alsoMeant(all: readonly Outlined[], verb: string, resource: string): Outlined[] {
  const wanted = wantedBy(verb, resource);
  const separators = PLAIN_VERBS.has(verb) ? ["-", "_", ""] : [];
  const joined = separators.map((separator) => ({
    ...wanted,
    leaf: singular(resource).replaceAll("-", separator),
    ancestors: [],
  }));
  const plural = (leaf: string): string =>
    leaf
      .replace(/y$/, "ie")
      .replace(/(s|x|ch|sh)$/, "$1e")
      .replace(/u$/, "use");
  const found = [wanted, ...joined].flatMap((one) => [
    ...byPath(all, one),
    ...byPath(all, { ...one, leaf: plural(one.leaf) }),
  ]);
  // A PUT edits what the PATCH beside it does.
  return all.filter(({ method, path }) => wanted.methods.includes(method) && found.some((one) => one.path === path));
}

/** The resources that `"*"` stands for under a plain verb, each with its operation. */
export function expand(all: readonly Outlined[], verb: string): Map<string, Outlined> {
  const shape = PLAIN_VERBS.get(verb)?.shape ?? "item";
  const names = all.flatMap((one) => (one.id ? namesOf(one, shape).slice(-1) : []));
  const found = new Map<string, Outlined>();
  for (const resource of [...new Set(names.map(singular))].sort()) {
    const [only, ...others] = resolve(all, verb, resource).operations;
    if (only !== undefined && others.length === 0) found.set(resource, only);
  }
  return found;
}
