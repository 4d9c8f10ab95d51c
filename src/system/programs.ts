import { createHash } from "node:crypto";
import {
  accessSync,
  chmodSync,
  closeSync,
  constants,
  createReadStream,
  mkdirSync,
  openSync,
  readSync,
  renameSync,
  type Stats,
  statSync,
  writeFileSync,
} from "node:fs";
import { delimiter, dirname, isAbsolute, join } from "node:path";
import { attempt, errorCode } from "./attempt.ts";
import { readWhole } from "./files.ts";

/** How every shim begins, in any version. */
export const SHIM_HEAD = "#!/bin/sh\n# remit shim, format ";
const MAX_SHIM = 16_384;

const statOf = (path: string): Stats | undefined => attempt(() => statSync(path, { throwIfNoEntry: false }));

export const isFolder = (path: string): boolean => statOf(path)?.isDirectory() ?? false;

function isShim(path: string): boolean {
  const bytes = readWhole(path, MAX_SHIM);
  return typeof bytes !== "string" && Buffer.from(bytes).toString().startsWith(SHIM_HEAD);
}

/** How a regular file begins, with one character for each byte. Empty if it cannot be read. */
export function firstBytesOf(path: string, count: number): string {
  try {
    const [descriptor, bytes] = [openSync(path, constants.O_RDONLY | constants.O_NONBLOCK), Buffer.alloc(count)];
    try {
      return bytes.toString("latin1", 0, readSync(descriptor, bytes, 0, count, 0));
    } finally {
      closeSync(descriptor);
    }
  } catch {
    return "";
  }
}

function isProgram(path: string): boolean {
  const stats = statOf(path);
  if (!stats?.isFile()) return false;
  try {
    accessSync(path, constants.X_OK);
  } catch {
    return false;
  }
  return stats.size > MAX_SHIM || !isShim(path);
}

/**
 * The real program of this name. It passes over shims, which would call remit again, and over relative entries of
 * PATH, which would let a file in the working folder stand in for it.
 */
export function findProgram(name: string, searchPath = process.env.PATH ?? "/usr/bin:/bin"): string | undefined {
  const folders = searchPath.split(delimiter).filter(isAbsolute);
  const places = isAbsolute(name) ? [name] : folders.map((folder) => join(folder, name));
  return places.flatMap((path) => (process.platform === "win32" ? [path, `${path}.exe`] : path)).find(isProgram);
}

const digests = new Map<string, { readonly stamp: string; readonly digest: string }>();
/** A change within one tick of the file system's clock would leave the same stamp. */
const SETTLED_MS = 2000;

/** A regular file's SHA-256. It is computed again whenever the file has been touched: no user can set `ctime` back. */
export async function digestOf(path: string): Promise<string | undefined> {
  const stats = statOf(path);
  if (!stats?.isFile()) return undefined;
  const stamp = [stats.dev, stats.ino, stats.size, stats.ctimeMs].join();
  const known = digests.get(path);
  if (known?.stamp === stamp) return known.digest;
  const settled = Date.now() - stats.ctimeMs > SETTLED_MS;
  const hash = createHash("sha256");
  try {
    for await (const chunk of createReadStream(path)) hash.update(chunk);
  } catch {
    return undefined;
  }
  const digest = hash.digest("hex");
  if (settled) digests.set(path, { stamp, digest });
  return digest;
}

/** Puts a shim at `path`, in place of an older shim but of nothing else. Gives the system's code if that fails. */
export function installShim(path: string, script: string): string | undefined {
  const draft = `${path}.${process.pid}.new`;
  try {
    if (statOf(path) !== undefined && !isShim(path)) return "EEXIST";
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(draft, script, { flag: "wx" });
    chmodSync(draft, 0o755);
    renameSync(draft, path);
    return undefined;
  } catch (error) {
    return errorCode(error);
  }
}
