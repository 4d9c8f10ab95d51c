import type { Code } from "../codes.ts";
import { invalid, type Refusal } from "../failure.ts";
import {
  canonicalJson,
  deeperThan,
  isList,
  isNumber,
  isObject,
  type Json,
  type JsonObject,
  own,
  parseJson,
  put,
  repeatedKey,
} from "../json.ts";
import { MAX_DEPTH } from "../limits.ts";
import { compareNumbers, Decimal } from "../number.ts";
import { didYouMean, listed, listedUpTo, quoted } from "../text.ts";
import { mayBeNull, propertiesOf, requiredOf, type Schema, typesOf } from "./schema.ts";
import { validateFully } from "./validate.ts";

type Walk = { refusal?: Refusal; readonly path: (string | number)[]; root: Schema; keepsNull: readonly string[] };

/**
 * Checks a call's arguments and gives a private copy of them, in which a value of a slightly wrong JSON type has
 * taken its one possible reading. Every rule, and then the effect, sees that copy and nothing else.
 * An optional input that is null and cannot be is left out, but not in or below those named in `keepsNull`.
 */
export function conform(
  schema: Schema,
  given: unknown,
  keepsNull: readonly string[] = [],
): { readonly ok: true; readonly args: JsonObject } | Refusal {
  if (!isObject(given))
    return invalid("argument.type", "the arguments must be a JSON object", "send an object of named inputs");
  const walk: Walk = { path: [], root: schema, keepsNull };
  const args = copyObject(schema, given, walk, true);
  return walk.refusal ?? validateFully(schema, args) ?? { ok: true, args };
}

function refuse(walk: Walk, code: Code, says: string, hint: string): null {
  const input = walk.path
    .map((step, at) => (typeof step === "number" ? `[${step}]` : at === 0 ? step : `.${step}`))
    .join("");
  walk.refusal ??= invalid(code, `${quoted(input)} ${says}`, hint, { input: input.slice(0, 200) });
  return null;
}

function typeOf(value: unknown): string | undefined {
  if (value === null) return "null";
  if (typeof value === "bigint") return "integer";
  if (value instanceof Decimal) return /^-?\d+$/.test(value.digits) ? "integer" : "number";
  if (typeof value === "number")
    return Number.isInteger(value) ? "integer" : Number.isFinite(value) ? "number" : undefined;
  if (typeof value === "string" || typeof value === "boolean") return typeof value;
  if (Array.isArray(value)) return "array";
  const plain = typeof value === "object" && [Object.prototype, null].includes(Object.getPrototypeOf(value));
  return plain ? "object" : undefined;
}

function accepts(types: readonly string[], value: unknown): boolean {
  const type = typeOf(value);
  return type !== undefined && (types.includes(type) || (type === "integer" && types.includes("number")));
}

const digitsOf = (number: string): string => number.replace(/e.*|\D/gi, "").replace(/^0+|(?<!0)0+$/g, "");

// 1.10 and 1.1 are one number and two texts, so only whole numbers and booleans become text.
function otherReading({ format, contentEncoding }: Schema, types: readonly string[], value: Json): Json | undefined {
  if (typeof value === "string") {
    const parsed = value === value.trim() ? parseJson(value) : undefined;
    if (parsed === null || deeperThan(parsed, MAX_DEPTH) || !accepts(types, parsed)) return undefined;
    const rounded = typeof parsed === "number" && digitsOf(String(parsed)) !== digitsOf(value);
    return rounded || repeatedKey(value) !== undefined ? undefined : parsed;
  }
  // The port 8080 is not the one named "8080", and the text "1234" is the base64 of something else.
  if (format === "int-or-string" && typeOf(value) === "integer") return value;
  if (contentEncoding !== undefined || /^(int-or-string|byte|base64\w*)$/.test(String(format))) return undefined;
  const exact = typeof value === "boolean" || typeof value === "bigint" || Number.isSafeInteger(value);
  return exact && types.includes("string") ? String(value) : undefined;
}

