import { invalid } from "../../../base/failure.ts";
import { counted } from "../../../base/text.ts";
import type { Outcome, Reply } from "../../../model/outcome.ts";
import type { Redactor } from "../../../secrets/redactor.ts";
import { type FileText, lineEndOf, textOfFile } from "./text.ts";

/** By their first bytes: a name says nothing about what a file holds. */
const SIGNATURES: readonly (readonly [RegExp, string])[] = [
  [/^\x89PNG\r\n/, "image/png"],
  [/^\xff\xd8\xff/, "image/jpeg"],
  [/^GIF8[79]a/, "image/gif"],
  [/^RIFF.{4}WEBP/s, "image/webp"],
  [/^%PDF-/, "application/pdf"],
];

type Range = { readonly startLine: number; readonly endLine?: number };

/** Where each line starts. */
function lineStarts(text: string): number[] {
  const starts: number[] = [];
  const lineEnd = lineEndOf(text);
  for (let at = 0; at < text.length; at = text.indexOf(lineEnd, at) + 1 || text.length) starts.push(at);
  return starts;
}

function showLines(
  { text, lossy }: FileText,
  { startLine, endLine = Number.POSITIVE_INFINITY }: Range,
  resultBytes: number,
): Outcome {
  const starts = lineStarts(text);
  const lines = starts.length;
  if (startLine > Math.max(lines, 1))
    return invalid("argument.bound", `the file has ${counted(lines, "line")}`, "lower start_line", { lines });
  const slice = (first: number, last: number): string => text.slice(starts[first - 1], starts[last]);
  const wanted = Math.min(endLine, lines);
  let last = wanted;
  // No character takes more than six bytes as JSON, so a small range needs no measuring.
  if (slice(startLine, wanted).length * 6 + 2 > resultBytes) {
    let room = resultBytes - 2;
    for (last = startLine - 1; last < wanted; last++) {
      room -= Buffer.byteLength(JSON.stringify(slice(last + 1, last + 1))) - 2;
      if (room < 0) break;
    }
    // The gate cuts a single line that is too long, and says so.
    last = Math.max(last, startLine);
  }
  const coverage = {
    lines,
    ...(lossy && { lossy }),
    ...((startLine > 1 || last < lines) && { start_line: startLine, end_line: last }),
    ...(last < wanted && { truncated: true, next: { start_line: last + 1 } }),
  };
  return { ok: true, body: { form: "json", value: slice(startLine, last) }, coverage };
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
export function showFile(bytes: Buffer, range: Range, resultBytes: number, redactor: Redactor): Outcome {
  const content = contentOf(bytes);
  if ("form" in content) return { ok: true, body: content, coverage: {} };
  // Masked whole, or a range could take a secret of several lines apart.
  return showLines({ ...content, text: redactor.text(content.text) }, range, resultBytes);
}
