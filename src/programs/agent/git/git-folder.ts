import { hash } from "node:crypto";
import { dirname } from "node:path";
import * as shared from "../../../system/sandbox/shared-folder.ts";
import { isRef, sharedFile } from "./allowlist.ts";
import { withoutUserinfo } from "./config.ts";
import { parseIndex, stagedDigest } from "./index-file.ts";
import type { SyncState } from "./state.ts";

/** The value of a link, a special file or one that is too large. It is never carried, nor taken for a deletion. */
export const UNREADABLE = "\0";
export const DEPTH = 24;
export const MAX_INDEX = 64 << 20;
const [MAX_FILE, MAX_PASS] = [32 << 20, 512 << 20];
/** A file up to this size is its own value, and is always read: a ref can change twice and keep its stamp. */
const SMALL = 256;
const PACKED = /(?<=^|\n)([0-9a-f]{40,64}) ([^\n]+)\n(?:\^[0-9a-f]+\n)?/g;

export const fromLatin1 = (text: string): string => Buffer.from(text, "latin1").toString();
export const toLatin1 = (text: string): string => Buffer.from(text).toString("latin1");

export function ancestorsOf(name: string): string[] {
  return name.includes("/", 1) ? [dirname(name), ...ancestorsOf(dirname(name))] : [];
}

/** One copy of `.git`, as names with values. A ref has the same value whether it is loose or packed. */
export class GitFolder {
  readonly root: string;
  private readonly state: SyncState;
  private readonly digests = new Map<string, { stamp: string; value: string }>();
  private packed = { stamp: "", refs: new Map<string, string>() };
  private budget = MAX_PASS;

  constructor(root: string, state: SyncState) {
    this.root = root;
    this.state = state;
  }

  private load(name: string, size: number, read: () => shared.Content): shared.Content | undefined {
    if (size > Math.min(name === `${this.state.own}index` ? MAX_INDEX : MAX_FILE, this.budget)) return undefined;
    this.budget -= size;
    return read();
  }

  private file(name: string): shared.Content | undefined {
    const content = shared.withFile(this.root, name, (size, _, read) => this.load(name, size, read));
    return typeof content === "string" ? undefined : content;
  }

  private packedRefs(): Map<string, string> | undefined {
    const refs = shared.withFile(this.root, "packed-refs", (size, stamp, read) => {
      if (stamp === this.packed.stamp) return this.packed.refs;
      const text = this.load("packed-refs", size, read)?.bytes.toString();
      if (text === undefined || !/^(#[^\n]*\n)?$/.test(text.replace(PACKED, ""))) return undefined;
      const found = [...text.matchAll(PACKED)].filter(([, , name = ""]) => isRef(name));
      this.packed = { stamp, refs: new Map(found.map(([, id, name = ""]) => [name, `${id}\n`])) };
      return this.packed.refs;
    });
    return refs === "missing" ? new Map() : refs === "unreadable" ? undefined : refs;
  }

  /** A reflog can quote a URL with its password, which is left out. */
  private cleaned(name: string, bytes: Buffer): Buffer {
    if (!/(^|\/)(logs\/|FETCH_HEAD$)/.test(name) || name === `${this.state.own}index`) return bytes;
    return Buffer.from(withoutUserinfo(bytes.toString("latin1")), "latin1");
  }

  private valueIn(name: string, bytes: Buffer): string {
    if (name === `${this.state.own}index`) {
      const index = parseIndex(bytes, this.state.hash);
      return index ? stagedDigest(index) : UNREADABLE;
    }
    return bytes.length > SMALL ? hash("sha256", bytes) : bytes.toString();
  }

  get(name: string): string | undefined {
    const found = shared.withFile(this.root, name, (size, stamp, read) => {
      const known = this.digests.get(name);
      if (known?.stamp === stamp) return known;
      const content = this.load(name, size, read);
      if (content === undefined) return { value: UNREADABLE };
      const value = this.valueIn(name, this.cleaned(name, content.bytes));
      if (size > SMALL) this.digests.set(name, { stamp, value });
      return { value };
    });
    if (found !== "missing") return found === "unreadable" ? UNREADABLE : found.value;
    if (!isRef(name)) return undefined;
    const packed = this.packedRefs();
    return packed ? packed.get(name) : UNREADABLE;
  }

  /** The content of `name`, if it still has this value. */
  content(name: string, value: string): shared.Content | undefined {
    if (isRef(name)) return { bytes: Buffer.from(value), mtimeMs: Date.now() };
    const content = this.file(name);
    const bytes = content && this.cleaned(name, content.bytes);
    return bytes && this.valueIn(name, bytes) === value ? { bytes, mtimeMs: content.mtimeMs } : undefined;
  }

  /** The refs and their logs. Loose refs are read first, since git packs a ref before it removes its file. */
  scan(): Map<string, string | undefined> {
    this.budget = MAX_PASS;
    const { files, odd } = shared.listBelow(this.root, ["refs", "logs/refs"], DEPTH);
    const loose = [...files, ...odd].filter(sharedFile).map((name) => [name, this.get(name)] as const);
    return new Map([...(this.packedRefs() ?? []), ...loose]);
  }

  /** Takes refs out of `packed-refs`, each only if it has the given value. */
  unpack(refs: ReadonlyMap<string, string | undefined>): void {
    const packed = this.packedRefs();
    const names = new Set([...refs.keys()].filter((name) => packed?.has(name) && this.get(name) === refs.get(name)));
    const text = names.size > 0 ? this.file("packed-refs")?.bytes.toString("latin1") : undefined;
    if (text === undefined) return;
    const rest = text.replace(PACKED, (all, _, name: string) => (names.has(fromLatin1(name)) ? "" : all));
    const content = { bytes: Buffer.from(rest, "latin1"), mtimeMs: Date.now() };
    shared.changeLocked(this.root, this.state.draft, "packed-refs", content, () => this.packedRefs() === packed);
  }

  /** Writes or removes `name`, if it still has the value `expected`. */
  put(name: string, content: shared.Content | undefined, expected: string | undefined): boolean {
    const isCurrent = (): boolean => {
      if (content) return this.get(name) === expected;
      return [expected, undefined].includes(this.get(name)) && !this.packedRefs()?.has(name);
    };
    const done = shared.changeLocked(this.root, this.state.draft, name, content, isCurrent);
    const emptied = content ? [] : ancestorsOf(name).filter((folder) => /^(logs\/)?refs\/[^/]+\//.test(folder));
    for (const folder of emptied) shared.removeIfEmpty(this.root, folder);
    return done;
  }
}
