import { mkdirSync, mkdtempSync, renameSync, rmdirSync, rmSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { errorCode } from "./attempt.ts";
import type { WriteFault } from "./write.ts";

export type Staged = { readonly path: string; readonly content: string | Uint8Array; readonly executable?: boolean };

function writeAll(draft: string, files: Iterable<Staged>): void {
  for (const { path, content, executable } of files) {
    const place = join(draft, path);
    mkdirSync(path.endsWith("/") ? place : dirname(place), { recursive: true });
    if (!path.endsWith("/")) writeFileSync(place, content, { flag: "wx", mode: executable ? 0o777 : 0o666 });
  }
}

/** Removes the folders from `deepest` up to `first` that were made on the way, if they are empty. */
function unmake(deepest: string, first: string | undefined): void {
  try {
    for (let at = deepest; first !== undefined && at.startsWith(first); at = dirname(at)) rmdirSync(at);
  } catch {
    // A folder is not empty: it holds the new tree, or someone else's files.
  }
}

/**
 * Makes the folder `target` (absolute) whole or not at all. `files` are written out of sight, a path that ends in `/`
 * as a folder; then `accept` is asked about the result. Whatever is at `target`, but for an empty folder, is a fault.
 */
export function createTree(
  target: string,
  files: Iterable<Staged>,
  accept: (draft: string) => boolean = () => true,
): WriteFault | undefined {
  let made: string | undefined;
  let hidden: string | undefined;
  try {
    made = mkdirSync(dirname(target), { recursive: true });
    hidden = mkdtempSync(join(dirname(target), ".remit-"));
    const draft = join(hidden, basename(target));
    mkdirSync(draft);
    writeAll(draft, files);
    if (accept(draft)) renameSync(draft, target);
    return undefined;
  } catch (error) {
    return { code: errorCode(error) };
  } finally {
    if (hidden !== undefined) rmSync(hidden, { recursive: true, force: true });
    unmake(dirname(target), made);
  }
}
