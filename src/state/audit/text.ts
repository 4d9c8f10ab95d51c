import { cutText, MASK, printable } from "../../base/text.ts";
import { withoutKeys } from "../keys/key.ts";

export const TEXT_BYTES = 2048;

/** Short ASCII with no sign of a key or a JWT is stored as it is. */
const NEEDS_CARE = /[^ -~]|remit_|\.eyJ/;

/** Callers' tokens are too many to give to the redactor. A JWT is of no use without its signature. */
const withoutSignatures = (text: string): string => text.replace(/(\.eyJ[\w-]+\.)[\w-]{40,}/g, `$1${MASK}`);

/** Text as a record may hold it: printable, within `bytes`, and with no key or token in it. */
export function recordText(text: string, bytes = TEXT_BYTES): string {
  if (text.length <= bytes && !NEEDS_CARE.test(text)) return text;
  return cutText(printable(cutText(withoutSignatures(withoutKeys(text)), bytes)).toWellFormed(), bytes);
}
