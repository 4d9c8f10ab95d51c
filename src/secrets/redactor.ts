import { entries, isList, type Json, stringifyJson } from "../base/json.ts";
import { MASK } from "../base/text.ts";

/** Shorter text turns up everywhere by chance, and masking it would tell more than it hides. */
const MIN_SECRET_LENGTH = 4;
/** Longer secrets are found by their pieces, which keeps each pattern small. */
const PIECE = 256;
/** The characters of each piece that are looked for first. */
const SAMPLE = 6;

const SHORT_ESCAPES: Readonly<Record<string, string>> = { "\n": "n", "\r": "r", "\t": "t", "\b": "b", "\f": "f" };
const ENTITIES: Readonly<Record<string, string>> = { "&": "amp", "<": "lt", ">": "gt", '"': "quot", "'": "apos" };

const exactly = (text: string): string => text.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");
const hex = (code: number, width: number): string =>
  code
    .toString(16)
    .padStart(width, "0")
    .replace(/[a-f]/g, (digit) => `[${digit}${digit.toUpperCase()}]`);

// An upstream may escape any character, in any of these ways, and JSON inside JSON doubles the backslashes.
function spellings(character: string): string {
  const code = character.codePointAt(0) ?? 0;
  const percent = [...Buffer.from(character)].map((byte) => `%(?:25)?${hex(byte, 2)}`).join("");
  const unicode = character
    .split("")
    .map((unit) => `\\\\{1,4}u${hex(unit.charCodeAt(0), 4)}`)
    .join("");
  const ways = [percent, unicode];
  if (!/[A-Za-z0-9]/.test(character)) {
    ways.push(`&#0{0,2}${code};`, `&#x${hex(code, 2)};`, `\\\\{1,7}${SHORT_ESCAPES[character] ?? exactly(character)}`);
    if (character === " ") ways.push("\\+");
    if (character in ENTITIES) ways.push(`&${ENTITIES[character]};`);
  }
  return `(?:${[...ways, exactly(character)].join("|")})`;
}

// Inside longer base64 a secret can begin at any of three offsets, and its edges mix with its neighbours.
function base64Forms(secret: string): string[] {
  const bytes = Buffer.from(secret);
  const cores = [0, 1, 2].map((offset) => {
    const text = Buffer.concat([Buffer.alloc(offset), bytes]).toString("base64");
    return text.slice(Math.ceil((offset * 8) / 6), Math.floor(((offset + bytes.length) * 8) / 6));
  });
  const whole = bytes.toString("base64");
  return [whole, whole.replace(/=+$/, ""), ...cores];
}

const plainPattern = (text: string): string => [...text].map(spellings).join("");

function base64Pattern(form: string): string {
  const digit = (one: string): string => {
    if (one === "+" || one === "/") return `(?:${spellings(one)}|${one === "+" ? "-" : "_"})`;
    return one === "=" ? spellings(one) : one;
  };
  // MIME, and APIs that return files, break base64 into lines.
  return [...form].map(digit).join("(?:\\r?\\n|\\\\{1,2}n)?");
}

function pieces(text: string): string[] {
  const characters = [...text];
  const starts = Array.from({ length: Math.ceil(characters.length / PIECE) }, (_, index) => index * PIECE);
  return starts.map((start) =>
    characters.slice(Math.max(0, Math.min(start, characters.length - PIECE)), start + PIECE).join(""),
  );
}

/** From the middle, because the ends of a token are often those of its whole kind. */
function sampleOf(piece: string): string {
  const characters = [...piece];
  const from = Math.max(0, Math.floor((characters.length - SAMPLE) / 2));
  return characters.slice(from, from + SAMPLE).join("");
}

/** Masks every secret that remit resolved, plain or encoded, in whatever leaves remit. */
export class Redactor {
  readonly #secrets = new Set<string>();
  readonly #patterns: RegExp[] = [];
  // Text that matches a pattern also matches its sample. A whole pattern takes tens of milliseconds to compile, which
  // happens at its first use: for most, never.
  readonly #samples = new Set<string>();
  #anySample: RegExp | undefined;
  #longest = 0;

  add(secret: string): void {
    if (secret.length < MIN_SECRET_LENGTH || this.#secrets.has(secret)) return;
    this.#secrets.add(secret);
    this.#longest = Math.max(this.#longest, Buffer.byteLength(secret));
    for (const piece of pieces(secret)) this.#seek(piece, plainPattern);
    for (const piece of new Set(base64Forms(secret).flatMap(pieces))) this.#seek(piece, base64Pattern);
  }

  #seek(piece: string, patternOf: (text: string) => string): void {
    this.#patterns.push(new RegExp(patternOf(piece), "g"));
    this.#samples.add(patternOf(sampleOf(piece)));
    this.#anySample = undefined;
  }

  finds(text: string): boolean {
    if (this.#patterns.length === 0) return false;
    this.#anySample ??= new RegExp([...this.#samples].join("|"));
    return this.#anySample.test(text) && this.#patterns.some((pattern) => text.search(pattern) >= 0);
  }

  text(text: string): string {
    return this.#mask(text, text.length);
  }

  /** For text whose end was lost: also drops the tail, where the first part of a secret could stand unrecognised. */
  cutText(text: string): string {
    return this.#mask(text, Math.max(0, text.length - this.#longest * 10)).toWellFormed();
  }

  // Each pattern searches the original, so that masking one secret cannot break up another that overlaps it.
  #mask(text: string, end: number): string {
    if (!this.finds(text)) return text.slice(0, end);
    const spans = this.#patterns.flatMap((pattern) =>
      [...text.matchAll(pattern)].map(({ index, 0: found }) => [index, index + found.length] as const),
    );
    let masked = "";
    let copied = 0;
    for (const [from, to] of spans.sort(([a], [b]) => a - b)) {
      if (from >= end) break;
      if (from >= copied) masked += text.slice(copied, from) + MASK;
      copied = Math.max(copied, to);
    }
    return masked + text.slice(copied, Math.max(copied, end));
  }

  /** Masks keys and numbers too. `text` is the value's JSON, if the caller has it already. */
  json<T extends Json>(value: T, text?: string): T {
    if (this.#patterns.length === 0 || !this.finds(text ?? stringifyJson(value))) return value;
    return this.#walk(value) as T;
  }

  #walk(value: Json): Json {
    if (typeof value === "string") return this.text(value);
    if (typeof value === "number" || typeof value === "bigint")
      return this.finds(String(value)) ? this.text(String(value)) : value;
    if (typeof value === "boolean" || value === null) return value;
    if (isList(value)) return value.map((item) => this.#walk(item));
    return Object.fromEntries(entries(value).map(([key, item]) => [this.text(key), this.#walk(item)]));
  }
}
