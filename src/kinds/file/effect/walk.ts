import { setImmediate as yieldToEventLoop } from "node:timers/promises";
import { cancelled, isRefusal, type Refusal } from "../../../base/failure.ts";
import { type Glob, globMatches } from "../../../base/glob.ts";
import type { JsonObject } from "../../../base/json.ts";
import { hiddenPath, isConcealed, leadsToGrant, matchesGrant } from "../../../decide/paths.ts";
import type { Hiding } from "../../../model/guard.ts";
import type { Scope } from "../../../model/rules.ts";
import { type FileBytes, type FileFault, Folder, type FolderEntry, type Stats } from "../../../system/anchored.ts";
import { inParent, refusalFor, resolveIn } from "../../../system/scoped-files.ts";
import { passesTests } from "../policy/path-tests.ts";
import type { FileRequest, PathTest } from "../types.ts";

/** Something that the grant covers and nothing hides. Its methods work only while it is being visited. */
export type WalkEntry = {
  readonly path: string;
  readonly isFolder: boolean;
  stat(): Stats | FileFault;
  read(maxBytes: number): FileBytes | FileFault;
};

/** Gives false once it has seen enough. */
type Visit = (found: WalkEntry) => boolean | Promise<boolean>;

const DEEPEST = 64;
const MOST_NAMED = 10;
/** The walk is synchronous, which is much the fastest, so it makes room for other calls this often. */
const YIELD_EVERY_MS = 10;

/** One walk below a root, in the order of names, that counts what it leaves out. */
export class Walk {
  readonly #hiding: Hiding;
  readonly #scope: Scope;
  readonly #skip: readonly Glob[];
  readonly #tests: readonly PathTest[];
  readonly #deadline: number;
  readonly #signal: AbortSignal | undefined;
  readonly #skipped: Record<string, number> = {};
  readonly #notEntered: string[] = [];
  #hidden = 0;
  #yieldedAt = performance.now();
  #late = false;

  constructor(
    hiding: Hiding,
    { scope, skip = [], tests }: FileRequest,
    timeoutMs: number,
    signal: AbortSignal | undefined,
  ) {
    this.#tests = tests;
    this.#skip = skip;
    this.#hiding = hiding;
    this.#scope = scope;
    this.#deadline = performance.now() + timeoutMs;
    this.#signal = signal;
  }

