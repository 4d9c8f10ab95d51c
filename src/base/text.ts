const UNPRINTABLE = /[\u0000-\u001f\u007f-\u009f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]/g;

/** Text as `\uXXXX` escapes. */
export const escaped = (text: string): string =>
  text.replace(/[\s\S]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);

/** One line that can neither move a terminal's cursor nor reorder the text around it. */
export const printable = (text: string): string => text.replace(UNPRINTABLE, escaped);

/** As `printable`, but line ends and tabs stay. */
export function printableLines(text: string): string {
  return text
    .replace(/\r\n/g, "\n")
    .replace(UNPRINTABLE, (found) => (found === "\n" || found === "\t" ? found : escaped(found)));
}

/** A name from anywhere, made fit for a message: quoted, escaped and short. */
export function quoted(text: string): string {
  return printable(JSON.stringify(text.length > 80 ? `${text.slice(0, 80)}…` : text));
}

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));

export function counted(count: number, noun: string, plural = `${noun}s`): string {
  return `${String(count).replace(/\B(?=(\d{3})+$)/g, ",")} ${count === 1 ? noun : plural}`;
}

/** "a, b or c" */
export function listed(items: readonly string[], last: "and" | "or"): string {
  return items.length < 2 ? items.join("") : `${items.slice(0, -1).join(", ")} ${last} ${items.at(-1)}`;
}

/** "a, b and 12 others": no more than `max` are named, each as `show` spells it. */
export function listedUpTo<T>(max: number, items: readonly T[], last: "and" | "or", show: (item: T) => string): string {
  const rest = items.length > max ? [counted(items.length - max, "other")] : [];
  return listed([...items.slice(0, max).map((item) => show(item)), ...rest], last);
}

/** The longest prefix that fits in `bytes` of UTF-8 and ends on a whole character. */
export function cutText(text: string, bytes: number): string {
  if (text.length * 3 <= bytes) return text;
  return text.slice(0, new TextEncoder().encodeInto(text, new Uint8Array(Math.max(bytes, 0))).read);
}

/** Text as a person would type it: with composed accents, and plain spaces for those that do not break. */
export function asTyped(text: string): string {
  if (!/[^\0-\x7f]/.test(text)) return text;
  // Composing a long run of marks takes time in its square.
  const composed = /\p{M}{32}/u.test(text) ? text : text.normalize("NFC");
  return composed.replace(/[\u00a0\u202f]/g, " ");
}

/** The known word that `word` most likely misspells. */
export function nearest(word: string, known: Iterable<string>): string | undefined {
  if (word.length > 100) return undefined;
  let best: string | undefined;
  let least = Math.max(1, Math.floor(word.length / 3)) + 1;
  for (const candidate of known) {
    if (Math.abs(candidate.length - word.length) >= least) continue;
    const distance = editDistance(word.toLowerCase(), candidate.toLowerCase());
    if (distance < least) [best, least] = [candidate, distance];
  }
  return best;
}

/** A hint that offers the nearest known word, or else `otherwise`. */
export function didYouMean(word: string, known: Iterable<string>, otherwise: string): string {
  const match = nearest(word, known);
  return match === undefined ? otherwise : `did you mean ${quoted(match)}?`;
}

// A swap of two neighbours counts as one edit, as it is the commonest slip.
export function editDistance(a: string, b: string): number {
  let older: number[] = [];
  let last = Array.from({ length: b.length + 1 }, (_, column) => column);
  const cell = (row: number[], column: number): number => row[column] ?? Number.POSITIVE_INFINITY;
  for (let i = 1; i <= a.length; i++) {
    const row = [i];
    for (let j = 1; j <= b.length; j++) {
      const swap = a[i - 1] === b[j - 2] && a[i - 2] === b[j - 1] ? cell(older, j - 2) + 1 : i + j;
      const change = cell(last, j - 1) + (a[i - 1] === b[j - 1] ? 0 : 1);
      row.push(Math.min(cell(last, j) + 1, cell(row, j - 1) + 1, change, swap));
    }
    [older, last] = [last, row];
  }
  return cell(last, b.length);
}

/** Gives `undefined` for bytes that are not valid in the encoding. A BOM is dropped. */
export function decodeStrictly(bytes: Uint8Array, encoding = "utf-8"): string | undefined {
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch {
    return undefined;
  }
}

/** Reads a file's bytes as people save them: UTF-8 or UTF-16, with or without a BOM. Anything else is `undefined`. */
export function decodeText(bytes: Uint8Array): string | undefined {
  const [first, second] = bytes;
  const little = (first === 0xff && second === 0xfe) || (first !== 0 && second === 0);
  const big = (first === 0xfe && second === 0xff) || (first === 0 && second !== 0 && second !== undefined);
  const text = decodeStrictly(bytes, little ? "utf-16le" : big ? "utf-16be" : "utf-8");
  return text?.includes("\0") ? undefined : text;
}

export const MASK = "[redacted]";
export const NOT_IN_HEADER = /[^\t\x20-\x7e\x80-\xff]/;
