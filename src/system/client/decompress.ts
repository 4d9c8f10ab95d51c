import type { IncomingMessage } from "node:http";
import type { Readable, Transform } from "node:stream";
import { failed, type Refusal } from "../../base/failure.ts";
import { quoted } from "../../base/text.ts";

function somethingFrom(reply: IncomingMessage): Promise<void> {
  return new Promise((resolve) => {
    const done = (): void => {
      reply.off("readable", done).off("end", done).off("close", done);
      resolve();
    };
    reply.on("readable", done).on("end", done).on("close", done);
  });
}

export async function decompressed(reply: IncomingMessage): Promise<Readable | Refusal> {
  const coding = reply.headers["content-encoding"]?.trim().toLowerCase() ?? "identity";
  if (coding === "identity" || coding === "") return reply;
  const zlib = await import("node:zlib");
  // The first bytes tell an empty body from a broken one, and bare deflate from the wrapped kind.
  if (!reply.destroyed && !reply.complete) await somethingFrom(reply);
  const first: Buffer | null = reply.destroyed ? null : reply.read();
  if (first === null) return reply;
  reply.unshift(first);
  let decoder: Transform;
  if (coding === "gzip" || coding === "x-gzip") decoder = zlib.createGunzip();
  else if (coding === "deflate")
    decoder = ((first[0] ?? 0) & 0x0f) === 8 ? zlib.createInflate() : zlib.createInflateRaw();
  else if (coding === "br") decoder = zlib.createBrotliDecompress();
  else {
    const hint = "remit reads gzip, deflate and br";
    return failed("http.encoding", `the upstream's reply is encoded as ${quoted(coding.slice(0, 16))}`, hint);
  }
  reply.on("error", (error) => decoder.destroy(error));
  return reply.pipe(decoder.on("error", () => reply.destroy()));
}
