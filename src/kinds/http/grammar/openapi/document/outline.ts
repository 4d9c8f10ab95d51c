import { entries, isObject, type JsonObject, own } from "../../../../../base/json.ts";
import { quoted } from "../../../../../base/text.ts";
import { OVER_BUDGET } from "../../../../../compile/budget.ts";
import { objectOf, unsupported } from "../schema/keywords.ts";
import type { ApiDocument, Located } from "./read.ts";

/** The methods that are keys of a path item. OpenAPI 3.2 has any other under `additionalOperations`. */
export const OPERATION_METHODS = ["get", "put", "post", "delete", "options", "head", "patch", "trace", "query"];
export const METHOD_NAME = /^[a-z][a-z-]{0,31}$/i;

/** A request's method and path. */
export type OperationRoute = { readonly method: string; readonly path: string };

/** An operation as far as choosing one needs it. Nothing below it has been looked at. */
export type Outlined = OperationRoute & {
  readonly id?: string;
  readonly operation: JsonObject;
  /** The keys of the operation and of its path item, each with its file, as a `$ref` may bring them from several. */
  readonly keys: Keys;
  readonly itemKeys: Keys;
};

type Keys = ReadonlyMap<string, Located>;

/** `faults` has the paths whose operations cannot be known. */
export type DocumentOutline = { readonly operations: readonly Outlined[]; readonly faults: readonly string[] };

export const routeText = ({ method, path }: OperationRoute): string => `${method} ${path}`;

const KEY_PRICE = 1 / 2;
/** Part of an outline would let a denial miss, so none of it is used. */
const SPENT: DocumentOutline = { operations: [], faults: [`what its paths refer to ${OVER_BUDGET}`] };

const keysIn = ({ value, file }: Located): [string, Located][] =>
  entries(value).map(([key, inner]) => [key, { value: inner, file }]);

/** The keys of an object that may be a `$ref`. Those beside a `$ref` win over those behind it. */
async function keysOf(document: ApiDocument, start: Located): Promise<Keys | string> {
  const chain = own(start.value, "$ref") === undefined ? [start] : await document.chain(start);
  if (typeof chain === "string") return chain;
  if (chain.length > 1 && !isObject(chain.at(-1)?.value))
    return `the reference ${quoted(String(own(start.value, "$ref")))} does not lead to an object`;
  return new Map(
    chain
      .toReversed()
      .flatMap(keysIn)
      .filter(([key]) => key !== "$ref"),
  );
}

function operationsIn(item: Keys): [string, Located][] {
  const more = item.get("additionalOperations");
  const plain = OPERATION_METHODS.flatMap((method): [string, Located][] => {
    const found = item.get(method);
    return found === undefined ? [] : [[method, found]];
  });
  const others = (more ? keysIn(more) : []).filter(([key]) => METHOD_NAME.test(key) && !item.has(key.toLowerCase()));
  return [...plain, ...others].filter(([, { value }]) => isObject(value));
}

export async function outline(document: ApiDocument): Promise<DocumentOutline> {
  const operations: Outlined[] = [];
  const faults: string[] = [];
  const paths = await keysOf(document, { value: document.root.paths ?? null, file: "" });
  if (typeof paths === "string") return { operations, faults: [paths] };
  for (const [path, located] of paths) {
    if (path.startsWith("x-")) continue;
    const itemKeys = path.startsWith("/") ? await keysOf(document, located) : "it does not begin with /";
    if (typeof itemKeys === "string") {
      faults.push(`the path ${quoted(path)} cannot be read: ${itemKeys}`);
      continue;
    }
    const more = entries(itemKeys.get("additionalOperations")?.value);
    if (!document.affords((itemKeys.size + more.length) * KEY_PRICE)) return SPENT;
    for (const [method, given] of operationsIn(itemKeys)) {
      const found = await keysOf(document, given);
      if (!document.affords(typeof found === "string" ? 1 : 1 + found.size * KEY_PRICE)) return SPENT;
      const keys = typeof found === "string" ? new Map(keysIn({ ...given, value: unsupported(found) })) : found;
      if (typeof found === "string")
        faults.push(`${quoted(`${method.toUpperCase()} ${path}`)} cannot be read: ${found}`);
      const operation = {
        ...objectOf(given.value),
        ...Object.fromEntries([...keys].map(([key, one]) => [key, one.value])),
      };
      const id = typeof operation.operationId === "string" ? operation.operationId : undefined;
      operations.push({ method: method.toUpperCase(), path, id, operation, keys, itemKeys });
    }
  }
  return { operations, faults };
}
