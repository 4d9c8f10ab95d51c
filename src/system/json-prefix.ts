import { cutText } from "../base/text.ts";

/** A start of `text` whose JSON takes at most `bytes`. */
export function jsonPrefix(text: string, bytes: number): string {
  const sizeOf = (one: string): number => Buffer.byteLength(one);
  let kept = cutText(text, bytes - 2);
  // Escapes make the JSON longer than the text, by a factor that only trying shows.
  for (let size = sizeOf(JSON.stringify(kept)); size > bytes && kept !== ""; size = sizeOf(JSON.stringify(kept)))
    kept = cutText(kept, Math.floor((sizeOf(kept) * bytes) / size) - 1);
  return kept;
}
