import { hash, randomBytes } from "node:crypto";
import * as fs from "node:fs";
import { errorCode } from "./attempt.ts";
import { O_PATH, readToEnd } from "./files.ts";

/**
 * Whether names are looked up from an open descriptor, so that no link or rename above them can redirect a step.
 * Elsewhere each step is checked by its path, and a process that swaps a folder at the right moment can win.
 */
export const ANCHORED: boolean = process.platform === "linux" && fs.existsSync("/proc/self/fd");

export type FileFault =
  | "missing"
  | "link"
  | "not-a-file"
  | "not-a-folder"
  | "too-large"
  | "exists"
  | "bad-name"
  | "forbidden"
  | "not-empty"
  | "other-disk"
  | "changed"
  | "busy"
  | "io";

/** One piece of a path. Bytes, where it came from a listing and need not be UTF-8. */
type Name = string | Buffer;
export type FolderEntry = { readonly name: Buffer; readonly kind: "file" | "folder" | "link" | "other" };
export type Stats = fs.Stats;
/** `stats` are those of the very file that was read. */
export type FileBytes = { readonly bytes: Buffer; readonly stats: Stats };

const { O_RDONLY, O_DIRECTORY = 0, O_NOFOLLOW = 0, O_NONBLOCK = 0 } = fs.constants;

/** A lock is held for one read and one write. One this old was left by a process that died. */
const STALE_LOCK_MS = 10_000;

const FAULTS: Readonly<Record<string, FileFault>> = {
  ENOENT: "missing",
  ELOOP: "link",
  ENOTDIR: "not-a-folder",
  EISDIR: "not-a-file",
  EEXIST: "exists",
  ENOTEMPTY: "not-empty",
  EXDEV: "other-disk",
  ENAMETOOLONG: "bad-name",
  EACCES: "forbidden",
  EPERM: "forbidden",
  EROFS: "forbidden",
};

function attempt<T>(step: () => T | FileFault): T | FileFault {
  try {
    return step();
  } catch (error) {
    return FAULTS[errorCode(error)] ?? "io";
  }
}

function using<T>(descriptor: number, use: (descriptor: number) => T): T {
  try {
    return use(descriptor);
  } finally {
    fs.closeSync(descriptor);
  }
}

function isPiece(name: Name): boolean {
  const text = typeof name === "string" ? name : name.toString("latin1");
  return !/^\.{0,2}$|[/\0]/.test(text) && !(process.platform === "win32" && /[\\:]/.test(text));
}

function unfit(stats: Stats, maxBytes: number): FileFault | undefined {
  if (!stats.isFile()) return stats.isSymbolicLink() ? "link" : "not-a-file";
  return stats.size > maxBytes ? "too-large" : undefined;
}

function readAll(descriptor: number, stats: Stats, maxBytes: number): FileBytes | FileFault {
  const bytes = readToEnd(descriptor, stats.size, maxBytes);
  return bytes === "too-large" ? bytes : { bytes, stats };
}

function firstEntries(path: Buffer, most: number): fs.Dirent[] {
  const listing = fs.opendirSync(path, { encoding: "latin1", bufferSize: 256 });
  try {
    const found: fs.Dirent[] = [];
    for (let entry = listing.readSync(); entry !== null && found.length < most; entry = listing.readSync())
      found.push(entry);
    return found;
  } finally {
    listing.closeSync();
  }
}

/** An open folder. Every method takes one name inside it, follows no link, and gives a `Fault` in place of throwing. */
export class Folder {
  readonly #path: Buffer;
  #descriptor: number | undefined;
  #closed = false;

  private constructor(path: Buffer, descriptor?: number) {
    this.#path = path;
    this.#descriptor = descriptor;
  }

  /** The last piece of `path` may not be a link. Close what you open. */
  static open(path: string | Buffer): Folder | FileFault {
    const opened = attempt((): Folder | FileFault => {
      if (!ANCHORED) return fs.lstatSync(path).isDirectory() ? new Folder(Buffer.from(path)) : "not-a-folder";
      const descriptor = fs.openSync(path, O_PATH | O_DIRECTORY | O_NOFOLLOW);
      return new Folder(Buffer.from(`/proc/self/fd/${descriptor}`), descriptor);
    });
    return opened === "not-a-folder" && attempt(() => fs.lstatSync(path).isSymbolicLink()) === true ? "link" : opened;
  }