function copy(declared: Json | undefined, given: Json, walk: Walk): Json {
  if (walk.path.length > MAX_DEPTH)
    return refuse(walk, "argument.too-deep", "nests too deeply", `use at most ${MAX_DEPTH} levels`);
  if (declared === false) return refuse(walk, "argument.unknown", "is not allowed here", "leave it out");
  const schema = isObject(declared) ? declared : {};
  const types = typesOf(schema);
  const fits = types === undefined || accepts(types, given) || (given === null && schema.nullable === true);
  const value = fits ? given : otherReading(schema, types, given);
  if (value === undefined || typeOf(value) === undefined) {
    const wanted = listed(types ?? ["JSON"], "or");
    const says = `must be of type ${wanted}, not ${typeOf(given) ?? typeof given}`;
    return refuse(walk, "argument.type", says, `send a value of type ${wanted}`);
  }
  if (typeof value === "string" && !value.isWellFormed())
    return refuse(walk, "argument.encoding", "holds half of a surrogate pair", "send well-formed Unicode");
  const made = isList(value)
    ? copyList(schema, value, walk)
    : isObject(value)
      ? copyObject(schema, value, walk, false)
      : value;
  checkBounds(schema, made, walk);
  return made;
}

function copyList(schema: Schema, given: readonly Json[], walk: Walk): Json[] {
  const items = schema.prefixItems === undefined ? schema.items : undefined;
  const made: Json[] = [];
  for (let at = 0; at < given.length && walk.refusal === undefined; at++) {
    walk.path.push(at);
    made.push(copy(items, given[at] as Json, walk));
    walk.path.pop();
  }
  return made;
}

function copyObject(schema: Schema, given: JsonObject, walk: Walk, root: boolean): JsonObject {
  const others = schema.patternProperties === undefined ? (schema.additionalProperties ?? !root) : true;
  const made: Record<string, Json> = {};
  for (const name of Object.keys(given)) {
    const value = given[name];
    if (value === undefined || walk.refusal !== undefined) continue;
    const inner = own(schema.properties, name);
    walk.path.push(name);
    if (inner === undefined && others === false)
      refuse(walk, "argument.unknown", "is not an input of this tool", unknownHint(schema, name));
    else if (!name.isWellFormed())
      refuse(walk, "argument.encoding", "is not a well-formed name", "send well-formed Unicode");
    else if (value !== null || !meansAbsent(schema, name, walk)) put(made, name, copy(inner ?? others, value, walk));
    walk.path.pop();
  }
  for (const name of requiredOf(schema)) {
    if (Object.hasOwn(made, name)) continue;
    walk.path.push(name);
    refuse(walk, "argument.missing", "is required", "supply it");
    walk.path.pop();
  }
  return made;
}

/** Many models and clients send null for each input that they do not use. */
function meansAbsent(holder: Schema, name: string, { root, path, keepsNull }: Walk): boolean {
  const isKept = requiredOf(holder).includes(name) || keepsNull.includes(String(path[0]));
  return !isKept && !mayBeNull(own(holder.properties, name), root);
}

function unknownHint(schema: Schema, name: string): string {
  const known = propertiesOf(schema).map(([key]) => key);
  const otherwise =
    known.length === 0 ? "it takes no inputs" : `the inputs are ${listedUpTo(30, known, "and", String)}`;
  return didYouMean(name, known, otherwise);
}

function checkBounds(schema: Schema, value: Json, walk: Walk): void {
  const between = (
    size: number | bigint | Decimal,
    least: Json | undefined,
    most: Json | undefined,
    verb: string,
    unit: string,
  ): void => {
    if (isNumber(least) && compareNumbers(size, least) < 0)
      refuse(walk, "argument.bound", `must ${verb} at least ${least}${unit}`, "stay within the bound");
    if (isNumber(most) && compareNumbers(size, most) > 0)
      refuse(walk, "argument.bound", `must ${verb} at most ${most}${unit}`, "stay within the bound");
  };
  if (isNumber(value)) between(value, schema.minimum, schema.maximum, "be", "");
  else if (isList(value)) between(value.length, schema.minItems, schema.maxItems, "have", " items");
  else if (typeof value === "string" && (schema.minLength ?? schema.maxLength) !== undefined) {
    between([...value].length, schema.minLength, schema.maxLength, "have", " characters");
  }
  const choices = schema.const === undefined ? schema.enum : [schema.const];
  if (!isList(choices)) return;
  const text = canonicalJson(value);
  if (choices.some((choice) => canonicalJson(choice) === text)) return;
  const hint = `use ${listedUpTo(20, choices, "or", canonicalJson)}`;
  refuse(walk, "argument.enum", "is not one of its choices", hint);
}
