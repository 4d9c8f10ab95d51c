import { randomUUID } from "node:crypto";
import { isRefusal, type Refusal } from "../../../base/failure.ts";
import type { Hiding } from "../../../model/guard.ts";
import type { Content, Part, RequestBody } from "../types.ts";

type Encoded = { readonly type: string; readonly bytes: string | Uint8Array };

async function bytesOf(content: Content, hiding: Hiding, maxBytes: number): Promise<Uint8Array | Refusal> {
  if ("text" in content) return Buffer.from(content.text);
  if ("base64" in content) return Buffer.from(content.base64, "base64");
  const { readIn } = await import("../../../system/scoped-files.ts");
  const read = readIn(hiding, content.file.scope, content.file.path, maxBytes);
  return isRefusal(read) ? read : read.bytes;
}

// As browsers do, so that a name cannot end its own quotes or line. Servers differ on a backslash, so it goes too.
const quote = (name: string): string => `"${name.replace(/["\\\p{Cc}]/gu, encodeURIComponent)}"`;

function headOf({ name, filename, type }: Part): string {
  const disposition = `form-data; name=${quote(name)}${filename === undefined ? "" : `; filename=${quote(filename)}`}`;
  return `Content-Disposition: ${disposition}\r\n${type === undefined ? "" : `Content-Type: ${type}\r\n`}\r\n`;
}

/** The bytes to send. The files that a body names are read here, and may hold `maxBytes` in all. */
export async function encodeBody(body: RequestBody, hiding: Hiding, maxBytes: number): Promise<Encoded | Refusal> {
  if (!("parts" in body)) {
    const bytes = "text" in body.content ? body.content.text : await bytesOf(body.content, hiding, maxBytes);
    return isRefusal(bytes) ? bytes : { type: body.type, bytes };
  }
  // It is chosen after the content is, so no content can hold it.
  const boundary = `remit-${randomUUID()}`;
  const chunks: Uint8Array[] = [];
  let left = maxBytes;
  for (const part of body.parts) {
    const bytes = await bytesOf(part.content, hiding, left);
    if (isRefusal(bytes)) return bytes;
    if ("file" in part.content) left -= bytes.length;
    chunks.push(Buffer.from(`--${boundary}\r\n${headOf(part)}`), bytes, Buffer.from("\r\n"));
  }
  chunks.push(Buffer.from(`--${boundary}--\r\n`));
  return { type: `${body.type}; boundary=${boundary}`, bytes: Buffer.concat(chunks) };
}