  /** Opens the folder that `pieces` lead to from `root`, which is absolute and has no link in it. */
  static reach(root: string, pieces: readonly Name[], make = false): Folder | FileFault {
    let folder = Folder.open(root);
    if (typeof folder !== "string" && !folder.#isAt(root)) {
      folder.close();
      return "link";
    }
    for (const piece of pieces) {
      if (typeof folder === "string") break;
      const parent: Folder = folder;
      const made = make ? parent.#at(piece, (path) => void fs.mkdirSync(path)) : undefined;
      folder = parent.folder(piece);
      if (folder === "missing") folder = made ?? folder;
      parent.close();
    }
    return folder;
  }

  folder(name: Name): Folder | FileFault {
    return this.#at(name, Folder.open);
  }

  /** Sorted by their bytes. Past `most` of them, reading stops and the folder is `too-large`. */
  entries(most?: number): FolderEntry[] | FileFault {
    const kindOf = (entry: fs.Dirent): FolderEntry["kind"] =>
      entry.isFile() ? "file" : entry.isDirectory() ? "folder" : entry.isSymbolicLink() ? "link" : "other";
    return attempt(() => {
      // Latin-1 keeps every byte of a name, and sorts as the bytes do.
      const found =
        most === undefined
          ? fs.readdirSync(this.#base(), { withFileTypes: true, encoding: "latin1" })
          : firstEntries(this.#base(), most + 1);
      if (most !== undefined && found.length > most) return "too-large";
      found.sort((a, b) => (a.name < b.name ? -1 : 1));
      return found.map((entry) => ({ name: Buffer.from(entry.name, "latin1"), kind: kindOf(entry) }));
    });
  }

  /** Of a link itself, not of what it points to. */
  stat(name: Name): Stats | FileFault {
    return this.#at(name, (path) => fs.lstatSync(path, { throwIfNoEntry: false }) ?? "missing");
  }

  /** What a link says. */
  readLink(name: Name): Buffer | FileFault {
    return this.#at(name, (path) => fs.readlinkSync(path, "buffer"));
  }

  makeLink(name: Name, target: Uint8Array): FileFault | undefined {
    return this.#at(name, (path) => void fs.symlinkSync(Buffer.from(target), path));
  }

  /** Lets whoever may read a regular file run it, or lets nobody. */
  setExecutable(name: Name, executable: boolean): FileFault | undefined {
    return this.#at(name, (path) =>
      using(fs.openSync(path, O_RDONLY | O_NONBLOCK | O_NOFOLLOW), (descriptor) => {
        const mode = fs.fstatSync(descriptor).mode & 0o666;
        return void fs.fchmodSync(descriptor, executable ? mode | ((mode & 0o444) >> 2) : mode);
      }),
    );
  }

  /** A regular file, whole. Anything else is refused before it is opened. */
  read(name: Name, maxBytes: number): FileBytes | FileFault {
    const read = (path: string | Buffer, flags: number): FileBytes | FileFault =>
      using(fs.openSync(path, O_RDONLY | O_NONBLOCK | flags), (descriptor) => {
        const stats = fs.fstatSync(descriptor);
        return unfit(stats, maxBytes) ?? readAll(descriptor, stats, maxBytes);
      });
    return this.#at(name, (path) =>
      ANCHORED
        ? using(
            fs.openSync(path, O_PATH | O_NOFOLLOW),
            (handle) => unfit(fs.fstatSync(handle), maxBytes) ?? read(`/proc/self/fd/${handle}`, 0),
          )
        : (unfit(fs.lstatSync(path), maxBytes) ?? read(path, O_NOFOLLOW)),
    );
  }

