import { entries, isList, isNumber, type Json, stringifyJson } from "../base/json.ts";
import { MASK } from "../base/text.ts";
import { ByteSearch, type Span } from "./byte-search.ts";
import { Fingerprints, hasFingerprint } from "./fingerprints.ts";
import { Rotation } from "./rotation.ts";
import { type Piece, piecesOf, sourceOf } from "./spellings.ts";
import { merged, StreamMask } from "./stream-mask.ts";

/** Shorter text turns up everywhere by chance, and masking it would tell more than it hides. */
const MIN_SECRET_LENGTH = 4;
/** Patterns are the quicker to search by, but each makes the next dearer. Further secrets get fingerprints. */
const MAX_WITH_PATTERNS = 32;
/** In a secret of several lines, what is a secret by itself: a line of a key, or a token among settings. */
const TELLING = /[A-Za-z\d][\w+/=-]{19,}/g;
const LINE_END = /[\r\n]|\\[rn]/;

// Text that matches a whole also matches its sample. A whole takes tens of milliseconds to compile, which happens at
// its first use: for most, never.
type Pattern = { readonly piece: Piece; sample?: RegExp; whole?: RegExp };

/** Masks every secret that remit resolved, plain or encoded, in whatever leaves remit. */
export class Redactor {
  readonly #spelt = new Set<string>();
  readonly #patterns: Pattern[] = [];
  #anySample: RegExp | undefined;
  /** Made for the first stream. */
  #bytes: ByteSearch | undefined;
  #rotation: Rotation | undefined;
  /** What each origin gave last. */
  readonly #latest = new Map<string, readonly string[]>();
  /** Those with fingerprints and no origin. */
  readonly #lasting = new Set<string>();
  /** The single lines of secrets, and of their base64. */
  #lines: Fingerprints | undefined;
  #longest = 0;

  /** Masks a secret for good. */
  add(secret: string): void {
    this.#add(secret, false);
  }

  /** Masks what `origin` has just given. It may give something new each time, at no rising cost. */
  addFrom(origin: string, secrets: readonly string[]): void {
    const before = this.#latest.get(origin);
    this.#latest.set(origin, secrets);
    for (const secret of new Set(secrets)) if (!before?.includes(secret)) this.#add(secret, before !== undefined);
  }

  #add(secret: string, rotates: boolean): void {
    if (secret.length < MIN_SECRET_LENGTH || this.#spelt.has(secret) || this.#lasting.has(secret)) return;
    this.#longest = Math.max(this.#longest, Buffer.byteLength(secret));
    const lines = secret.split(LINE_END);
    const marked = lines.length > 1 ? lines.flatMap((line) => line.match(TELLING) ?? []) : [];
    if ((rotates || this.#spelt.size >= MAX_WITH_PATTERNS) && hasFingerprint(secret)) marked.push(secret);
    else this.#spell(secret);
    for (const one of marked) {
      this.#rotation ??= new Rotation(() => [...this.#lasting, ...[...this.#latest.values()].flat()]);
      this.#rotation.add(one);
      if (!rotates) this.#lasting.add(one);
    }
    if (rotates) return;
    const encoded = Buffer.from(secret).toString("base64");
    const wrapped = [/.{1,64}/g, /.{1,76}/g].map((width) => encoded.match(width) ?? []);
    for (const line of [lines, ...wrapped].filter(({ length }) => length > 1).flat()) {
      this.#lines ??= new Fingerprints();
      this.#lines.add(line);
    }
  }

  #spell(secret: string): void {
    this.#spelt.add(secret);
    for (const piece of piecesOf(secret)) {
      this.#patterns.push({ piece });
      this.#bytes?.add(piece.whole);
    }
    this.#anySample = undefined;
  }

  /** Masks a stream of bytes as `text` would, but keeps its length. It also masks secrets that are added later. */
  stream(): StreamMask {
    if (this.#bytes === undefined) {
      this.#bytes = new ByteSearch();
      for (const { piece } of this.#patterns) this.#bytes.add(piece.whole);
    }
    return new StreamMask(this.#bytes, (data) => this.#rotation?.findInBytes(data));
  }

  /** The patterns that could match. */
  #candidates(text: string): RegExp[] {
    if (this.#patterns.length === 0) return [];
    this.#anySample ??= new RegExp([...new Set(this.#patterns.map(({ piece }) => sourceOf(piece.sample)))].join("|"));
    if (!this.#anySample.test(text)) return [];
    const candidates: RegExp[] = [];
    for (const one of this.#patterns) {
      one.sample ??= new RegExp(sourceOf(one.piece.sample));
      if (!one.sample.test(text)) continue;
      one.whole ??= new RegExp(sourceOf(one.piece.whole), "g");
      candidates.push(one.whole);
    }
    return candidates;
  }

  get hasSecrets(): boolean {
    return this.#longest > 0;
  }

  finds(text: string): boolean {
    if (text.length < MIN_SECRET_LENGTH) return false;
    return this.#candidates(text).some((pattern) => text.search(pattern) >= 0) || !!this.#rotation?.find(text).length;
  }

  /** In data that may be no text. Without its NULs, a secret in wide characters shows too. */
  findsInBytes(bytes: Buffer): boolean {
    return this.finds(bytes.toString()) || this.finds(bytes.toString("latin1").replaceAll("\0", ""));
  }

  /** For one line of a program's output, which may hold just one line of a secret. */
  line(text: string): string {
    return this.#mask(text, text.length, merged(this.spans(text).concat(this.#lines?.find(text) ?? [])));
  }

  text(text: string): string {
    return this.#mask(text, text.length);
  }

  /** For text whose end was lost: also drops the tail, where the first part of a secret could stand unrecognised. */
  cutText(text: string): string {
    return this.#mask(text, Math.max(0, text.length - this.#longest * 10)).toWellFormed();
  }

  /** What each mask in `text(text)` stands for, in order. */
  spans(text: string): Span[] {
    if (text.length < MIN_SECRET_LENGTH) return [];
    const found = this.#rotation?.find(text) ?? [];
    // Each pattern searches the original, so that masking one secret cannot break up another that overlaps it.
    for (const pattern of this.#candidates(text)) {
      // `matchAll` would copy the long pattern for each text.
      pattern.lastIndex = 0;
      for (let match = pattern.exec(text); match !== null; match = pattern.exec(text))
        found.push({ from: match.index, to: pattern.lastIndex });
    }
    return found.length > 1 ? merged(found) : found;
  }

  #mask(text: string, end: number, spans = this.spans(text)): string {
    let masked = "";
    let copied = 0;
    for (const { from, to } of spans) {
      if (from >= end) break;
      masked += text.slice(copied, from) + MASK;
      copied = to;
    }
    return masked + text.slice(copied, Math.max(copied, end));
  }

  /** Masks keys and numbers too. `text` is the value's JSON, if the caller has it already. */
  json<T extends Json>(value: T, text?: string): T {
    if (this.#longest === 0 || !this.finds(text ?? stringifyJson(value))) return value;
    return this.#walk(value) as T;
  }

  #walk(value: Json): Json {
    if (typeof value === "string") return this.text(value);
    if (isNumber(value)) return this.finds(String(value)) ? this.text(String(value)) : value;
    if (typeof value === "boolean" || value === null) return value;
    if (isList(value)) return value.map((item) => this.#walk(item));
    return Object.fromEntries(entries(value).map(([key, item]) => [this.text(key), this.#walk(item)]));
  }
}
