import { memoize } from "../../base/lazy.ts";
import type { Language, Reading } from "./language.ts";

/** A text that is in all of `within` and in none of `outside`. */
export type Wanted = { readonly within: readonly Language[]; readonly outside: readonly Language[] };

/** The search met its bound, so there may or may not be such a text. */
export const UNDECIDED = Symbol("undecided");
export type SearchResult = string | undefined | typeof UNDECIDED;

const MAX_STATES = 10_000;
const MAX_STEPS = 300_000;
/** The characters that make a text easy to read, best first. */
const READABLE = [
  ..."xabcdefghijklmnopqrstuvwyz1234567890-_./XABCDEFGHIJKLMNOPQRSTUVWYZ:@+=,~!#%&'()*;<>?[]^{|}$ ",
].map((character) => character.charCodeAt(0));
const [SURROGATES, AFTER_SURROGATES, END] = [0xd800, 0xe000, 0x110000];

export function both(...all: readonly Partial<Wanted>[]): Wanted {
  return { within: all.flatMap(({ within = [] }) => within), outside: all.flatMap(({ outside = [] }) => outside) };
}

export function fits({ within, outside }: Wanted, text: string): boolean {
  return within.every((language) => language.has(text)) && !outside.some((language) => language.has(text));
}

/** A list that holds every wanted text, and others, if there is one. */
export function listFor({ within }: Wanted): ReadonlySet<string> | undefined {
  return within.flatMap(({ words }) => words ?? []).sort((a, b) => a.size - b.size)[0];
}

/** One character for each run of characters that all the readings treat alike. */
function alphabetOf(readings: readonly (Reading | undefined)[], readableOnly: boolean): number[] {
  const cuts = new Set([0, SURROGATES, AFTER_SURROGATES]);
  for (const reading of readings) for (const cut of reading?.cuts() ?? []) if (cut < END) cuts.add(cut);
  const lows = [...cuts].sort((a, b) => a - b);
  const readable = new Set<number>();
  const others: number[] = [];
  for (const [at, low] of lows.entries()) {
    const best = low < 0x7f ? READABLE.find((code) => code >= low && code < (lows[at + 1] ?? END)) : undefined;
    if (best !== undefined) readable.add(best);
    // No argument holds half of a surrogate pair.
    else if (low < SURROGATES || low >= AFTER_SURROGATES) others.push(low);
  }
  return [...READABLE.filter((code) => readable.has(code)), ...(readableOnly ? [] : others)];
}

// Breadth first through all the languages at once, so what it finds is as short as can be.
function shortest({ within, outside }: Wanted, readableOnly: boolean): SearchResult {
  const seen = new Set<string>();
  const queue = [{ text: "", readings: [...within, ...outside].map((language) => language.start()) }];
  let steps = 0;
  for (const { text, readings } of queue) {
    if (readings.every((reading, at) => (reading?.accepts ?? false) === at < within.length)) return text;
    for (const code of alphabetOf(readings, readableOnly)) {
      if (++steps > MAX_STEPS || seen.size > MAX_STATES) return UNDECIDED;
      const next = readings.map((reading) => reading?.next(code));
      if (next.slice(0, within.length).includes(undefined)) continue;
      const key = next.map((reading) => reading?.key).join(" ");
      if (seen.has(key)) continue;
      seen.add(key);
      queue.push({ text: text + String.fromCodePoint(code), readings: next });
    }
  }
  return undefined;
}

function readableOrShortest(wanted: Wanted): SearchResult {
  const found = shortest(wanted, false);
  if (typeof found !== "string" || /^[ -~]*$/.test(found)) return found;
  const readable = shortest(wanted, true);
  return typeof readable === "string" ? readable : found;
}

/** The answers so far, by the languages that were asked about: the tools of one wrap all ask the same. */
type Answers = { readonly under: (language: Language) => Answers; readonly found: Map<number, SearchResult> };
const noAnswers = (): Answers => ({ under: memoize(noAnswers), found: new Map() });
const answers = noAnswers();

/** A wanted text, one of `guesses` if any will do. `undefined` is a proof that there is none. */
export function findText(wanted: Wanted, guesses: readonly string[] = []): SearchResult {
  if (wanted.within.some((language) => wanted.outside.includes(language))) return undefined;
  const list = listFor(wanted);
  for (const text of list ?? guesses) if (fits(wanted, text)) return text;
  if (list !== undefined) return undefined;
  const { within, outside } = wanted;
  const { found } = [...within, ...outside].reduce((known, language) => known.under(language), answers);
  if (!found.has(within.length)) found.set(within.length, readableOrShortest(wanted));
  return found.get(within.length);
}
