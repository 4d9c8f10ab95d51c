import { entries, isList, isObject, type Json, own } from "../../../../../base/json.ts";
import type { Schema } from "../../../../../base/schema/schema.ts";
import { quoted } from "../../../../../base/text.ts";
import { componentName } from "../document/components.ts";
import { listOf, mapInner, objectOf, stringOf, stringsOf, UNSUPPORTED_KEYWORDS, unsupported } from "./keywords.ts";
import { choicesOf, mergedPlain, mergedTypes } from "./merge.ts";

const DEFS = "#/$defs/";
/** A larger schema is referred to and not repeated, so that sharing cannot multiply the size. */
const MAX_INLINE = 200;
const MAX_SCHEMAS = 20_000;
const MAX_LEVELS = 100;

/** `chosen` has the unions whose branch is among the parts already. Inside a `test`, such as `not`, nothing is closed. */
type Mode = { readonly chosen: readonly Json[]; readonly test: boolean };
const PLAIN: Mode = { chosen: [], test: false };

/** The schema that no value matches. */
const IMPOSSIBLE: Schema = { not: {} };
const isImpossible = (schema: Schema): boolean => schema.not === IMPOSSIBLE.not;

/**
 * Turns a document's schemas into the one that is enforced: references are resolved, `allOf` is merged, `nullable` is
 * a type, what is `readOnly` is gone, and an object that lists its properties admits no others.
 */
export class Strict {
  readonly #components: ReadonlyMap<string, Json>;
  readonly #ids = new Map<Json, number>();
  readonly #done = new Map<string, Schema | "open">();
  readonly #names = new Map<string, string>();
  readonly #defs = new Map<string, Schema>();
  readonly #sizes = new WeakMap<Schema, number>();
  #levels = 0;

  constructor(components: ReadonlyMap<string, Json>) {
    this.#components = components;
  }

