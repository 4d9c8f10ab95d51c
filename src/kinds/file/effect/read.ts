import { invalid } from "../../../base/failure.ts";
import type { JsonObject } from "../../../base/json.ts";
import { counted, decodeText } from "../../../base/text.ts";
import type { PageSize } from "../../../model/client.ts";
import type { Outcome, Reply } from "../../../model/outcome.ts";
import type { Redactor } from "../../../secrets/redactor.ts";
import { jsonPrefix } from "../../../system/json-prefix.ts";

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
  const lossy = { not_utf8: count(text, /\ufffd/g) || undefined, nul: whole.length - text.length || undefined };
  return { text, lossy };
}

/** A carriage return alone ends lines only in a file that has no line feed, so that numbers agree with git's. */
export const lineEndOf = (text: string): string => (text.includes("\n") ? "\n" : "\r");

/** By their first bytes: a name says nothing about what a file holds. */
const SIGNATURES: readonly (readonly [RegExp, string])[] = [
  [/^\x89PNG\r\n/, "image/png"],
  [/^\xff\xd8\xff/, "image/jpeg"],
  [/^GIF8[79]a/, "image/gif"],
  [/^RIFF.{4}WEBP/s, "image/webp"],
  [/^%PDF-/, "application/pdf"],
];

type Range = { readonly startLine: number; readonly startColumn?: number; readonly endLine?: number };

/** Where each line starts. */
function lineStarts(text: string): number[] {
  const starts: number[] = [];
  const lineEnd = lineEndOf(text);
  for (let at = 0; at < text.length; at = text.indexOf(lineEnd, at) + 1 || text.length) starts.push(at);
  return starts;
}

function showLines({ text, lossy }: FileText, range: Range, page: PageSize): Outcome {
  const { startLine, startColumn = 1, endLine = Number.POSITIVE_INFINITY } = range;
  const starts = lineStarts(text);
  const lines = starts.length;
  if (startLine > Math.max(lines, 1))
    return invalid("argument.bound", `the file has ${counted(lines, "line")}`, "lower start_line", { lines });
  const from = (starts[startLine - 1] ?? 0) + startColumn - 1;
  if (startColumn > 1 && from >= (starts[startLine] ?? text.length))
    return invalid("argument.bound", `line ${startLine} ends before that column`, "leave out start_column");
  const slice = (first: number, last: number): string =>
    text.slice(first === startLine ? from : starts[first - 1], starts[last]);
  const wanted = Math.min(endLine, lines);
  const most = Math.min(wanted, startLine - 1 + page.lines);
  let last = most;
  // No character takes more than six bytes as JSON, so a small range needs no measuring.
  if (slice(startLine, most).length * 6 + 2 > page.bytes) {
    let room = page.bytes - 2;
    for (last = startLine - 1; last < most; last++) {
      room -= Buffer.byteLength(JSON.stringify(slice(last + 1, last + 1))) - 2;
      if (room < 0) break;
    }
  }
  // Where the caller has no pages, the gate cuts a single line that is too long, and says so.
  const part = last < startLine && page.splitsLines ? jsonPrefix(text.slice(from, from + page.bytes), page.bytes) : "";
  last = Math.max(last, Math.min(startLine, lines));
  const next =
    part !== ""
      ? { start_line: startLine, start_column: startColumn + part.length }
      : last < wanted && { start_line: last + 1, ...(startColumn > 1 && { start_column: 1 }) };
  const coverage = {
    lines,
    ...(lossy && { lossy }),
    ...((startLine > 1 || last < lines) && { start_line: startLine, end_line: last }),
    ...(startColumn > 1 && { start_column: startColumn }),
    ...(next && { truncated: true, next }),
  };
  return { ok: true, body: { form: "json", value: (part || slice(startLine, last)).toWellFormed() }, coverage };
}

function typeBySignature(bytes: Buffer): string | undefined {
  const head = bytes.toString("latin1", 0, 12);
  return SIGNATURES.find(([signature]) => signature.test(head))?.[1];
}

/** A file's text, or else the body that carries its bytes. */
export function contentOf(bytes: Buffer): FileText | Reply["body"] {
  const mimeType = typeBySignature(bytes);
  const file = mimeType === undefined ? textOfFile(bytes) : undefined;
  return file ?? { form: "bytes", mimeType: mimeType ?? "application/octet-stream", bytes };
}

/** Text by whole lines, as many as fit; an image or any other file as its bytes. */
export function showFile(bytes: Buffer, range: Range, page: PageSize, redactor: Redactor): Outcome {
  const content = contentOf(bytes);
  if ("form" in content) return { ok: true, body: content, coverage: {} };
  // Masked whole, or a range could take a secret of several lines apart.
  return showLines({ ...content, text: redactor.text(content.text) }, range, page);
}
