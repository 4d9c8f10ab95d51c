import type { KeywordDefinition, ValidateFunction } from "ajv";
import type { RE2JS } from "re2js";
import { blocked, invalid, type Refusal } from "../failure.ts";
import { canonicalJson, entries, isList, isNumber, type Json, own, stringifyJson } from "../json.ts";
import { pointerKeys, valueUnder } from "../json-pointer.ts";
import { ajv, memoize, re2 } from "../lazy.ts";
import { compareNumbers } from "../number.ts";
import { messageOf, quoted } from "../text.ts";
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

/**
 * Set at the root of a schema that another MCP server wrote, which its kind checks in place of `validateFully`: to
 * `"all"`, or to `"ruled"` where a rule of the guardfile relies on what the schema requires.
 */
export const SERVER_CHECKS = "x-server-checks";

// Patterns come from API documents and upstream servers, so they run in linear time or not at all.
export const compilePattern = (pattern: string): RE2JS => re2().RE2JS.compile(re2().RE2JS.translateRegExp(pattern));
export type Matcher = (pattern: string) => (text: string) => boolean;

const linear: Matcher = (pattern) => {
  const compiled = compilePattern(pattern);
  return (text) => compiled.matcher(text).find();
};

/** How many references one validation may follow, beyond one for each character. */
const MAX_STEPS = 100_000;
let steps = 0;

function step(): boolean {
  if (--steps < 0) throw new RangeError("too many steps");
  return true;
}

// The library's own are quadratic, and refuse 0.3 as a multiple of 0.1.
const isUnique = (wanted: boolean, list: Json[]): boolean =>
  !wanted || new Set(list.map(canonicalJson)).size === list.length;
const isMultiple = (of: number, value: number): boolean =>
  Math.abs(Math.round(value / of) * of - value) <= Math.abs(value) * 4 * Number.EPSILON;

/** The arguments of the validation in progress. The validator itself sees their numbers rounded. */
let unrounded: Json = null;

/** A number may be rounded onto its bound from beyond it. A large bound may be rounded itself, and is taken as it is. */
function boundKeyword(keyword: string, sign: string, allows: (order: number) => boolean): KeywordDefinition {
  const validate = (bound: number, value: number, _schema?: unknown, at?: { instancePath: string }): boolean => {
    const mayBeRounded = value === bound && Math.abs(bound) < 2 ** 53;
    const exact = mayBeRounded ? valueUnder(unrounded, pointerKeys(at?.instancePath ?? "")) : undefined;
    return allows(compareNumbers(isNumber(exact) ? exact : value, bound));
  };
  const error: KeywordDefinition["error"] = { message: (at) => `must be ${sign} ${at.schema}` };
  return { keyword, type: "number", schemaType: "number", validate, error };
}

const KEYWORDS: KeywordDefinition[] = [
  boundKeyword("maximum", "<=", (order) => order <= 0),
  boundKeyword("minimum", ">=", (order) => order >= 0),
  boundKeyword("exclusiveMaximum", "<", (order) => order < 0),
  boundKeyword("exclusiveMinimum", ">", (order) => order > 0),
  { keyword: "x-step", before: "$ref", validate: step },
  { keyword: "uniqueItems", type: "array", validate: isUnique, error: { message: "must NOT have duplicate items" } },
  {
    keyword: "multipleOf",
    type: "number",
    validate: isMultiple,
    error: { message: (at) => `must be multiple of ${at.schema}` },
  },
];

/** Gives null if `conform` checks all of the schema, and a reason if it cannot be compiled. */
export function compileSchema(schema: Schema, matcher = linear): ValidateFunction | string | null {
  if (isSimple(schema)) return null;
  const lenient = { meta: false, validateSchema: false, validateFormats: false, strict: false };
  const options = { ...lenient, ownProperties: true, inlineRefs: false };
  const regExp = (pattern: string) => ({ test: matcher(pattern), toString: () => pattern });
  const counted = (key: string, value: Json): Json =>
    key !== "const" && typeof own(value, "$ref") === "string" ? { ...Object(value), "x-step": true } : value;
  try {
    const code = { regExp: Object.assign(regExp, { code: "re2js" }) };
    const compiler = new (ajv().Ajv2020)({ ...options, logger: false, code });
    for (const one of KEYWORDS) compiler.removeKeyword(String(one.keyword)).addKeyword({ ...one, errors: false });
    return compiler.compile(JSON.parse(stringifyJson({ ...schema, $schema: undefined, $async: undefined }), counted));
  } catch (error) {
    return messageOf(error);
  }
}

const validatorFor = memoize((schema: Schema) => (schema[SERVER_CHECKS] ? null : compileSchema(schema)));

export function unusableSchema(why: string): Refusal {
  const message = `the tool's input schema cannot be enforced: ${quoted(why)}`;
  return blocked("schema.unusable", message, "mend the schema, or leave the tool out");
}

/** Enforces the keywords that `conform` leaves: unions, references, patterns and the like. */
export function validateFully(schema: Schema, args: Json): Refusal | undefined {
  const validator = validatorFor(schema);
  if (validator === null) return undefined;
  return typeof validator === "string" ? unusableSchema(validator) : faultIn(validator, args);
}

export function faultIn(validator: ValidateFunction, args: Json): Refusal | undefined {
  try {
    const text = stringifyJson(args);
    [steps, unrounded] = [MAX_STEPS + text.length, args];
    if (validator(JSON.parse(text))) return undefined;
  } catch (error) {
    if (error instanceof RangeError) return unusableSchema("it refers to itself too often, or without end");
    throw error;
  } finally {
    unrounded = null;
  }
  // The last error is the outermost, which for a union is the one that speaks of all its branches.
  const fault = validator.errors?.at(-1);
  const input = (fault?.instancePath ?? "").slice(1, 200).replaceAll("/", ".");
  const reasons = [...new Set(validator.errors?.map(({ message }) => message ?? "is not valid"))].slice(0, 4);
  const message = `${input === "" ? "the arguments" : quoted(input)} ${fault?.message ?? "is not valid"}`;
  return invalid("argument.schema", message, `it ${reasons.join("; ")}`.slice(0, 400), { input });
}
