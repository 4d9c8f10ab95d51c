import { isRefusal, type Refusal } from "../../base/failure.ts";
import type { Store } from "../store/store.ts";
import { type Durability, one, type Work } from "../store/work.ts";
import { type Draft, extend, type Facts, headOf, type RecordedOutcome } from "./chain.ts";

/** An outcome holds up nobody, so it waits this long for a record to share a transaction with. */
const LINGER_MS = 10;
const RETRY_MS = 1000;

/** Steps in a record's own transaction, given its `seq`. They add facts to it, or give nothing, and it is not stored. */
export type Precondition = (seq: number) => Work<Pick<Facts, "labels"> | undefined>;

type Entry = Readonly<{ facts: Facts; time: number; ending?: RecordedOutcome; precondition?: Precondition }>;

/** The `seq` of each entry, or 0 for one that was not stored. */
type Seqs = Promise<number[] | Refusal>;
type Batch = { readonly records: Entry[]; readonly durability: Durability; readonly seqs: Seqs };

/** Is told of each record that this process has stored. What it gives is told of that record's outcome. */
export type RecordWatcher = (seq: number, time: number, facts: Facts) => OnOutcome | undefined;
type OnOutcome = (ending: RecordedOutcome) => void;

/** Appends to the audit log. */
export class AuditWriter {
  readonly #store: Store;
  readonly #watchers: RecordWatcher[] = [];
  readonly #watched = new Map<number, (OnOutcome | undefined)[]>();
  #batch: Batch | undefined;
  #outcomes: Draft[] = [];
  /** Outcomes whose commit failed, or was not confirmed. They are kept until the store is back. */
  #unsure: Draft[] = [];
  #timer: NodeJS.Timeout | undefined;

  constructor(store: Store) {
    this.#store = store;
  }

  /**
   * Gives the record's `seq` once it is stored, or 0 if its precondition failed. A record that no effect will follow
   * brings its `ending` along.
   */
  async append(
    facts: Facts,
    durability: Durability,
    ending?: RecordedOutcome,
    time = Date.now(),
    precondition?: Precondition,
  ): Promise<number | Refusal> {
    const batch = this.#batchFor(durability);
    const at = batch.records.push({ facts, time, ending, precondition }) - 1;
    const seqs = await batch.seqs;
    if (isRefusal(seqs)) return seqs;
    const seq = seqs[at] ?? 0;
    if (seq !== 0 && this.#watchers.length > 0) {
      this.#watched.set(
        seq,
        this.#watchers.map((watcher) => watcher(seq, time, facts)),
      );
      if (ending !== undefined) this.#tell(seq, ending);
    }
    return seq;
  }

  watch(watcher: RecordWatcher): void {
    this.#watchers.push(watcher);
  }

  end(seq: number, ending: RecordedOutcome): void {
    this.#tell(seq, ending);
    // The outcomes that the timer was set for may have gone with a record since.
    if (this.#outcomes.push(outcomeOf(seq, ending)) === 1) this.#timer?.refresh();
    this.#timer ??= setTimeout(() => void this.flush(), LINGER_MS);
  }

  /** Stores the outcomes that are waiting. */
  async flush(): Promise<void> {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    if (this.#outcomes.length + this.#unsure.length > 0) await this.#batchFor("committed").seqs;
  }

  async close(): Promise<void> {
    await this.flush();
    clearTimeout(this.#timer);
  }

  #tell(seq: number, ending: RecordedOutcome): void {
    const waiting = this.#watched.get(seq);
    if (waiting === undefined) return;
    this.#watched.delete(seq);
    for (const onOutcome of waiting) onOutcome?.(ending);
  }

  #batchFor(durability: Durability): Batch {
    if (this.#batch?.durability !== "synced" && this.#batch?.durability !== durability) {
      const records: Entry[] = [];
      this.#batch = { records, durability, seqs: this.#commit(records, durability) };
    }
    return this.#batch;
  }

  async #commit(records: Entry[], durability: Durability): Seqs {
    let taken: readonly [Draft[], Draft[]] | undefined;
    const take = (): readonly [Draft[], Draft[]] => {
      if (this.#batch?.records === records) this.#batch = undefined;
      taken ??= [this.#unsure.splice(0), this.#outcomes.splice(0)];
      return taken;
    };
    const seqs = await this.#store.write(() => store(...take(), records), durability);
    if (isRefusal(seqs)) {
      this.#unsure = [...take().flat(), ...this.#unsure];
      if (this.#unsure.length > 0) this.#timer ??= setTimeout(() => void this.flush(), RETRY_MS).unref();
    }
    return seqs;
  }
}

export function draftOf({ facts, time, ending }: Entry, labels: Facts["labels"]): Draft {
  // Each field is named, so that nothing else that an object happens to carry is stored.
  const { principal, tool, decision, session, surface, guard, rule, target, bound, approval } = facts;
  const { parent, run, event, user, trace } = facts;
  const { code, sent, note, outcome = null } = ending ?? {};
  // The session comes first, where a filter finds it without parsing.
  const rest = {
    session,
    surface,
    guard,
    rule,
    target,
    bound,
    approval,
    parent,
    run,
    event,
    user,
    trace,
    labels,
    code,
    sent,
    note,
  };
  return { time, ends: null, principal, tool, decision, outcome, facts: JSON.stringify(rest) };
}

function outcomeOf(seq: number, { outcome, code, sent, rule, ms, note }: RecordedOutcome): Draft {
  const facts = JSON.stringify({ code, sent, rule, ms, note });
  return { time: Date.now(), ends: seq, principal: null, tool: null, decision: null, outcome, facts };
}

function* hasEnded(seq: number | null): Work<boolean> {
  return (yield* one("SELECT seq FROM audit WHERE ends = ?", seq)) !== undefined;
}

/** Closes the record of a process that died. */
export function* endInterrupted(seq: number): Work<void> {
  if (!(yield* hasEnded(seq))) yield* extend([outcomeOf(seq, { outcome: "interrupted" })]);
}

function* store(unsure: readonly Draft[], outcomes: readonly Draft[], records: readonly Entry[]): Work<number[]> {
  const missing: Draft[] = [];
  for (const draft of unsure) if (!(yield* hasEnded(draft.ends))) missing.push(draft);
  const head = yield* headOf();
  const drafts = missing.concat(outcomes);
  const seqs: number[] = [];
  for (const entry of records) {
    const seq = head.seq + drafts.length + 1;
    const more = entry.precondition === undefined ? entry.facts : yield* entry.precondition(seq);
    seqs.push(more === undefined ? 0 : seq);
    if (more !== undefined) drafts.push(draftOf(entry, more.labels));
  }
  yield* extend(drafts, head);
  return seqs;
}
