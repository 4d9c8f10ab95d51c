import {
  entries,
  isList,
  isObject,
  type Json,
  type JsonObject,
  listOf,
  own,
  parseJson,
} from "../../../../../base/json.ts";
import { pointerKey } from "../../../../../base/json-pointer.ts";
import { type Schema, scalarText } from "../../../../../base/schema/schema.ts";
import { quoted } from "../../../../../base/text.ts";
import {
  CHILDREN,
  flagOf,
  mapInner,
  objectOf,
  schemaPatternFault,
  shortText,
  stringOf,
  UNCHECKED,
  UNSUPPORTED_KEYWORDS,
  unsupported,
} from "../schema/keywords.ts";
import { REFERENCES } from "./anchors.ts";
import { Children } from "./children.ts";
import type { ApiDocument, Located, Target } from "./read.ts";

const PREFIX = "#/components/schemas/";
const NUMBERS = [
  ...["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minLength", "maxLength"],
  ...["minItems", "maxItems", "minContains", "maxContains", "minProperties", "maxProperties"],
];
const FLAGS = [
  "nullable",
  "x-nullable",
  "readOnly",
  "uniqueItems",
  "additionalProperties",
  "exclusiveMinimum",
  "exclusiveMaximum",
];
/** The keywords that affect a request, in the order that a lock has them. Examples, extensions and the like are left behind. */
const KEPT = new Set([
  ...["type", "enum", "const", "format", "pattern", "default", "required", "uniqueItems", "dependentRequired"],
  ...NUMBERS,
  ...["items", "prefixItems", "contains", "properties", "patternProperties", "additionalProperties", "propertyNames"],
  ...["allOf", "oneOf", "anyOf", "not", "if", "then", "else", "dependentSchemas", "unevaluatedItems"],
  ...["contentEncoding", CHILDREN, UNCHECKED, UNSUPPORTED_KEYWORDS],
]);

/** The name of the component that a copied `$ref` stands for. */
export function componentName(reference: string): string {
  return pointerKey(decodeURIComponent(reference.slice(PREFIX.length)));
}

export const componentReference = (name: string): string =>
  PREFIX + encodeURIComponent(name.replaceAll("~", "~0").replaceAll("/", "~1"));

/** Copies schemas out of a document in one spelling, whichever version it has, and gathers those that they name. */
export class Components {
  readonly schemas = new Map<string, Json>();
  readonly #document: ApiDocument;
  readonly #children: Children;
  readonly #isLock: boolean;
  /** With a `keyword`, the target is no schema but what a schema has under that keyword. */
  readonly #wanted = new Map<string, Target & { readonly keyword?: string }>();

  /** What a lock keeps from being served stays so, until it is written again. */
  constructor(document: ApiDocument, isLock: boolean) {
    this.#document = document;
    this.#children = new Children(document);
    this.#isLock = isLock;
  }

  /** Copies all that has been referred to so far, and what that refers to in turn. */
  async gather(): Promise<void> {
    for (const [name, { keyword, ...target }] of this.#wanted) {
      const found = await this.#document.at(target);
      if (typeof found === "string") this.schemas.set(name, unsupported(found));
      else if (keyword === undefined) this.schemas.set(name, await this.#component(target, found));
      else this.schemas.set(name, this.copy({ [keyword]: found.value }, found.file));
      this.#wanted.delete(name);
    }
  }

  /** A parent lists its children, each beside the values of the discriminator that choose it. */
  async #component(target: Target, { value, file }: Located): Promise<Json> {
    const copied = this.copy(value, file);
    const discriminator = own(value, "discriminator");
    const key = stringOf(discriminator) ?? stringOf(own(discriminator, "propertyName"));
    if (key === undefined || !isObject(copied)) return copied;
    const found = await this.#children.of(target, objectOf(value));
    if (typeof found === "string") return { ...copied, [UNCHECKED]: found };
    const children = found.map((child) => ({
      required: [key],
      properties: { [key]: { enum: child.values } },
      ...this.#refer(child.target),
    }));
    return children.length === 0 ? copied : { ...copied, [CHILDREN]: children };
  }

