import { randomUUID } from "node:crypto";
import { isRefusal, type Refusal } from "../base/failure.ts";
import type { JsonObject } from "../base/json.ts";
import { isPersonName } from "../decide/roles.ts";
import { operatorAt, recordAct } from "./audit/acts.ts";
import { noStateKey } from "./blocked.ts";
import type { Leases } from "./leases.ts";
import type { Seal } from "./seal.ts";
import type { Store } from "./store/store.ts";
import { all, one, run, type Work } from "./store/work.ts";

type ApprovalStatus = "waiting" | "approved" | "refused" | "expired";
export type WaitingApproval = Readonly<{ id: string; created: number; expires: number; payload: JsonObject }>;

type Stored = { id: string; created: number; expires: number; sealed: string };

function* statusOf(id: string): Work<ApprovalStatus> {
  const sql = "SELECT status, expires FROM approvals WHERE id = ?";
  const row = yield* one<{ status: ApprovalStatus; expires: number }>(sql, id);
  return row === undefined || (row.status === "waiting" && row.expires <= Date.now()) ? "expired" : row.status;
}

/** Held by the process that waits for the answer. */
const leaseName = (id: string): string => `approval ${id}`;

/** An answer stays a little past its time, for the process that is polling for it. */
function* sweep(): Work<void> {
  const past = Date.now() - 60_000;
  yield* run("DELETE FROM holds WHERE name IN (SELECT 'approval ' || id FROM approvals WHERE expires < ?)", past);
  yield* run("DELETE FROM approvals WHERE expires < ?", past);
}

function* isAbandoned(leases: Leases, id: string): Work<boolean> {
  return yield* leases.hasRoom(leaseName(id));
}

/** Those whose asker lives, and those whose time is over. */
function* unanswered(leases: Leases): Work<Stored[]> {
  const sql = "SELECT id, created, expires, sealed FROM approvals WHERE status = 'waiting' ORDER BY created, id";
  const rows: Stored[] = [];
  for (const row of yield* all<Stored>(sql))
    if (row.expires <= Date.now() || !(yield* isAbandoned(leases, row.id))) rows.push(row);
  return rows;
}

/** Questions that wait for the operator, who may be at another process. One waits only while its asker lives. */
export class Approvals {
  readonly #store: Store;
  readonly #leases: Leases;
  readonly #holders = new Map<string, string>();
  readonly #seal: () => Promise<Seal | Refusal>;

  constructor(store: Store, leases: Leases, seal: () => Promise<Seal | Refusal>) {
    this.#store = store;
    this.#leases = leases;
    this.#seal = seal;
  }

  /** Gives the question's id. */
  async put(payload: JsonObject, expires: number): Promise<string | Refusal> {
    const seal = await this.#seal();
    if (isRefusal(seal)) return seal;
    const id = randomUUID();
    const sealed = seal.encrypt(`approval ${id}`, payload);
    const [leases, holder] = [this.#leases, this.#leases.issue()];
    const stored = await this.#store.write(function* () {
      yield* sweep();
      yield* leases.take(leaseName(id), holder);
      yield* run("INSERT INTO approvals VALUES (?, 'waiting', ?, ?, ?)", id, Date.now(), Math.ceil(expires), sealed);
      return id;
    }, "committed");
    if (isRefusal(stored)) leases.giveBack(holder, false);
    else this.#holders.set(id, holder);
    return stored;
  }

  /** Those that still wait, oldest first. One that this process cannot decrypt cannot be judged, and is left out. */
  async list(): Promise<WaitingApproval[] | Refusal> {
    const rows = await this.#store.read(() => unanswered(this.#leases));
    if (isRefusal(rows)) return rows;
    if (rows.length === 0) return [];
    if (rows.some(({ expires }) => expires < Date.now() - 60_000)) await this.#store.write(sweep, "committed");
    const seal = await this.#seal();
    if (isRefusal(seal)) return seal;
    return rows.flatMap(({ id, created, expires, sealed }) => {
      const payload = expires > Date.now() ? seal.decrypt<JsonObject>(`approval ${id}`, sealed) : undefined;
      return payload === undefined ? [] : [{ id, created, expires, payload }];
    });
  }

  status(id: string): Promise<ApprovalStatus | Refusal> {
    return this.#store.read(() => statusOf(id));
  }

  /** The person who answered, or `console`. Nothing, if it was the operator at a terminal. */
  async answeredBy(id: string): Promise<string | undefined | Refusal> {
    const row = await this.#store.read(() =>
      one<{ sealed: string | null }>("SELECT sealed FROM approvals WHERE id = ?", id),
    );
    if (row === undefined || isRefusal(row) || row.sealed === null) return isRefusal(row) ? row : undefined;
    const seal = await this.#seal();
    return isRefusal(seal) ? seal : (seal.decrypt<string>(`answer ${id}`, row.sealed) ?? noStateKey("different"));
  }

  /** Drops the payload. False if the question no longer waits: only the first answer counts. */
  async answer(id: string, approved: boolean, by = operatorAt("cli")): Promise<boolean | Refusal> {
    const seal = await this.#seal();
    if (isRefusal(seal)) return seal;
    const who = isPersonName(by.principal) ? by.principal : by.surface === "console" ? "console" : undefined;
    const answerer = who === undefined ? null : seal.encrypt(`answer ${id}`, who);
    const leases = this.#leases;
    return this.#store.write(function* () {
      if ((yield* statusOf(id)) !== "waiting" || (yield* isAbandoned(leases, id))) return false;
      const row = yield* one<Stored>("SELECT sealed FROM approvals WHERE id = ?", id);
      const question = seal.decrypt<JsonObject>(`approval ${id}`, row?.sealed ?? "");
      if (question === undefined) return noStateKey("different");
      const [status, event] = approved ? (["approved", "approve"] as const) : (["refused", "refuse"] as const);
      yield* run("UPDATE approvals SET status = ?, sealed = ? WHERE id = ?", status, answerer, id);
      const note = `the ${question.about} of ${question.tool}, for ${question.principal}`;
      yield* recordAct({ event, target: id, note }, by);
      return true;
    });
  }

  /** Forgets the question, answered or not. */
  async expire(id: string): Promise<void> {
    const holder = this.#holders.get(id);
    this.#holders.delete(id);
    const forgotten = await this.#store.write(function* () {
      yield* run("DELETE FROM holds WHERE name = ?", leaseName(id));
      yield* run("DELETE FROM approvals WHERE id = ?", id);
    }, "committed");
    if (holder !== undefined) this.#leases.giveBack(holder, !isRefusal(forgotten));
  }
}
