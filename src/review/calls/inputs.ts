import { isObject, type Json, type JsonObject, own, parseJson } from "../../base/json.ts";
import { type InputPath, type Schema, typesOf } from "../../base/schema/schema.ts";

const SCALARS = ["string", "integer", "number", "boolean"];

export const pathKey = (path: InputPath): string => JSON.stringify(path);
export const samePath = (a: InputPath, b: InputPath): boolean =>
  a.length === b.length && a.every((name, at) => name === b[at]);

/** The one type of a schema that has just one. */
export function singleTypeOf(schema: Schema): string | undefined {
  const types = typesOf(schema);
  return types?.length === 1 ? types[0] : undefined;
}

export const isScalar = (schema: Schema): boolean => SCALARS.includes(singleTypeOf(schema) ?? "");

/** What an object's schema says of one member, as `conform` reads it: `false` if it may not be given. */
export function memberOf(schema: Schema, name: string | undefined, root: boolean): Schema | false {
  const others = schema.patternProperties === undefined ? (schema.additionalProperties ?? !root) : true;
  const inner = (name === undefined ? undefined : own(schema.properties, name)) ?? others;
  return isObject(inner) ? inner : inner !== false && {};
}

export function itemsOf(schema: Schema): Schema {
  return isObject(schema.items) && schema.prefixItems === undefined ? schema.items : {};
}

const entered = (schema: Schema): Schema => (singleTypeOf(schema) === "array" ? entered(itemsOf(schema)) : schema);

/** The schema that every value at `path` obeys, lists entered: `false` if there can be no such value. */
export function schemaAt(root: Schema, path: InputPath): Schema | false {
  let schema = root;
  for (const [at, name] of path.entries()) {
    if (isScalar(schema)) return false;
    // Of a value that may be a list or an object, `properties` says nothing for sure; nor of every key at once.
    const unsure = (at > 0 && singleTypeOf(schema) !== "object") || (name === "*" && schema.properties !== undefined);
    const inner = unsure ? {} : memberOf(schema, name, at === 0);
    if (inner === false) return false;
    schema = entered(inner);
  }
  return schema;
}

/** Whether the input is one scalar at the top of the arguments, and never a list of them. */
export function isPlain(root: Schema, [name, ...deeper]: InputPath): boolean {
  const schema = memberOf(root, name, true);
  return deeper.length === 0 && schema !== false && isScalar(schema);
}

/** The value of this schema that a rule sees as `text`. */
export function typedValue(schema: Schema, text: string): Json {
  return typesOf(schema)?.includes("string") === false ? (parseJson(text) ?? text) : text;
}

/** Part of a call: `partial`, with `leaf` put at `path` inside whatever lists the schema has on the way. */
export function withValue(
  root: Schema,
  path: InputPath,
  leaf: (schema: Schema) => Json,
  partial: JsonObject = {},
): JsonObject {
  const put = (schema: Schema, [name, ...rest]: InputPath, there: Json | undefined): Json => {
    if (singleTypeOf(schema) === "array") {
      const inner = name === undefined ? [] : [name, ...rest];
      return [put(itemsOf(schema), inner, Array.isArray(there) ? there[0] : undefined)];
    }
    if (name === undefined) return leaf(schema);
    const key = name === "*" ? "key" : name;
    return { ...(isObject(there) && there), [key]: put(memberOf(schema, key, false) || {}, rest, own(there, key)) };
  };
  const made = put(root, path, partial);
  return isObject(made) ? made : partial;
}

export function withText(root: Schema, path: InputPath, text: string, partial?: JsonObject): JsonObject {
  return withValue(root, path, (schema) => typedValue(schema, text), partial);
}