  /** The schema for values that meet all of `sources`. It is never a reference itself. */
  of(...sources: Json[]): Schema {
    return this.resolve(this.#convert(sources, PLAIN));
  }

  /** Follows a `$ref` that this class made. Any other schema is returned as it is. */
  resolve = (schema: Schema): Schema => this.#defs.get(stringOf(schema.$ref)?.slice(DEFS.length) ?? "") ?? schema;

  /** Every schema inside `root`, once each, and those that it needs as its `$defs`. */
  inside(root: Schema): { readonly all: Schema[]; readonly $defs: Schema | undefined } {
    const all = new Set([root]);
    const needed: [string, Schema][] = [];
    for (const schema of all) {
      if (typeof schema.$ref === "string") needed.push([schema.$ref.slice(DEFS.length), this.resolve(schema)]);
      all.add(this.resolve(schema));
      mapInner(schema, (inner) => Boolean(isObject(inner) && all.add(inner)));
    }
    return { all: [...all], $defs: needed.length === 0 ? undefined : Object.fromEntries(needed) };
  }

  /** The plain schemas that `sources` come to, through `$ref` and `allOf`. */
  #parts(sources: readonly Json[], through: readonly Json[] = [], found = new Set<Schema>()): Set<Schema> {
    for (const source of sources) {
      if (source === false) found.add({ enum: [] });
      if (!isObject(source)) continue;
      const name = typeof source.$ref === "string" ? componentName(source.$ref) : undefined;
      if (through.includes(source) || through.length > MAX_LEVELS) {
        found.add(
          unsupported(
            `${name === undefined ? "a reference" : `the reference to ${quoted(name)}`} goes round in a circle`,
          ),
        );
      } else if (!found.has(source)) {
        const inner = [...(name === undefined ? [] : [this.#components.get(name) ?? {}]), ...listOf(source.allOf)];
        this.#parts(inner, [...through, source], found.add(source));
      }
    }
    return found;
  }

  #convert(sources: readonly Json[], mode: Mode): Schema {
    const says = (part: Schema): boolean =>
      entries(part).some(([keyword]) => keyword !== "$ref" && keyword !== "allOf");
    const parts = [...this.#parts(sources)].filter(says);
    const fault = stringOf(choicesOf(parts, UNSUPPORTED_KEYWORDS)[0]);
    if (fault !== undefined) return unsupported(fault);
    if (this.#done.size > MAX_SCHEMAS || this.#levels > MAX_LEVELS)
      return unsupported("its schema is too large or too deep");
    const id = (value: Json): number => this.#ids.get(value) ?? this.#ids.set(value, this.#ids.size).size - 1;
    const key = `${parts.map(id)} ${mode.chosen.map(id)} ${mode.test}`;
    const known = this.#done.get(key);
    if (known === "open") return this.#referTo(key, parts);
    if (known !== undefined) return known;

    this.#done.set(key, "open");
    this.#levels++;
    const built = Object.fromEntries(entries(this.#union(parts, mode) ?? this.#build(parts, mode)));
    this.#levels--;
    let size = 1;
    mapInner(built, (inner) => (size += (isObject(inner) && this.#sizes.get(inner)) || 1));
    this.#sizes.set(built, size);
    const result = size > MAX_INLINE ? this.#referTo(key, parts) : built;
    const name = this.#names.get(key);
    if (name !== undefined) this.#defs.set(name, built);
    this.#done.set(key, result);
    return result;
  }

  // The type is said beside the reference, so that an object which came as JSON text is still read.
  #referTo(key: string, parts: readonly Schema[]): Schema {
    const name = this.#names.get(key) ?? `s${this.#names.size}`;
    this.#names.set(key, name);
    return { $ref: DEFS + name, type: mergedTypes(parts) };
  }

  /** Keywords beside a union are copied into each branch, so that each branch can refuse unknown properties. */
  #union(parts: readonly Schema[], { chosen, test }: Mode): Schema | undefined {
    for (const keyword of ["oneOf", "anyOf"]) {
      const list = choicesOf(parts, keyword).find((one) => !chosen.includes(one));
      if (!isList(list)) continue;
      const mode = { chosen: [...chosen, list], test };
      const branches = list
        .map((branch) => this.#convert([...parts, branch], mode))
        .filter((one) => !isImpossible(one));
      const description = choicesOf(parts, "description")[0];
      if (branches.length === 0) return IMPOSSIBLE;
      if (branches.length === 1) return this.resolve(branches[0] ?? {});
      // Null would meet every branch, and so never exactly one.
      if (!parts.some(({ nullable }) => nullable)) return { [keyword]: branches, description };
      return { anyOf: [{ [keyword]: branches }, { type: "null" }], description };
    }
    return undefined;
  }

  #build(parts: readonly Schema[], { test }: Mode): Schema {
    const types = mergedTypes(parts);
    const inner = (sources: readonly Json[], isTest = test): Schema | undefined =>
      sources.length === 0 ? undefined : this.#convert(sources, { chosen: [], test: isTest });
    const plain = mergedPlain(parts, types);
    if (types?.length === 0 || (isList(plain.enum) && plain.enum.length === 0)) return IMPOSSIBLE;
    const tests = ["not", "contains", "propertyNames"].flatMap((keyword) =>
      choicesOf(parts, keyword).map((one): Schema => ({ [keyword]: inner([one], true) })),
    );
    const tuples = choicesOf(parts, "prefixItems").map(listOf);
    const [tuple] = tuples.toSorted((a, b) => b.length - a.length);
    return {
      ...plain,
      ...(types === undefined || types.includes("object") ? this.#members(parts, test, inner) : {}),
      items: inner(choicesOf(parts, "items")),
      prefixItems: tuple?.map((_, at) => inner(tuples.map((list) => list[at] ?? {})) ?? {}),
      allOf: tests.length === 0 ? plain.allOf : [...listOf(plain.allOf), ...tests],
    };
  }

  #members(parts: readonly Schema[], test: boolean, inner: (sources: readonly Json[]) => Schema | undefined): Schema {
    const named = (keyword: string): [string, Json[]][] => {
      const maps = choicesOf(parts, keyword);
      const names = new Set(maps.flatMap((map) => Object.keys(objectOf(map))));
      return [...names].map((name) => [name, maps.map((map) => own(map, name) ?? true)]);
    };
    const declared = named("properties");
    const isReadOnly = (sources: Json[]): boolean => [...this.#parts(sources)].some(({ readOnly }) => readOnly);
    const readOnly = new Set(declared.filter(([, sources]) => isReadOnly(sources)).map(([name]) => name));
    const required = [...new Set(choicesOf(parts, "required").flatMap(stringsOf))].filter(
      (name) => !readOnly.has(name),
    );
    const others = choicesOf(parts, "additionalProperties");
    const closed = others.includes(false) || (others.length === 0 && declared.length > 0 && !test);
    const properties = new Map<string, Json>();
    for (const [name, sources] of declared) {
      const schema = readOnly.has(name) ? IMPOSSIBLE : (inner(sources) ?? {});
      if (!isImpossible(schema)) properties.set(name, schema);
      else if (!closed || required.includes(name)) properties.set(name, false);
    }
    if (closed) for (const name of required) if (!properties.has(name)) properties.set(name, {});
    const patterns = named("patternProperties").map(([pattern, sources]) => [pattern, inner(sources)]);
    return {
      properties: declared.length === 0 && !closed ? undefined : Object.fromEntries(properties),
      required: required.length === 0 ? undefined : required.sort(),
      patternProperties: patterns.length === 0 ? undefined : Object.fromEntries(patterns),
      additionalProperties: closed ? false : inner(others.filter(isObject)),
    };
  }
}
