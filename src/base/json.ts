import { Decimal, readNumber } from "./number.ts";

/** JSON, with a `bigint` for an integer that a double would round, and a Decimal for any other such number. */
export type Json = null | boolean | number | bigint | Decimal | string | readonly Json[] | JsonObject;
export type JsonObject = { readonly [key: string]: Json | undefined };

export function isObject(value: unknown): value is JsonObject {
  return hasParts(value) && !Array.isArray(value);
}

export const hasParts = (value: unknown): value is JsonObject | readonly Json[] =>
  typeof value === "object" && value !== null && !(value instanceof Decimal);

export const isNumber = (value: unknown): value is number | bigint | Decimal =>
  typeof value === "number" || typeof value === "bigint" || value instanceof Decimal;

export const isList = (value: unknown): value is readonly Json[] => Array.isArray(value);

export const listOf = (value: Json | undefined): readonly Json[] => (isList(value) ? value : []);

/** Reads a member without finding `constructor` and its kin on the prototype. */
export function own(object: Json | undefined, key: string): Json | undefined {
  return isObject(object) && Object.hasOwn(object, key) ? object[key] : undefined;
}

/** Writes a member as data, also when its name is `__proto__`. */
export function put<T>(object: Record<string, T>, key: string, value: T): void {
  if (key === "__proto__")
    Object.defineProperty(object, key, { value, enumerable: true, writable: true, configurable: true });
  else object[key] = value;
}

export function entries(object: Json | undefined): [string, Json][] {
  return isObject(object)
    ? Object.entries(object).filter((entry): entry is [string, Json] => entry[1] !== undefined)
    : [];
}

/** Null, blank text, `[]` and `{}` are empty; `false` and `0` are not. */
export function isEmpty(value: Json): boolean {
  if (typeof value === "string") return value.trim() === "";
  return value === null || (hasParts(value) && Object.keys(value).length === 0);
}

