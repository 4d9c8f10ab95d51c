import { put } from "../base/json.ts";
import { cutText } from "../base/text.ts";
import { type Bound, CUT } from "../decide/bound.ts";

const MAX_INPUTS = 32;
const NAME_BYTES = 128;

const sizeOf = (text: string): number => Buffer.byteLength(text);

/**
 * Fits the values into `bytes`. `clean` makes a text fit to store, within a size. Each input has an equal share, so
 * that a long value cannot push another off the record.
 */
export function fitBound(bound: Bound, clean: (text: string, bytes: number) => string, bytes: number): Bound {
  const all = Object.entries(bound);
  const share = Math.floor(bytes / Math.min(all.length, MAX_INPUTS));
  const fitText = (text: string, room: number): string => {
    // With space for one more character, a text that does not fit shows it.
    const cleaned = clean(text, room + 4);
    return cutText(cleaned, room) === cleaned ? cleaned : cutText(cleaned, room - sizeOf(CUT)) + CUT;
  };
  const fitList = (texts: readonly string[]): string[] => {
    const kept: string[] = [];
    let room = share;
    for (const text of texts) {
      if (room < 2 * sizeOf(CUT)) return [...kept, CUT];
      const fitted = fitText(text, room);
      kept.push(fitted);
      // The quotes and the comma count, or empty texts would cost nothing.
      room -= sizeOf(fitted) + 3;
    }
    return kept;
  };
  const fitted: Record<string, Bound[string]> = {};
  for (const [name, value] of all.slice(0, MAX_INPUTS))
    put(fitted, clean(name, NAME_BYTES), typeof value === "string" ? fitText(value, share) : fitList(value));
  return all.length > MAX_INPUTS ? { ...fitted, [CUT]: CUT } : fitted;
}
