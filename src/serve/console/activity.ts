import { invalid, isRefusal, type Refusal } from "../../base/failure.ts";
import { counted, listed } from "../../base/text.ts";
import type { Gate } from "../../gate/types.ts";
import type { Guard } from "../../model/guard.ts";
import { boundWords } from "../../review/words.ts";
import type { AuditRecord, Filter } from "../../state/audit/list.ts";
import { ACT_TOOL, STATUSES } from "../../state/audit/status.ts";
import type { Verification } from "../../state/audit/verify.ts";
import { setNewest } from "../../system/recent.ts";
import { ruleUnder } from "./cite.ts";
import type { Bar, CallRow, Calls, Chain, Cited } from "./wire.ts";

const PAGE = 50;
const LIVE_PAGES = 8;
const MINUTE = 60_000;
const BARS = 60;
/** Looking at the page costs a server at most one part in this of its time. */
const REST_PER_WALK = 100;

function ruleOf(guard: Guard, { guard: digest, tool, rule, code }: AuditRecord): Cited | undefined {
  if (code === "tool.not-granted")
    return { words: "nothing grants this tool to this caller", at: "refused by default" };
  if (code === "proxy.not-granted" && rule === undefined)
    return { words: "nothing allows this request; `remit suggest` offers a line that would", at: "refused by default" };
  return rule === undefined || digest === undefined ? undefined : ruleUnder(guard, digest, tool, rule);
}

/** Whatever else a record says is shown under its own name. */
function factsOf(record: AuditRecord): CallRow["facts"] {
  const { seq, time: _time, tool: _tool, status: _status, rule: _rule, labels: _labels, ...told } = record;
  const { outcome, bound, ms, parent, run, guard, ...rest } = told;
  const facts = {
    record: seq,
    outcome: outcome === "unknown" ? "in flight, or lost in a crash" : outcome,
    ...rest,
    bound: bound && boundWords(bound),
    took: ms === undefined ? undefined : `${ms} ms`,
    "follows record": parent,
    "background action": run,
    guard: guard?.slice(0, 12),
  };
  return Object.entries(facts).flatMap(([name, value]) => (value === undefined ? [] : [[name, String(value)]]));
}

function gistOf({ tool, event, outcome, code, target, note }: AuditRecord): string {
  const remark = code ?? (outcome === "cached" || outcome === "replayed" ? outcome : undefined);
  // The record names every source of an address that is read at each call, which leaves no room for the path.
  const where = target?.replace(/^([A-Z]+ )<[^<>]+>/, "$1…");
  return (tool === ACT_TOOL ? [code, note, target] : [event, remark, where]).filter(Boolean).join(": ");
}

function callOf(guard: Guard, record: AuditRecord): CallRow {
  const { seq, time, tool, event, principal, status } = record;
  const isAct = tool === ACT_TOOL;
  return {
    id: String(seq),
    time,
    tool: isAct ? (event ?? tool) : tool,
    principal,
    labels: record.labels ?? [],
    status: status ?? (isAct ? "operator" : "asked"),
    gist: gistOf(record),
    rule: ruleOf(guard, record),
    facts: factsOf(record),
  };
}

/** `time` is when the walk from the first record began. */
type Walked = { readonly verdict: Verification; readonly time: string };
type Live = { readonly cursor: number; readonly records: readonly AuditRecord[] };

/** The audit log, as the console shows it. */
export class Activity {
  readonly #gate: Gate;
  readonly #live = new Map<string, Live>();
  #chain: Promise<Walked | Refusal> | undefined;
  #freshUntil = 0;

  constructor(gate: Gate) {
    this.#gate = gate;
  }

