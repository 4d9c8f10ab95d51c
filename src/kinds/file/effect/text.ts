import type { JsonObject } from "../../../base/json.ts";
import { decodeText } from "../../../base/text.ts";

/** `lossy` counts what the text does not show as the file has it. */
export type FileText = { readonly text: string; readonly lossy?: JsonObject };

/** How much of a file decides whether it is text. */
const SAMPLE = 8192;
const CONTROL = /[^\P{Cc}\t\n\r\f\x1b]/gu;

const count = (text: string, pattern: RegExp): number => text.length - text.replace(pattern, "").length;

/** Text with a few stray bytes, as old encodings and fixed-width exports leave, is still text. No encoding is guessed. */
export function textOfFile(bytes: Buffer): FileText | undefined {
  const exact = decodeText(bytes);
  if (exact !== undefined) return { text: exact };
  const sample = bytes.toString("utf8", 0, SAMPLE);
  if (count(sample, CONTROL) * 32 > sample.length || count(sample, /\ufffd/g) * 4 > sample.length) return undefined;
  const whole = new TextDecoder().decode(bytes);
  // Without its NULs, a secret that is stored as UTF-16 is one that the redactor finds.
  const text = whole.replaceAll("\0", "");
  return {
    text,
    lossy: { not_utf8: count(text, /\ufffd/g) || undefined, nul: whole.length - text.length || undefined },
  };
}

/** A carriage return alone ends lines only in a file that has no line feed, so that numbers agree with git's. */
export const lineEndOf = (text: string): string => (text.includes("\n") ? "\n" : "\r");
