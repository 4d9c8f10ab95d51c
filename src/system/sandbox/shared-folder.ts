// Files below a folder that someone else changes at the same time. No link is followed, and no fault is thrown.

import * as fs from "node:fs";
import { basename, dirname, join } from "node:path";
import { orFault } from "../attempt.ts";
import { changedAt, openPath, setAside } from "./paths.ts";

const { O_RDONLY, O_DIRECTORY, O_NOFOLLOW, O_NONBLOCK } = fs.constants;
const MAX_ENTRIES = 100_000;
const MAX_WATCHED = 2000;
const DEBOUNCE_MS = 10;
const RETRY_MS = 250;

export type Content = { readonly bytes: Buffer; readonly mtimeMs: number };
/** `odd` are links and special files. `unseen` are the folders that could not be listed to their end. */
export type Listing = Readonly<Record<"files" | "folders" | "odd" | "unseen", string[]>>;

/** Gives `act` a path to `root/folder` that stays that folder, whatever is renamed meanwhile. */
function within<T>(root: string, folder: string, act: (held: string) => T, make = false): T | { fault: string } {
  const top = openPath(root);
  if (top === undefined) return { fault: "ELOOP" };
  let descriptor = top;
  const result = orFault(() => {
    for (const part of folder === "." ? [] : folder.split("/")) {
      const path = `/proc/self/fd/${descriptor}/${part}`;
      const stats = fs.lstatSync(path, { throwIfNoEntry: false });
      if (stats?.isSymbolicLink()) return { fault: "ELOOP" };
      if (make && stats === undefined) fs.mkdirSync(path);
      const next = fs.openSync(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
      fs.closeSync(descriptor);
      descriptor = next;
    }
    return act(`/proc/self/fd/${descriptor}`);
  });
  fs.closeSync(descriptor);
  return result;
}

/** Opens a regular file for `use`, which gets a stamp that changes with the file, and may then read it. */
export function withFile<T>(
  root: string,
  name: string,
  use: (size: number, stamp: string, read: () => Content) => T,
): T | "missing" | "unreadable" {
  const result = within(root, dirname(name), (held) => {
    const descriptor = fs.openSync(`${held}/${basename(name)}`, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
    try {
      const stats = fs.fstatSync(descriptor);
      if (!stats.isFile()) return { fault: stats.isDirectory() ? "ENOENT" : "EINVAL" };
      const { ino, size, mtimeMs, ctimeMs } = stats;
      const read = (): Content => {
        const bytes = Buffer.alloc(size);
        return { bytes: bytes.subarray(0, fs.readSync(descriptor, bytes, 0, size, 0)), mtimeMs };
      };
      return { value: use(size, `${ino} ${size} ${mtimeMs} ${ctimeMs}`, read) };
    } finally {
      fs.closeSync(descriptor);
    }
  });
  if (result.fault === undefined && "value" in result) return result.value;
  return result.fault === "ENOENT" || result.fault === "ENOTDIR" ? "missing" : "unreadable";
}

/** What lies in these folders of `root`, to `depth` levels and up to a bound. */
export function listBelow(root: string, tops: readonly string[], depth: number): Listing {
  const found: Listing = { files: [], folders: [], odd: [], unseen: [] };
  let left = MAX_ENTRIES;
  const visit = (folder: string, levels: number): void => {
    const below: string[] = [];
    const failure = within(root, folder, (held) => {
      const entries = fs.opendirSync(held);
      try {
        found.folders.push(folder);
        for (let entry = entries.readSync(); entry && left-- > 0; entry = entries.readSync()) {
          (entry.isDirectory() ? below : entry.isFile() ? found.files : found.odd).push(join(folder, entry.name));
        }
      } finally {
        entries.closeSync();
      }
    });
    if (left < 0 || failure?.fault === "EACCES") found.unseen.push(folder);
    if (levels > 1) for (const name of below) visit(name, levels - 1);
  };
  for (const top of tops) visit(top, depth);
  return found;
}

/**
 * Replaces a file, or without `content` removes it, as git does: under `NAME.lock`, if `isCurrent` holds once that is
 * taken. The lock is a second name of the file `draft`, by which `releaseLocks` tells it from git's own.
 */
export function changeLocked(
  root: string,
  draft: string,
  name: string,
  content: Content | undefined,
  isCurrent: () => boolean,
): boolean {
  const change = (top: string, held: string): boolean => {
    const [ours, path] = [`${top}/${draft}`, `${held}/${basename(name)}`];
    const lock = `${path}.lock`;
    let locked = false;
    try {
      fs.writeFileSync(ours, content?.bytes ?? "", { flag: "wx" });
      if (content) fs.lutimesSync(ours, new Date(), content.mtimeMs / 1000);
      const unlinkable = orFault(() => fs.linkSync(ours, lock)) !== undefined;
      // This fails too if the lock is taken, and serves a file system without hard links.
      if (unlinkable) fs.writeFileSync(lock, "", { flag: "wx" });
      locked = true;
      if (unlinkable) fs.renameSync(ours, lock);
      if (!isCurrent()) return false;
      if (content === undefined) return [undefined, "ENOENT"].includes(orFault(() => fs.unlinkSync(path))?.fault);
      orFault(() => fs.rmdirSync(path));
      fs.renameSync(lock, path);
      locked = false;
      return true;
    } finally {
      if (locked) orFault(() => fs.unlinkSync(lock));
      orFault(() => fs.unlinkSync(ours));
    }
  };
  return within(root, ".", (top) => within(root, dirname(name), (held) => change(top, held), true)) === true;
}

/** Removes the draft of a `changeLocked` that was killed, and whichever of `names` is its lock. */
export function releaseLocks(root: string, draft: string, names: () => readonly string[]): void {
  const inode = (name: string) => within(root, dirname(name), (held) => fs.lstatSync(`${held}/${basename(name)}`).ino);
  const ours = inode(draft);
  if (typeof ours !== "number") return;
  for (const name of [...names().filter((each) => each.endsWith(".lock") && inode(each) === ours), draft]) {
    within(root, dirname(name), (held) => fs.unlinkSync(`${held}/${basename(name)}`));
  }
}

export function removeIfEmpty(root: string, folder: string): void {
  within(root, dirname(folder), (held) => fs.rmdirSync(`${held}/${basename(folder)}`));
}

/** Only for what nobody else can change any more. */
export function removeAll(path: string): void {
  const remove = () => orFault(() => fs.rmSync(path, { recursive: true, force: true }));
  if (remove() === undefined) return;
  // Go, for one, makes the folders of its cache read-only.
  const unlock = (folder: string): unknown =>
    within(folder, ".", (held) => {
      for (const entry of fs.readdirSync(held, { withFileTypes: true })) {
        const inner = entry.isDirectory() ? openPath(join(folder, entry.name)) : undefined;
        if (inner === undefined) continue;
        orFault(() => fs.chmodSync(`/proc/self/fd/${inner}`, 0o700));
        fs.closeSync(inner);
        unlock(join(folder, entry.name));
      }
    });
  orFault(() => fs.lstatSync(path).isDirectory() && fs.chmodSync(path, 0o700));
  unlock(path);
  remove();
}

/** Sets aside those of `names` that were made or moved after `sinceMs`, and gives them. */
export function setAsideNew(root: string, names: readonly string[], sinceMs: number): string[] {
  const isNew = (name: string): boolean => (changedAt(join(root, name)) ?? 0) >= sinceMs;
  return names.filter((name) => !name.includes(".set-aside-") && isNew(name) && setAside(join(root, name)));
}

/** Calls `act` soon after each change in `folders`, and again later while it gives false. Gives the way to stop. */
export function watchFolders(folders: () => readonly string[], ignored: RegExp, act: () => boolean): () => void {
  let watchers: fs.FSWatcher[] = [];
  let timer: NodeJS.Timeout | undefined;
  let retry: NodeJS.Timeout | undefined;
  let tookMs = 0;
  const soon = (): void => {
    // However busy the folders are kept, most of the time is left for other work.
    timer ??= setTimeout(run, Math.max(DEBOUNCE_MS, 2 * tookMs)).unref();
  };
  const stop = (): void => {
    clearTimeout(timer);
    clearTimeout(retry);
    timer = undefined;
    for (const watcher of watchers) watcher.close();
  };
  const run = (): void => {
    const start = performance.now();
    const wanted = folders();
    const changed = (_: string, name: string | null): unknown => ignored.test(name ?? "") || soon();
    const fresh = wanted
      .slice(0, MAX_WATCHED)
      .map((folder) => orFault(() => fs.watch(folder, { persistent: false }, changed).on("error", soon)))
      .filter((watcher): watcher is fs.FSWatcher => !("fault" in watcher));
    // A folder may have been made in a new one before that was watched.
    const isSettled = fresh.length === wanted.length && fresh.length === watchers.length;
    stop();
    watchers = fresh;
    if (!act() || !isSettled) retry = setTimeout(soon, RETRY_MS).unref();
    tookMs = performance.now() - start;
  };
  soon();
  return stop;
}

export function pause(ms: number): void {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
}