/** Spelt out, because the engine then skips through text several times as fast as for `{16}`. */
const SIXTEEN_DIGITS = new RegExp("[\\d.]".repeat(16));
const LARGE_EXPONENT = /[eE][+-]?\d\d\d/;
const LONG_VALUE = /(?:^|[:,[])\s*-?(?:[\d.]{16}|[\d.]+[eE][+-]?\d{3})/;

/** Gives `undefined` for text that is not JSON. Numbers keep their digits. */
export function parseJson(text: string): Json | undefined {
  try {
    const mayRound = (SIXTEEN_DIGITS.test(text) || LARGE_EXPONENT.test(text)) && LONG_VALUE.test(text);
    return mayRound ? parseExactly(text) : JSON.parse(text);
  } catch {
    return undefined;
  }
}

const TINY = 1e-280;

// JSON.parse rounds. So each number that it would change is taken out of the text first, and the n-th is replaced by
// the placeholder n × 10^-290. Any real number as small is taken out too, so whatever is found there is a placeholder.
function parseExactly(text: string): Json {
  const held: Json[] = [null];
  const token = /"|-?\d(?:[\d.]{15,}(?:[eE][+-]?\d+)?|[\d.]{0,14}[eE][+-]?\d{3,})/g;
  let swapped = "";
  let copied = 0;
  for (let match = token.exec(text); match !== null; match = token.exec(text)) {
    const number = match[0] === '"' ? undefined : readNumber(match[0]);
    if (number === undefined) token.lastIndex = endOfString(text, token.lastIndex);
    else if (typeof number !== "number" || (number > 0 && number < TINY)) {
      swapped += `${text.slice(copied, match.index)} ${held.push(number) - 1}e-290 `;
      copied = token.lastIndex;
    }
  }
  const root: Json[] = [JSON.parse(swapped + text.slice(copied))];
  // A reviver would cost ten times the parse, and overflow the stack on deep text.
  const open: object[] = held.length > 1 ? [root] : [];
  for (let parent = open.pop(); parent !== undefined; parent = open.pop()) {
    const [members, keys] = [parent as Record<string, unknown>, isList(parent) ? undefined : Object.keys(parent)];
    for (let at = 0, count = (keys ?? (parent as Json[])).length; at < count; at++) {
      const key = keys?.[at] ?? at;
      const item = members[key];
      if (typeof item === "number" && item > 0 && item < TINY) members[key] = held[Math.round(item * 1e290)];
      else if (typeof item === "object" && item !== null) open.push(item);
    }
  }
  return root[0] ?? null;
}

/** Where the string whose content begins at `from` ends. */
export function endOfString(text: string, from: number): number {
  for (let at = text.indexOf('"', from); at >= 0; at = text.indexOf('"', at + 1)) {
    let before = at;
    while (text.charCodeAt(before - 1) === 0x5c) before--;
    if ((at - before) % 2 === 0) return at + 1;
  }
  return text.length;
}

/** The first key that an object in this valid JSON has twice. Parsers disagree on which of the two counts. */
export function repeatedKey(text: string): string | undefined {
  const open: Set<string>[] = [];
  const [token, colon] = [/["{}]/g, /\s*:/y];
  for (let match = token.exec(text); match !== null; match = token.exec(text)) {
    if (match[0] === "{") open.push(new Set());
    else if (match[0] === "}") open.pop();
    else {
      colon.lastIndex = token.lastIndex = endOfString(text, token.lastIndex);
      if (!colon.test(text)) continue;
      const key: string = JSON.parse(text.slice(match.index, token.lastIndex));
      if (open.at(-1)?.has(key)) return key;
      open.at(-1)?.add(key);
    }
  }
  return undefined;
}

export function stringifyJson(value: Json, indent?: number): string {
  const { rounded } = Decimal;
  try {
    const text = JSON.stringify(value, null, indent);
    if (Decimal.rounded === rounded) return text;
  } catch (error) {
    // The native writer is much the faster, and refuses only a bigint.
    if (!(error instanceof TypeError)) throw error;
  }
  return writeExactly(value, indent, 0);
}

/** Each long number passes through the native writer as a string behind a mark, and then loses its quotes. */
function writeExactly(value: Json, indent: number | undefined, mark: number): string {
  let open = 0;
  const text = JSON.stringify(
    withNumbers(value, (number) => ++open && `~${mark}~${number}`),
    null,
    indent,
  );
  const exact = text.replace(new RegExp(`"~${mark}~([-+.\\deE]+)"`, "g"), (_, digits: string) => {
    open--;
    return digits;
  });
  if (open === 0) return exact;
  // Some string looks marked, so it is done again with a mark that none has.
  const taken = new Set(text.match(/"~\d+~/g));
  let free = mark;
  while (taken.has(`"~${free}~`)) free++;
  return writeExactly(value, indent, free);
}

/** Replaces each bigint and Decimal, and copies only what holds one. */
function withNumbers(value: Json | undefined, replace: (number: bigint | Decimal) => Json): Json | undefined {
  if (!hasParts(value)) return typeof value === "bigint" || value instanceof Decimal ? replace(value) : value;
  const [members, keys] = [value as JsonObject, isList(value) ? undefined : Object.keys(value)];
  let copy: Record<string, Json | undefined> | undefined;
  for (let at = 0, count = (keys ?? (value as Json[])).length; at < count; at++) {
    const key = keys?.[at] ?? at;
    const item = members[key];
    const made = typeof item === "object" || typeof item === "bigint" ? withNumbers(item, replace) : item;
    if (made === item) continue;
    copy ??= (isList(value) ? value.slice() : { ...value }) as JsonObject;
    copy[key] = made;
  }
  return copy ?? value;
}

/** A deep copy. `structuredClone` would turn a Decimal into an object. */
export function copyJson<T extends Json>(value: T): T {
  if (!hasParts(value)) return value;
  if (isList(value)) return value.map((item) => copyJson(item)) as Json as T;
  return Object.fromEntries(entries(value).map(([key, item]) => [key, copyJson(item)])) as T;
}

/** Compact, with sorted keys: equal values give equal text. */
export function canonicalJson(value: Json): string {
  if (!hasParts(value)) return typeof value === "bigint" ? `${value}` : (stringifyJson(value) ?? "null");
  const parts = isList(value)
    ? value.map((item) => canonicalJson(item))
    : entries(value)
        .sort(([a], [b]) => (a < b ? -1 : 1))
        .map(([key, item]) => `${JSON.stringify(key)}:${canonicalJson(item)}`);
  // `join` would copy a long text once for each level above it.
  const inner = parts.reduce((text, part, at) => (at === 0 ? part : `${text},${part}`), "");
  return isList(value) ? `[${inner}]` : `{${inner}}`;
}

/** Whether a value nests deeper than `levels`, so that a caller can refuse it before any recursive walk. */
export function deeperThan(value: Json | undefined, levels: number): boolean {
  if (!hasParts(value)) return false;
  if (levels === 0) return true;
  for (const item of isList(value) ? value : Object.values(value)) if (deeperThan(item, levels - 1)) return true;
  return false;
}

/** Freezes a value and all that it holds. What is frozen already is taken to be frozen throughout. */
export function deepFreeze<T>(value: T): T {
  if (typeof value !== "object" || value === null || Object.isFrozen(value)) return value;
  for (const key in value) deepFreeze(value[key]);
  return Object.freeze(value);
}
