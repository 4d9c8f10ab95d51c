import { hash, randomBytes } from "node:crypto";
import { isRefusal, type Refusal } from "../../base/failure.ts";
import { type History, type Mark, newHistory, withMarks } from "../../model/history.ts";
import { thisProcess } from "../../system/liveness.ts";
import { setNewest } from "../../system/recent.ts";
import { recordAct } from "../audit/acts.ts";
import type { Seal } from "../seal.ts";
import type { Store } from "../store/store.ts";
import type { Work } from "../store/work.ts";
import { clearMarks, marksSince, remove, rowOf, type SessionSummary, summaries, sweep, writeMarks } from "./rows.ts";

const MAX_COPIES = 256;

/** This process's copy of a session. The store has the truth, and only what has changed there is read again. */
type Copy = { history: History; version: number; readonly rollbacks: number };

/** What sessions have done: their labels, counts and remembered values. */
export class Sessions {
  readonly #store: Store;
  readonly #loadSeal: () => Promise<Seal | Refusal>;
  readonly #copies = new Map<string, Copy>();
  readonly #watchers = new Set<(name: string, history: History) => void>();
  #seal: Seal | undefined;
  #own: string | undefined;

  constructor(store: Store, loadSeal: () => Promise<Seal | Refusal>) {
    this.#store = store;
    this.#loadSeal = loadSeal;
  }

  /** The name of the session that ends with this process. */
  get own(): string {
    this.#own ??= `process:${randomBytes(6).toString("hex")}`;
    return this.#own;
  }

  /** The session as this process last saw it. */
  peek(name: string): History | undefined {
    return this.#copies.get(name)?.history;
  }

  /** The session as it is now. It must be read once before it can be changed. */
  async read(name: string): Promise<History | Refusal> {
    const seal = this.#seal ?? (await this.#loadSeal());
    if (isRefusal(seal)) return seal;
    this.#seal = seal;
    const copy = await this.#store.read(() => this.#load(name, false));
    return isRefusal(copy) ? copy : copy.history;
  }

  /** Steps of a transaction. `change` is shown the session, which no other call can alter meanwhile, and gives marks to add. */
  *change(name: string, change: (history: History) => readonly Mark[]): Work<History> {
    const copy = yield* this.#load(name, true);
    const marks = change(copy.history);
    if (marks.length === 0) return copy.history;
    if (copy.version === 0) yield* sweep();
    const version = copy.version + 1;
    yield* writeMarks(name, name === this.#own ? thisProcess() : null, version, marks);
    this.#apply(name, copy, version, marks);
    return copy.history;
  }

  /** Calls `listener` as soon as this process learns of a new label, until the function that it returns is called. */
  watch(listener: (name: string, history: History) => void): () => void {
    this.#watchers.add(listener);
    return () => this.#watchers.delete(listener);
  }

  list(limit = Number.MAX_SAFE_INTEGER): Promise<SessionSummary[] | Refusal> {
    return this.#store.read(() => summaries(limit));
  }

  /** False if there is no such session. */
  clear(name: string): Promise<boolean | Refusal> {
    return this.#store.write(function* () {
      const existed = yield* clearMarks(name);
      if (existed) yield* recordAct({ event: "session-clear", target: name, session: name });
      return existed;
    });
  }

  /** When the session was last cleared, or 0. */
  async clearedAt(name: string): Promise<number | Refusal> {
    const row = await this.#store.read(() => rowOf(name));
    return isRefusal(row) ? row : (row?.cleared ?? 0);
  }

  async close(): Promise<void> {
    const own = this.#own;
    if (own !== undefined && this.#copies.get(own)?.version) await this.#store.write(() => remove(own), "committed");
  }

  #blank(name: string): History {
    if (this.#seal === undefined) throw new Error("bug: a session is changed before it is read");
    // The key makes a digest useless to one who has only the database, and can only guess.
    const key = this.#seal.digest(`session ${name}`);
    return newHistory((text) => hash("sha256", `${key} ${text}`, "base64url"));
  }

  #newCopy(name: string): Copy {
    const copy = { history: this.#blank(name), version: 0, rollbacks: this.#store.rollbacks };
    setNewest(this.#copies, name, copy, MAX_COPIES);
    return copy;
  }

  /** A mere read may be older than a copy which a transaction has changed and not yet committed. A writer's never is. */
  *#load(name: string, writing: boolean): Work<Copy> {
    const row = yield* rowOf(name);
    const kept = this.#copies.get(name);
    const isSound = kept?.rollbacks === this.#store.rollbacks && !(writing && kept.version > (row?.version ?? 0));
    const copy = isSound ? kept : this.#newCopy(name);
    if (row === undefined || row.version <= copy.version) return copy;
    const marks = yield* marksSince(name, copy.version);
    if (row.version <= copy.version) return copy;
    if (row.cleared_version > copy.version) copy.history = { ...this.#blank(name), cleared: row.cleared_version };
    this.#apply(name, copy, row.version, marks);
    return copy;
  }

  #apply(name: string, copy: Copy, version: number, marks: readonly Mark[]): void {
    const { labels } = copy.history;
    copy.history = withMarks(copy.history, marks);
    copy.version = version;
    if (copy.history.labels !== labels) for (const listener of this.#watchers) listener(name, copy.history);
  }
}