  /**
   * A reader sees the old file or the whole new one. `create` never overwrites; `replace` keeps the permissions.
   * With `was`, a file that no longer holds those bytes is `changed`, and is left as it is.
   */
  write(
    name: Name,
    bytes: Uint8Array,
    how: "replace" | "create",
    was?: Buffer,
  ): { readonly created: boolean } | FileFault {
    const old = this.stat(name);
    if (typeof old === "string" && old !== "missing") return old;
    const fault = old === "missing" ? undefined : how === "create" ? "exists" : unfit(old, Number.POSITIVE_INFINITY);
    if (fault !== undefined) return fault;
    const draft = Buffer.concat([this.#base(), Buffer.from(`/.remit-${randomBytes(8).toString("hex")}`)]);
    const written = this.#at(name, (path) => {
      // A rename asks only the folder's permission; a file that is marked read-only should stay as it is.
      if (old !== "missing") fs.accessSync(path, fs.constants.W_OK);
      using(fs.openSync(draft, "wx", old === "missing" ? 0o666 : 0o600), (descriptor) => {
        fs.writeFileSync(descriptor, bytes);
        if (old !== "missing") {
          // Only root may give a file away, and root is who would otherwise take it from its owner.
          attempt(() => fs.fchownSync(descriptor, old.uid, old.gid));
          fs.fchmodSync(descriptor, old.mode & 0o777);
        }
        fs.fsyncSync(descriptor);
      });
      if (was !== undefined && !this.#holds(name, was)) return "changed";
      if (how === "create") fs.linkSync(draft, path);
      else fs.renameSync(draft, path);
      return { created: old === "missing" };
    });
    attempt(() => fs.unlinkSync(draft));
    return written;
  }

  /** Runs `use` while no other remit holds this name. If one does, it is `busy`. */
  locked<T>(name: Name, use: () => T): T | FileFault {
    const lock = `.remit-${hash("sha256", name).slice(0, 16)}.lock`;
    const held = this.stat(lock);
    if (typeof held !== "string" && Math.abs(Date.now() - held.mtimeMs) > STALE_LOCK_MS) this.remove(lock);
    const fault = this.#claim(lock, false);
    if (fault !== undefined) return fault === "exists" ? "busy" : fault;
    try {
      return use();
    } finally {
      this.remove(lock);
    }
  }

  /** Removes a file, a link itself, or an empty folder. */
  remove(name: Name): FileFault | undefined {
    return this.#at(name, (path) => void (fs.lstatSync(path).isDirectory() ? fs.rmdirSync : fs.unlinkSync)(path));
  }

  /** Renames a file or a folder, and never over anything. */
  move(name: Name, to: Folder, newName: Name, isFolder: boolean): FileFault | undefined {
    // Node's rename replaces what it finds, so the name is taken first. Windows puts nothing in a folder's place.
    const claims = !isFolder || process.platform !== "win32";
    const taken = claims ? to.#claim(newName, isFolder) : to.stat(newName) === "missing" ? undefined : "exists";
    if (taken !== undefined) return taken;
    const fault = this.#at(name, (from) => to.#at(newName, (path) => void fs.renameSync(from, path)));
    if (fault !== undefined && claims) to.remove(newName);
    return fault;
  }

  close(): void {
    if (this.#descriptor !== undefined) fs.closeSync(this.#descriptor);
    this.#descriptor = undefined;
    this.#closed = true;
  }

  /** Makes an empty file or folder, where nothing has that name. */
  #claim(name: Name, isFolder: boolean): FileFault | undefined {
    return this.#at(name, (path) => void (isFolder ? fs.mkdirSync(path) : fs.closeSync(fs.openSync(path, "wx"))));
  }

  #holds(name: Name, bytes: Buffer): boolean {
    const now = this.read(name, bytes.length);
    return typeof now !== "string" && now.bytes.equals(bytes);
  }

  #base(): Buffer {
    // The number of a closed descriptor soon names something else.
    if (this.#closed) throw new Error("bug: the folder is closed");
    return this.#path;
  }

  #at<T>(name: Name, step: (path: Buffer) => T | FileFault): T | FileFault {
    const path = Buffer.concat([this.#base(), Buffer.from("/"), Buffer.from(name)]);
    return isPiece(name) ? attempt(() => step(path)) : "bad-name";
  }

  #isAt(path: string): boolean {
    return attempt(() => (ANCHORED ? fs.readlinkSync(this.#path) : fs.realpathSync.native(path)) === path) === true;
  }
}
