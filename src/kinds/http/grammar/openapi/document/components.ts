import { entries, isList, isObject, type Json, type JsonObject, parseJson } from "../../../../../base/json.ts";
import { type Schema, scalarText } from "../../../../../base/schema/schema.ts";
import {
  flagOf,
  listOf,
  mapInner,
  shortText,
  stringOf,
  UNSUPPORTED_KEYWORDS,
  unsupported,
} from "../schema/keywords.ts";
import type { ApiDocument, Target } from "./read.ts";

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
  ...["allOf", "oneOf", "anyOf", "not", UNSUPPORTED_KEYWORDS],
]);
const REFUSED = ["if", "dependencies", "dependentSchemas", "unevaluatedItems", "$dynamicRef", "$recursiveRef"];

/** The name of the component that a copied `$ref` stands for. */
export function componentName(reference: string): string {
  return decodeURIComponent(reference.slice(PREFIX.length)).replaceAll("~1", "/").replaceAll("~0", "~");
}

/** Copies schemas out of a document in one spelling, whichever version it has, and gathers those that they name. */
export class Components {
  readonly schemas = new Map<string, Json>();
  readonly #document: ApiDocument;
  readonly #wanted = new Map<string, Target>();

  constructor(document: ApiDocument) {
    this.#document = document;
  }

  /** Copies all that has been referred to so far, and what that refers to in turn. */
  async gather(): Promise<void> {
    for (const [name, target] of this.#wanted) {
      const found = await this.#document.at(target);
      this.schemas.set(name, typeof found === "string" ? unsupported(found) : this.copy(found.value, found.file));
      this.#wanted.delete(name);
    }
  }

  nameOf({ file, tokens }: Target): string {
    const isComponent =
      file === "" && tokens.slice(0, -1).join("/") === (this.#document.swagger ? "definitions" : "components/schemas");
    return (isComponent ? tokens.at(-1) : undefined) ?? `${file}#/${tokens.join("/")}`;
  }

  copy(written: Json | undefined, file: string): Json {
    if (typeof written === "boolean") return written;
    if (!isObject(written)) return {};
    const given = unquoted(written);
    const unreadable = NUMBERS.find((keyword) => typeof given[keyword] === "string" || Number.isNaN(given[keyword]));
    if (unreadable !== undefined) return unsupported(`its ${unreadable} is not a number`);
    const refused = REFUSED.find((keyword) => given[keyword] !== undefined);
    if (refused !== undefined) return unsupported(`the keyword ${refused} is not supported`);
    const sound = new Map(entries(modernised(given)).filter(([keyword, value]) => isSound(keyword, value)));
    const kept = Object.fromEntries([...KEPT].filter((one) => sound.has(one)).map((one) => [one, sound.get(one)]));
    const { $ref, nullable, readOnly, description } = given;
    return {
      ...mapInner(kept, (inner) => this.copy(inner, file)),
      ...(typeof $ref === "string" && this.#refer($ref, file)),
      nullable: nullable === true || given["x-nullable"] === true || undefined,
      readOnly: readOnly === true || undefined,
      description: shortText(description, 240),
    };
  }

  #refer(reference: string, file: string): Schema {
    const target = this.#document.target(reference, file);
    if (typeof target === "string") return unsupported(target);
    const name = this.nameOf(target).toWellFormed();
    if (!this.schemas.has(name)) this.#wanted.set(name, target);
    return { $ref: PREFIX + encodeURIComponent(name.replaceAll("~", "~0").replaceAll("/", "~1")) };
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
  if (keyword === "pattern" || keyword === "format") return typeof value === "string";
  return keyword !== "default" || typeof value !== "object";
}

/** The spellings of Swagger 2.0 and OpenAPI 3.0, as JSON Schema has them now. */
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
  // A discriminator chooses among alternatives that may well overlap.
  if (given.discriminator !== undefined && given.anyOf === undefined)
    Object.assign(made, { anyOf: given.oneOf, oneOf: undefined });
  // The choices of a list's items are often written on the list.
  if (given.type === "array" && isList(given.enum) && !given.enum.some(isList) && !isList(given.items))
    Object.assign(made, { enum: undefined, items: { enum: given.enum, ...(isObject(given.items) && given.items) } });
  return made;
}
