import type { ValidateFunction } from "ajv";
import { blocked, invalid, type Refusal } from "../failure.ts";
import { entries, isList, isObject, type Json, type JsonObject, stringifyJson } from "../json.ts";
import { ajv, re2 } from "../lazy.ts";
import { quoted } from "../text.ts";
import type { Schema } from "./schema.ts";

/** What `conform` checks by itself, and what only annotates. Any other keyword needs the full validator. */
const SIMPLE = new Set([
  ...["type", "required", "enum", "const", "minimum", "maximum", "minItems", "maxItems", "minLength", "maxLength"],
  ...["$schema", "title", "description", "default", "example", "examples", "format", "deprecated", "contentEncoding"],
]);

function isSimple(schema: Json): boolean {
  if (isList(schema)) return false;
  return entries(schema).every(([keyword, value]) => {
    if (keyword === "properties") return entries(value).every(([, inner]) => isSimple(inner));
    if (keyword === "items" || keyword === "additionalProperties") return isSimple(value);
    return SIMPLE.has(keyword) || keyword.startsWith("x-");
  });
}

// Patterns come from API documents and upstream servers, so they run in linear time or not at all.
const linear = Object.assign(
  (pattern: string): { test(text: string): boolean; toString(): string } => {
    const { RE2JS } = re2();
    const compiled = RE2JS.compile(RE2JS.translateRegExp(pattern));
    return { test: (text) => compiled.matcher(text).find(), toString: () => pattern };
  },
  { code: "re2js" },
);

const rounded = (value: Json): unknown => JSON.parse(stringifyJson(value));
const validators = new WeakMap<Schema, ValidateFunction | string | null>();

function validatorFor(schema: Schema): ValidateFunction | string | null {
  let validator = validators.get(schema);
  if (validator === undefined) {
    validator = isSimple(schema) ? null : compile(schema);
    validators.set(schema, validator);
  }
  return validator;
}

function compile(schema: Schema): ValidateFunction | string {
  const lenient = { meta: false, validateSchema: false, validateFormats: false, strict: false };
  const options = { ...lenient, ownProperties: true, inlineRefs: false };
  try {
    const plain = rounded({ ...schema, $schema: undefined, $async: undefined });
    return new (ajv().Ajv2020)({ ...options, logger: false, code: { regExp: linear } }).compile(
      isObject(plain) ? plain : {},
    );
  } catch (error) {
    return error instanceof Error ? error.message : String(error);
  }
}

/** Enforces the keywords that `conform` leaves: unions, references, patterns and the like. */
export function validateFully(schema: Schema, args: JsonObject): Refusal | undefined {
  const validator = validatorFor(schema);
  if (validator === null) return undefined;
  const unusable = (why: string): Refusal =>
    blocked(
      "schema.unusable",
      `the tool's input schema cannot be enforced: ${quoted(why)}`,
      "mend the schema, or leave the tool out",
    );
  if (typeof validator === "string") return unusable(validator);
  try {
    if (validator(rounded(args))) return undefined;
  } catch (error) {
    if (error instanceof RangeError) return unusable("it refers to itself without end");
    throw error;
  }
  // The last error is the outermost, which for a union is the one that speaks of all its branches.
  const fault = validator.errors?.at(-1);
  const input = (fault?.instancePath ?? "").slice(1, 200).replaceAll("/", ".");
  const reasons = [...new Set(validator.errors?.map(({ message }) => message ?? "is not valid"))].slice(0, 4);
  const message = `${input === "" ? "the arguments" : quoted(input)} ${fault?.message ?? "is not valid"}`;
  return invalid("argument.schema", message, `it ${reasons.join("; ")}`.slice(0, 400), { input });
}