  nameOf({ file, tokens }: Target): string {
    const isComponent =
      file === "" && tokens.slice(0, -1).join("/") === (this.#document.swagger ? "definitions" : "components/schemas");
    return (isComponent ? tokens.at(-1) : undefined) ?? `${file}#/${tokens.join("/")}`;
  }

  copy(written: Json | undefined, file: string): Json {
    if (typeof written === "boolean") return written;
    if (!isObject(written)) return {};
    const given = this.#checkable(modernised(unquoted(written)));
    const sound = new Map(entries(given).filter(([keyword, value]) => isSound(keyword, value)));
    const shared = stringOf(own(given.properties, "$ref"));
    if (shared !== undefined) sound.delete("properties");
    const kept = Object.fromEntries([...KEPT].filter((one) => sound.has(one)).map((one) => [one, sound.get(one)]));
    const made = mapInner(kept, (inner) => this.copy(inner, file));
    if (shared !== undefined)
      made.allOf = [...listOf(made.allOf), this.#refer(this.#document.target(shared, file), "properties")];
    const { nullable, readOnly, description } = given;
    return {
      ...made,
      ...this.#referenceIn(written, file),
      nullable: nullable === true || given["x-nullable"] === true || undefined,
      readOnly: readOnly === true || undefined,
      description: shortText(description, 240),
    };
  }

  /** Leaves to the API a keyword that remit cannot check, and notes why. */
  #checkable(given: JsonObject): JsonObject {
    const unreadable = NUMBERS.filter((keyword) => typeof given[keyword] === "string" || Number.isNaN(given[keyword]));
    const faultOf = (pattern: string): string | undefined =>
      this.#isLock ? undefined : schemaPatternFault({ pattern });
    const pattern = typeof given.pattern === "string" ? faultOf(given.pattern) : undefined;
    const names = entries(given.patternProperties)
      .map(([one]) => faultOf(one))
      .find(Boolean);
    const why = pattern ?? names ?? (unreadable[0] && `its ${unreadable[0]} is not a number`);
    if (why === undefined) return given;
    return {
      ...given,
      ...(pattern && { pattern: undefined }),
      ...(names && { patternProperties: undefined, additionalProperties: true }),
      [UNCHECKED]: why,
    };
  }

  #referenceIn(schema: JsonObject, file: string): Schema | undefined {
    const keyword = REFERENCES.find((one) => typeof schema[one] === "string");
    if (keyword === undefined) return undefined;
    const reference = String(schema[keyword]);
    if (keyword === "$dynamicRef" && this.#document.anchorsIn(file).isShared(reference.replace(/^[^#]*#/, "")))
      return { [UNCHECKED]: `the $dynamicRef ${quoted(reference)} may stand for several schemas` };
    return this.#refer(this.#document.target(reference, file, schema));
  }

  #refer(target: Target | string, keyword?: string): Schema {
    if (typeof target === "string") return unsupported(target);
    const name = (keyword ? `${keyword} of ${this.nameOf(target)}` : this.nameOf(target)).toWellFormed();
    if (!this.schemas.has(name)) this.#wanted.set(name, { ...target, keyword });
    return { $ref: componentReference(name) };
  }
}

/** Quotes get added and lost, above all in YAML: `maximum: "50"`, `readOnly: yes`, the `enum: [1, 2]` of a string. */
function unquoted(given: JsonObject): JsonObject {
  const made: Record<string, Json | undefined> = { ...given };
  const number = (value: Json): Json => {
    const read = typeof value === "string" ? parseJson(value) : undefined;
    return typeof read === "bigint" ? Number(read) : typeof read === "number" ? read : value;
  };
  for (const keyword of NUMBERS) if (typeof given[keyword] === "string") made[keyword] = number(given[keyword]);
  for (const keyword of FLAGS) made[keyword] = flagOf(made[keyword]) ?? made[keyword];
  const { type, enum: choices } = given;
  if (isList(choices) && type === "string") made.enum = choices.map((one) => scalarText(one) ?? one);
  if (isList(choices) && (type === "integer" || type === "number")) made.enum = choices.map(number);
  if (isList(choices) && type === "boolean") made.enum = choices.map((one) => flagOf(one) ?? one);
  return made;
}

// Documents are often a little wrong, and a keyword that cannot mean anything constrains nothing.
function isSound(keyword: string, value: Json): boolean {
  if (NUMBERS.includes(keyword)) return typeof value === "number" && Number.isFinite(value);
  if (keyword === "required" || keyword === "enum" || /Of$|^prefixItems$/.test(keyword))
    return listOf(value).length > 0;
  if (keyword === "dependentRequired") return isObject(value) && Object.values(value).every(isList);
  if (["pattern", "format", "contentEncoding"].includes(keyword)) return typeof value === "string";
  return keyword !== "default" || typeof value !== "object";
}

/** The spellings of Swagger 2.0, OpenAPI 3.0 and older drafts, as JSON Schema has them now. */
function modernised(given: JsonObject): JsonObject {
  const made: Record<string, Json | undefined> = { ...given };
  for (const [flag, bound] of [
    ["exclusiveMinimum", "minimum"],
    ["exclusiveMaximum", "maximum"],
  ] as const) {
    if (given[flag] === true) Object.assign(made, { [flag]: given[bound], [bound]: undefined });
  }
  const isBytes =
    given.contentEncoding === undefined &&
    /^(image|audio|video)\/|\/(octet-stream|pdf|zip)$/.test(stringOf(given.contentMediaType) ?? "");
  if (given.type === "file" || isBytes) Object.assign(made, { type: "string", format: "binary" });
  if (isList(given.items)) Object.assign(made, { prefixItems: given.items, items: given.additionalItems });
  if (given.unevaluatedProperties !== undefined) made.additionalProperties ??= given.unevaluatedProperties;
  if (isObject(given.dependencies)) {
    const asSchemas = entries(given.dependencies).map(([name, needs]) => [
      name,
      typeof needs === "string" || isList(needs) ? { required: [needs].flat() } : needs,
    ]);
    made.dependentSchemas = { ...Object.fromEntries(asSchemas), ...objectOf(given.dependentSchemas) };
  }
  if (given.extends !== undefined) made.allOf = [...listOf(given.allOf), ...[given.extends].flat().filter(isObject)];
  made.multipleOf ??= given.divisibleBy;
  // A discriminator chooses among alternatives that may well overlap.
  if (given.discriminator !== undefined && given.anyOf === undefined)
    Object.assign(made, { anyOf: given.oneOf, oneOf: undefined });
  // The choices of a list's items are often written on the list.
  if (given.type === "array" && isList(given.enum) && !given.enum.some(isList) && !isList(given.items))
    Object.assign(made, { enum: undefined, items: { enum: given.enum, ...(isObject(given.items) && given.items) } });
  return made;
}
