import { isList, isObject, type Json, listOf } from "../../../../base/json.ts";
import { pointerKey, valueUnder } from "../../../../base/json-pointer.ts";
import { memoize } from "../../../../base/lazy.ts";
import type { Schema } from "../../../../base/schema/schema.ts";
import { decode } from "../../../../base/url.ts";

/** The parts of a schema that have a name of their own, by the reference that spells it. */
const anchorsOf = memoize((root: Schema): ReadonlyMap<Json | undefined, Schema> => {
  const [anchors, all] = [new Map<Json | undefined, Schema>(), new Set<Json | undefined>([root])];
  for (const one of all) {
    for (const inner of Object.values(one ?? {})) if (isObject(inner) || isList(inner)) all.add(inner);
    if (isObject(one)) anchors.set(one.$id ?? one.id, one).set(`#${one.$anchor ?? one.$dynamicAnchor}`, one);
  }
  return anchors;
});

/** What a `$ref` leads to, if that lies within `root`. */
export function resolveReference(root: Schema, reference: string): Json | undefined {
  const [, base, pointer] = /^([^#]*)#(\/.*|)$/s.exec(reference) ?? [];
  if (pointer === undefined) return anchorsOf(root).get(reference);
  // Split before it is decoded, as validators do, so that a %2F stays in its name.
  const pieces = pointer.split("/").slice(1).map(decode);
  const start = base === "" ? root : anchorsOf(root).get(base);
  return pieces.every((piece) => piece !== undefined) ? valueUnder(start, pieces.map(pointerKey)) : undefined;
}

/** These schemas and all that hold with them: by `$ref`, by `allOf`, and whichever others `more` gives. Each comes once. */
export function subschemasOf(
  root: Schema,
  schemas: readonly (Json | undefined)[],
  more: (part: Schema) => readonly (Json | undefined)[],
): Schema[] {
  const parts = new Set(schemas.filter(isObject));
  for (const part of parts) {
    const target = typeof part.$ref === "string" ? resolveReference(root, part.$ref) : undefined;
    for (const one of [target, ...listOf(part.allOf), ...more(part)]) if (isObject(one)) parts.add(one);
  }
  return [...parts];
}
