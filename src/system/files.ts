import {
  closeSync,
  constants,
  createReadStream,
  fstatSync,
  lstatSync,
  openSync,
  readSync,
  realpathSync,
  statSync,
} from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, join, resolve } from "node:path";
import { decodeText } from "../base/text.ts";
import { attempt, errorCode } from "./attempt.ts";
import { joined } from "./chunks.ts";

/** Why a file gave no bytes. */
export type ReadFault = "missing" | "not-a-file" | "too-large" | "unreadable";

/** Names a file without opening it, so a FIFO cannot hang and a device is not woken. Linux only. */
export const O_PATH = 0o10000000;

/** An open file to its end, which may lie beyond the `size` that it was said to have. */
export function readToEnd(descriptor: number, size: number, maxBytes: number): Buffer | "too-large" {
  const chunks: Buffer[] = [];
  for (let total = 0; total <= maxBytes; ) {
    const chunk = Buffer.allocUnsafe(total < size ? size - total : 2048);
    const count = readSync(descriptor, chunk);
    if (count === 0) return joined(chunks);
    chunks.push(chunk.subarray(0, count));
    total += count;
  }
  return "too-large";
}

/** Reads a regular file that a trusted party named. It never hangs on a FIFO, nor reads past `maxBytes`. */
export function readWhole(path: string, maxBytes: number): Uint8Array | ReadFault {
  let descriptor: number | undefined;
  try {
    descriptor = openSync(path, constants.O_RDONLY | (constants.O_NONBLOCK ?? 0));
    const stats = fstatSync(descriptor);
    if (!stats.isFile()) return "not-a-file";
    if (stats.size > maxBytes) return "too-large";
    return readToEnd(descriptor, stats.size, maxBytes);
  } catch (error) {
    return ["ENOENT", "ENOTDIR"].includes(errorCode(error)) ? "missing" : "unreadable";
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
  }
}

/** A path with the home folder in place of a `~` at its start. */
export const fromHome = (path: string): string => path.replace(/^~(?=$|[\\/])/, () => homedir());

/** What cannot be read is taken to be there. */
export const pathExists = (path: string): boolean => readWhole(path, 0) !== "missing";

/** The text of a file as people save it, or nothing if it cannot be read or is no text. */
export function readTextFile(path: string, maxBytes: number): string | undefined {
  const bytes = readWhole(path, maxBytes);
  return typeof bytes === "string" ? undefined : decodeText(bytes);
}

/** A file of any size that a trusted party named, piece by piece. It throws the system's errors. */
export const chunksOf = (path: string): AsyncIterable<Buffer> => createReadStream(path);

/** An absolute path with links resolved, as far as it exists. */
export function realPath(path: string): string {
  const absolute = resolve(path);
  try {
    return realpathSync.native(absolute);
  } catch {
    const parent = dirname(absolute);
    return parent === absolute ? absolute : join(realPath(parent), basename(absolute));
  }
}

/** Where a path leads. That is `unknown` for a link to nothing, a loop of links, or a folder that may not be entered. */
export function lookAt(path: string): { readonly real: string } | "missing" | "unknown" {
  try {
    if (lstatSync(path, { throwIfNoEntry: false }) === undefined) return "missing";
  } catch (error) {
    return ["ENOTDIR", "ENAMETOOLONG"].includes(errorCode(error)) ? "missing" : "unknown";
  }
  return attempt(() => ({ real: realpathSync.native(path) })) ?? "unknown";
}

/** Tells the file at a path from one that later takes its place. */
export const inodeOf = (path: string): number | undefined => attempt(() => statSync(path).ino);
