import { randomBytes } from "node:crypto";
import {
  chmodSync,
  closeSync,
  constants,
  type Dirent,
  type FSWatcher,
  fstatSync,
  lstatSync,
  openSync,
  readdirSync,
  readlinkSync,
  renameSync,
  type Stats,
  symlinkSync,
  watch,
} from "node:fs";
import { basename, dirname } from "node:path";
import { attempt, errorCode, orFault } from "../attempt.ts";
import { O_PATH } from "../files.ts";

/** The coarsest clock of a filesystem. A folder that changed within it could change again and keep its stamp. */
const SETTLED_MS = 2000;

export type PathEntry = { readonly name: string; readonly kind: "folder" | "link" | "file" };

const kindOf = (entry: Dirent | Stats): PathEntry["kind"] =>
  entry.isDirectory() ? "folder" : entry.isSymbolicLink() ? "link" : "file";

/** What is at `path` itself. Anything that is neither a folder nor a link counts as a file. */
export function kindAt(path: string): PathEntry["kind"] | undefined {
  const stats = attempt(() => lstatSync(path, { throwIfNoEntry: false }));
  return stats && kindOf(stats);
}

export const linkAt = (path: string): string | undefined => attempt(() => readlinkSync(path));

export const makeLink = (path: string, target: string): boolean =>
  orFault(() => symlinkSync(target, path)) === undefined;

/** When what is at `path` itself was last written or moved. No program can set that back. */
export const changedAt = (path: string): number | undefined => attempt(() => lstatSync(path).ctimeMs);

/** Changes whenever an entry of the folder comes, goes or is renamed. Absent where that cannot be relied on. */
export function stampOf(folder: string): string | undefined {
  const stats = attempt(() => lstatSync(folder));
  return stats && Date.now() - stats.ctimeMs > SETTLED_MS ? `${stats.dev} ${stats.ino} ${stats.ctimeMs}` : undefined;
}

export function entriesOf(folder: string): PathEntry[] | "unreadable" {
  try {
    return readdirSync(folder, { withFileTypes: true }).map((entry) => ({
      name: entry.name,
      kind: kindOf(entry),
    }));
  } catch (error) {
    return ["ENOENT", "ENOTDIR"].includes(errorCode(error)) ? [] : "unreadable";
  }
}

/** A descriptor of what is at `path`, if no link lies on the way there. Whatever is renamed later, it stays that. */
export function openPath(path: string): number | undefined {
  try {
    const descriptor = openSync(path, O_PATH | constants.O_NOFOLLOW);
    if (linkAt(`/proc/self/fd/${descriptor}`) === path && !fstatSync(descriptor).isSymbolicLink()) return descriptor;
    closeSync(descriptor);
  } catch {
    // It has gone.
  }
  return undefined;
}

/** Renames what is at `path` within its folder, following no link, and gives its new path. */
export function setAside(path: string): string | undefined {
  const folder = openPath(dirname(path));
  if (folder === undefined) return undefined;
  const held = `/proc/self/fd/${folder}/${basename(path)}`;
  const suffix = `.set-aside-${randomBytes(4).toString("hex")}`;
  try {
    // Whoever made it may have closed the folder, to keep it there.
    const { mode } = fstatSync(folder);
    if ((mode & 0o700) !== 0o700) chmodSync(`/proc/self/fd/${folder}`, mode | 0o700);
    renameSync(held, held + suffix);
    return path + suffix;
  } catch {
    return undefined;
  } finally {
    closeSync(folder);
  }
}

export function closeAll(descriptors: readonly number[]): void {
  for (const descriptor of descriptors) closeSync(descriptor);
}

/** Tells what is at `path` itself from whatever later takes its place. Absent if nothing is there. */
export function identityAt(path: string): string | undefined {
  const stats = attempt(() => lstatSync(path, { bigint: true }));
  return stats && `${stats.dev} ${stats.ino} ${stats.birthtimeNs}`;
}

/** Calls `changed` with the name of each entry that comes, goes or is renamed. Gives the system's code if it cannot. */
export function watchEntries(folder: string, changed: (name: string) => void): FSWatcher | string {
  try {
    return watch(folder, { persistent: false }, (event, name) => event === "rename" && name && changed(name)).on(
      "error",
      () => {},
    );
  } catch (error) {
    return errorCode(error);
  }
}
