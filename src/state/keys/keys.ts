import { hash, timingSafeEqual } from "node:crypto";
import { isRefusal, type Refusal } from "../../base/failure.ts";
import type { Principal } from "../../model/caller.ts";
import type { Store } from "../store/store.ts";
import { all, one, run } from "../store/work.ts";
import { createKey, type Rotation, revokeKey, rotateKey, updateKey } from "./changes.ts";
import { idIn, type Key, type KeyRow, type KeyScope, keyOf, principalOf, statusOf } from "./key.ts";

/** The time of last use is this exact, so that a busy key costs no write for each call. */
const USE_MS = 60_000;

/** What the decision reads of a key. A call that waits ends if this changes. */
const scopeOf = ({ attended, tools }: KeyRow): string => `${attended} ${tools}`;

const isValid = (row: KeyRow, id: string): boolean =>
  statusOf(row) === "active" && (row.id === id || (row.old_expires ?? 0) > Date.now());

function opens(row: KeyRow, id: string, token: string): boolean {
  const stored = Buffer.from(String(row.id === id ? row.hash : row.old_hash), "hex");
  const given = hash("sha256", token, "buffer");
  return stored.length === given.length && timingSafeEqual(stored, given) && isValid(row, id);
}

/** The keys of HTTP callers. A key's name is its principal, and is never given out again. */
export class Keys {
  readonly #store: Store;
  /** By name: each key as this process last read it. */
  readonly #seen = new Map<string, KeyRow>();
  readonly #principals = new Map<string, Readonly<{ of: string; principal: Principal }>>();
  readonly #noting = new Set<string>();
  #existed: boolean | undefined;

  constructor(store: Store) {
    this.#store = store;
  }

  /** Asks the store each time, so that a revocation holds on the next call. `undefined` is "no valid key". */
  async authenticate(token: string): Promise<Principal | undefined | Refusal> {
    const [id, checkedAt] = [idIn(token), performance.now()];
    const row = id === undefined ? undefined : await this.#find(id);
    if (isRefusal(row)) return row;
    if (id === undefined || row === undefined || !opens(row, id, token)) return undefined;
    this.#noteUse(row, id);
    return { key: { id, checkedAt, scope: scopeOf(row) }, ...this.#principalOf(row) };
  }

  /** Only for `/metrics`, while the store is away: by the keys as they were last read. `"none"` if there were none. */
  recall(token: string | undefined): Principal | "none" | undefined {
    const id = idIn(token ?? "");
    const row = [...this.#seen.values()].find((one) => one.id === id || one.old_id === id);
    if (id !== undefined && row !== undefined && opens(row, id, token ?? "")) return this.#principalOf(row);
    return this.#existed === false ? "none" : undefined;
  }

  /** Whether a key that was shown earlier has not since expired, been rotated or revoked, or had its scope changed. */
  async isValid({ id, scope }: NonNullable<Principal["key"]>): Promise<boolean | Refusal> {
    const row = await this.#find(id);
    return isRefusal(row) ? row : row !== undefined && isValid(row, id) && scopeOf(row) === scope;
  }

  /** Revoked keys count: revoking the last one does not let callers in without one. */
  async everExisted(): Promise<boolean | Refusal> {
    if (this.#existed) return true;
    const row = await this.#store.read(() => one<{ name: string }>("SELECT name FROM keys LIMIT 1"));
    if (isRefusal(row)) return row;
    this.#existed ||= row !== undefined;
    return this.#existed;
  }

  async list(): Promise<Key[] | Refusal> {
    const rows = await this.#store.read(() => all<KeyRow>("SELECT * FROM keys ORDER BY name"));
    if (isRefusal(rows)) return rows;
    for (const row of rows) this.#seen.set(row.name, row);
    this.#existed ||= rows.length > 0;
    return rows.map(keyOf);
  }

  create(name: string, scope: KeyScope): Promise<string | Refusal> {
    return this.#store.write(() => createKey(name, scope));
  }

  update(name: string, change: Partial<KeyScope>): Promise<Key | Refusal> {
    return this.#store.write(() => updateKey(name, change));
  }

  rotate(name: string, rotation: Rotation = {}): Promise<string | Refusal> {
    return this.#store.write(() => rotateKey(name, rotation));
  }

  revoke(name: string): Promise<Key | Refusal> {
    return this.#store.write(() => revokeKey(name));
  }

  async #find(id: string): Promise<KeyRow | undefined | Refusal> {
    const row = await this.#store.read(() => one<KeyRow>("SELECT * FROM keys WHERE id = ? OR old_id = ?", id, id));
    if (row === undefined || isRefusal(row)) return row;
    this.#seen.set(row.name, row);
    this.#existed = true;
    return row;
  }

  // Globs are parsed again only when they have changed.
  #principalOf(row: KeyRow): Principal {
    const [of, known] = [`${row.metrics} ${row.rate} ${scopeOf(row)}`, this.#principals.get(row.name)];
    if (known?.of === of) return known.principal;
    const principal = principalOf(row.name, keyOf(row));
    this.#principals.set(row.name, { of, principal });
    return principal;
  }

  #noteUse(row: KeyRow, id: string): void {
    const [now, isOld] = [Date.now(), row.id !== id];
    if (now - ((isOld ? row.old_used : row.used) ?? 0) < USE_MS || this.#noting.has(id)) return;
    const sql = isOld ? "UPDATE keys SET old_used = ? WHERE old_id = ?" : "UPDATE keys SET used = ? WHERE id = ?";
    this.#noting.add(id);
    void this.#store.write(() => run(sql, now, id), "committed").finally(() => this.#noting.delete(id));
  }
}
