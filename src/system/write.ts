import { randomUUID } from "node:crypto";
import {
  chmodSync,
  closeSync,
  existsSync,
  fsyncSync,
  linkSync,
  mkdirSync,
  openSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import type { Code } from "../base/codes.ts";
import { blocked, type Refusal } from "../base/failure.ts";
import { quoted } from "../base/text.ts";
import { orFault } from "./attempt.ts";

// Writes to paths that a trusted party named. What an agent names goes through `anchored.ts`.

/** Why nothing was written. `code` is the system's, such as `EEXIST`, `EACCES` or `ENOSPC`. */
export type WriteFault = { readonly code: string };

type WriteOptions = {
  /** Of the new file, less the umask. The default is 0o666. */
  readonly mode?: number;
  /** Makes missing folders on the way, with this mode. */
  readonly folderMode?: number;
  /** False for a file that need not survive a loss of power, which is then not synced. */
  readonly durable?: boolean;
};

type Content = string | Uint8Array;

function attempt(work: () => void): WriteFault | undefined {
  const failure = orFault(() => void work());
  return failure && { code: failure.fault };
}

/** For a file that the operator asked remit to write. */
export function notWritten(code: Code, file: string, fault: WriteFault): Refusal {
  return blocked(code, `${quoted(file)} cannot be written (${fault.code})`, "check the folder and its permissions");
}

/** Makes a folder and those above it. One that exists is no fault. */
export function makeFolder(path: string, mode = 0o777): WriteFault | undefined {
  return attempt(() => void mkdirSync(path, { recursive: true, mode }));
}

/** Writes and syncs a file beside `path`, and has `publish` give it its name. */
function staged(
  path: string,
  content: Content,
  { mode = 0o666, folderMode, durable = true }: WriteOptions,
  publish: (from: string, to: string) => void,
): WriteFault | undefined {
  const draft = join(dirname(path), `.remit-${randomUUID()}.tmp`);
  const fault = attempt(() => {
    if (folderMode !== undefined) mkdirSync(dirname(path), { recursive: true, mode: folderMode });
    const descriptor = openSync(draft, "wx", mode);
    try {
      writeFileSync(descriptor, content);
      if (durable) fsyncSync(descriptor);
    } finally {
      closeSync(descriptor);
    }
    publish(draft, path);
  });
  attempt(() => rmSync(draft, { force: true }));
  // Not every system can sync a folder, and the file is whole either way.
  if (fault === undefined && durable) attempt(() => syncFolder(dirname(path)));
  return fault;
}

function syncFolder(path: string): void {
  const descriptor = openSync(path, "r");
  try {
    fsyncSync(descriptor);
  } finally {
    closeSync(descriptor);
  }
}

/** A reader sees the old file or the new one, never a part. A link at `path` is replaced, not followed. */
export function replaceFile(path: string, content: Content, options: WriteOptions = {}): WriteFault | undefined {
  return staged(path, content, options, renameSync);
}

/** The same for a file that a person keeps, whose mode stays as it is. */
export function rewriteFile(path: string, content: Content): WriteFault | undefined {
  return staged(path, content, { mode: 0o600 }, (from, to) => {
    chmodSync(from, statSync(to).mode);
    renameSync(from, to);
  });
}

/** The file appears whole or not at all. Whatever is at `path` already, a dangling link too, gives `EEXIST`. */
export function createFile(path: string, content: Content, options: WriteOptions = {}): WriteFault | undefined {
  return staged(path, content, options, (from, to) => {
    // Some file systems have no hard links; there, the file is still never overwritten.
    const fault = attempt(() => linkSync(from, to));
    if (fault !== undefined) writeFileSync(to, content, { flag: "wx", mode: options.mode });
  });
}

/** Makes a file and its folder for this user alone, unless the file is there. Gives the system's code if it fails. */
export function ensurePrivateFile(path: string, content = ""): string | undefined {
  const fault = existsSync(path) ? undefined : createFile(path, content, { mode: 0o600, folderMode: 0o700 });
  return existsSync(path) ? undefined : fault?.code;
}

/** Changes the file itself, so that a mount of it sees the change. */
export function appendText(path: string, text: string): WriteFault | undefined {
  return attempt(() => writeFileSync(path, text, { flag: "a" }));
}