  /** Visits `path` if it is a file, and otherwise what is in it. `path` has its links resolved. */
  async from(path: string, recursive: boolean, visit: Visit): Promise<Refusal | undefined> {
    const { root } = this.#scope;
    const folder = Folder.reach(root, path.split("/").filter(Boolean));
    if (typeof folder !== "string") {
      const fault = await this.#enter(folder, path, recursive ? DEEPEST : 0, visit);
      if (typeof fault === "string") return refusalFor(fault);
    } else {
      // An `except` lets a hidden name be entered as a folder, and as nothing else.
      if (isConcealed(this.#hiding, root, path)) return hiddenPath();
      // Where only a folder could be granted, a file of that name is not there as far as the caller can tell.
      if (!matchesGrant(this.#scope, path) && folder === "not-a-folder") return refusalFor("missing");
      const found = this.#at(path, path);
      const stats = folder === "not-a-folder" ? found.stat() : folder;
      if (typeof stats === "string" || !stats.isFile())
        return refusalFor(typeof stats === "string" ? stats : "not-a-file");
      await visit(found);
    }
    return this.#signal?.aborted ? cancelled() : undefined;
  }

  skip(why: string): void {
    this.#skipped[why] = (this.#skipped[why] ?? 0) + 1;
  }

  /** Whether to pause, by awaiting `mayGoOn`. */
  get isDue(): boolean {
    return performance.now() - this.#yieldedAt > YIELD_EVERY_MS;
  }

  async mayGoOn(): Promise<boolean> {
    await yieldToEventLoop();
    this.#yieldedAt = performance.now();
    this.#late ||= this.#yieldedAt > this.#deadline;
    return !this.#late && !this.#signal?.aborted;
  }

  get coverage(): JsonObject {
    const cut = { limit: "timeout", hint: "time ran out before the end: give a narrower path" };
    const skipped = Object.keys(this.#skipped).length === 0 ? undefined : this.#skipped;
    const passed = this.#notEntered.length > 0 && {
      not_entered: { folders: this.#notEntered, hint: "give one as `path` to look in it" },
    };
    return { hidden: this.#hidden || undefined, skipped, ...passed, ...(this.#late && { truncated: true, cut }) };
  }

  #at(path: string, real: string): WalkEntry {
    const { root } = this.#scope;
    return {
      path,
      isFolder: false,
      stat: () => inParent(root, real, (folder, name) => folder.stat(name)),
      read: (maxBytes) => inParent(root, real, (folder, name) => folder.read(name, maxBytes)),
    };
  }

  async #enter(folder: Folder, path: string, levels: number, visit: Visit): Promise<boolean | FileFault> {
    try {
      const entries = folder.entries();
      if (typeof entries === "string") return entries;
      for (const entry of entries) {
        if (this.isDue && !(await this.mayGoOn())) return false;
        if (!(await this.#step(folder, entry, path, levels, visit))) return false;
      }
      return true;
    } finally {
      folder.close();
    }
  }

  async #step(folder: Folder, entry: FolderEntry, parent: string, levels: number, visit: Visit): Promise<boolean> {
    const { name, kind } = entry;
    const [hiding, scope] = [this.#hiding, this.#scope];
    const text = name.toString();
    const path = parent === "" ? text : `${parent}/${text}`;
    const isFolder = kind === "folder";
    if (!matchesGrant(scope, path) && !(isFolder && leadsToGrant(scope, path))) return true;
    if (isConcealed(hiding, scope.root, isFolder ? `${path}/` : path)) {
      this.#hidden++;
      return true;
    }
    if (!passesTests(this.#tests, "path", path, isFolder)) return this.#skipAndGoOn("rule");
    // A name that is not a valid path argument is skipped.
    if (/[\p{Cc}\ufffd]/u.test(text)) return this.#skipAndGoOn("odd_name");
    if (kind === "other") return this.#skipAndGoOn("special");
    if (kind === "link") return this.#link(path, visit);
    const found = { path, isFolder, stat: () => folder.stat(name), read: (most: number) => folder.read(name, most) };
    if (!(await visit(found))) return false;
    if (!isFolder || levels === 0) return true;
    if (text === ".git") return this.#skipAndGoOn("git");
    if (this.#skip.some((glob) => globMatches(glob, path))) {
      if (this.#notEntered.length < MOST_NAMED) this.#notEntered.push(path);
      return this.#skipAndGoOn("folder");
    }
    if (levels === 1) return this.#skipAndGoOn("too_deep");
    const inner = folder.folder(name);
    const outcome = typeof inner === "string" ? inner : await this.#enter(inner, path, levels - 1, visit);
    return typeof outcome === "string" ? this.#skipAndGoOn("unreadable") : outcome;
  }

  /** A link to a file stands for that file, if the caller may see it. A link to a folder is never entered. */
  #link(path: string, visit: Visit): boolean | Promise<boolean> {
    const real = resolveIn(this.#hiding, { ...this.#scope, access: "read" }, path);
    if (isRefusal(real) && real.error.code === "path.hidden") {
      this.#hidden++;
      return true;
    }
    const found = isRefusal(real) ? undefined : this.#at(path, real);
    const stats = found?.stat();
    return found !== undefined && typeof stats === "object" && stats.isFile()
      ? visit(found)
      : this.#skipAndGoOn("link");
  }

  #skipAndGoOn(why: string): true {
    this.skip(why);
    return true;
  }
}