  async calls(query: URLSearchParams): Promise<Calls | Refusal> {
    const [tool, principal, session, decision, before] = ["tool", "principal", "session", "decision", "before"].map(
      (name) => query.get(name) || undefined,
    );
    if (decision !== undefined && decision !== "allow" && decision !== "deny")
      return invalid("request.malformed", "decision is neither allow nor deny", "give one of them, or none");
    if (before !== undefined && !/^\d{1,15}$/.test(before))
      return invalid("request.malformed", "before is not a record's number", "give the last page's `older`");
    const status = STATUSES.find((one) => one === query.get("status"));
    if (status === undefined && query.get("status"))
      return invalid("request.malformed", "no call has that status", `give ${listed(STATUSES, "or")}, or none`);
    const filter: Filter = { tool, principal, session, decision, status };
    const records = await (before === undefined ? this.#newest(filter) : this.#page(filter, Number(before)));
    if (isRefusal(records)) return records;
    const calls = records.slice(0, PAGE).map((record) => callOf(this.#gate.guard, record));
    return { calls, older: records.length > PAGE ? calls.at(-1)?.id : undefined };
  }

  async chart(minutes: number): Promise<Bar[] | Refusal> {
    if (![30, 360, 1440].includes(minutes))
      return invalid("request.malformed", "the chart has no such span", "give minutes=30, 360 or 1440");
    const bars = Math.min(minutes, BARS);
    const width = (minutes / bars) * MINUTE;
    const since = (Math.floor(Date.now() / width) + 1 - bars) * width;
    const buckets = await this.#gate.state.audit.counts(since, width, bars);
    return isRefusal(buckets) ? buckets : buckets.map(({ time, ...counts }) => ({ start: time, ...counts }));
  }

  /** Walks the whole chain, as an edit may lie anywhere. After a long walk it checks only what is new, unless `again` is asked. */
  async chain(again: boolean): Promise<Chain | Refusal> {
    const walking = this.#freshUntil === Number.POSITIVE_INFINITY;
    if (this.#chain === undefined || performance.now() > this.#freshUntil || (again && !walking))
      this.#chain = this.#walk();
    else if (!walking) this.#chain = this.#chain.then((last) => this.#walkOn(last));
    const walked = await this.#chain;
    if (isRefusal(walked)) return walked;
    const { intact, problem, records, head } = walked.verdict;
    return {
      verifies: intact,
      time: walked.time,
      words: problem ?? (records === 0 ? "no records" : `${counted(records, "record")}, head ${head.slice(0, 16)}`),
    };
  }

  async #walk(): Promise<Walked | Refusal> {
    const [began, time] = [performance.now(), new Date().toISOString()];
    this.#freshUntil = Number.POSITIVE_INFINITY;
    const verdict = await this.#gate.state.audit.verify().finally(() => {
      this.#freshUntil = 0;
    });
    if (isRefusal(verdict)) return verdict;
    this.#freshUntil = began + (performance.now() - began) * REST_PER_WALK;
    return { verdict, time };
  }

  async #walkOn(last: Walked | Refusal): Promise<Walked | Refusal> {
    if (isRefusal(last)) return this.#walk();
    if (!last.verdict.intact) return last;
    const verdict = await this.#gate.state.audit.verify({ from: last.verdict });
    return isRefusal(verdict) ? verdict : { ...last, verdict };
  }

  // One more than is shown, to learn whether a next page exists.
  #page(filter: Filter, before?: number): Promise<AuditRecord[] | Refusal> {
    return this.#gate.state.audit.list({ ...filter, before, limit: PAGE + 1 });
  }

  // The first page is asked for every second. A rare filter searches the whole log once, and then only what is new.
  async #newest(filter: Filter): Promise<readonly AuditRecord[] | Refusal> {
    const key = JSON.stringify(filter);
    const known = this.#live.get(key);
    const live = (known && (await this.#caughtUp(known, filter))) ?? (await this.#afresh(filter));
    this.#live.delete(key);
    if (isRefusal(live)) return live;
    setNewest(this.#live, key, live, LIVE_PAGES);
    return live.records;
  }

  async #afresh(filter: Filter): Promise<Live | Refusal> {
    const cursor = await this.#gate.state.audit.cursor();
    if (isRefusal(cursor)) return cursor;
    const records = await this.#page(filter);
    return isRefusal(records) ? records : { cursor, records };
  }

  // A call's status changes when it ends, so it can also leave the page.
  async #caughtUp({ cursor, records }: Live, { status, ...filter }: Filter): Promise<Live | undefined> {
    const changes = await this.#gate.state.audit.changes(cursor, filter);
    if (isRefusal(changes) || changes.more) return undefined;
    const merged = new Map([...records, ...changes.records].map((record) => [record.seq, record]));
    const fitting = [...merged.values()].filter((record) => status === undefined || record.status === status);
    if (records.length > PAGE && fitting.length <= PAGE) return undefined;
    return { cursor: changes.cursor, records: fitting.sort((a, b) => b.seq - a.seq).slice(0, PAGE + 1) };
  }
}
