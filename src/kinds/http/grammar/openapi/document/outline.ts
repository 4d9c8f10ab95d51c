import { entries, isObject, type Json, type JsonObject, own } from "../../../../../base/json.ts";
import type { ApiDocument } from "./read.ts";

export const OPERATION_METHODS = ["get", "put", "post", "delete", "options", "head", "patch"];

/** A request's method and path. */
export type OperationRoute = { readonly method: string; readonly path: string };

/** An operation as far as choosing one needs it. Nothing below it has been looked at. */
export type Outlined = OperationRoute & {
  readonly id?: string;
  readonly operation: JsonObject;
  /** The parameters that its path gives to every operation. */
  readonly shared: Json | undefined;
  readonly file: string;
};

/** `faults` has the paths whose operations cannot be known. */
export type DocumentOutline = { readonly operations: readonly Outlined[]; readonly faults: readonly string[] };

export const serverAddress = ({ method, path }: OperationRoute): string => `${method} ${path}`;

export async function outline(document: ApiDocument): Promise<DocumentOutline> {
  const operations: Outlined[] = [];
  const faults: string[] = [];
  for (const [path, value] of entries(document.root.paths)) {
    if (!path.startsWith("/")) continue;
    const item = own(value, "$ref") === undefined ? { value, file: "" } : await document.follow({ value, file: "" });
    if (typeof item === "string") {
      faults.push(item);
      continue;
    }
    for (const method of OPERATION_METHODS) {
      const operation = own(item.value, method);
      if (!isObject(operation)) continue;
      const id = typeof operation.operationId === "string" ? operation.operationId : undefined;
      const shared = own(item.value, "parameters");
      operations.push({ method: method.toUpperCase(), path, id, operation, shared, file: item.file });
    }
  }
  return { operations, faults };
}
