import { hash, randomBytes } from "node:crypto";
import { denied, type Refusal } from "../../base/failure.ts";
import { parseGlob } from "../../base/glob.ts";
import { isList, parseJson } from "../../base/json.ts";
import { parseRate } from "../../base/limits.ts";
import { MASK } from "../../base/text.ts";
import type { Principal } from "../../model/caller.ts";

/** What a key may do. `rate` is written as in a guardfile. */
export type KeyScope = Readonly<{
  tools: readonly string[];
  attended: boolean;
  metrics?: boolean;
  rate?: string;
  expires?: number;
}>;

export type Key = KeyScope &
  Readonly<{
    name: string;
    status: "active" | "expired" | "revoked";
    created: number;
    rotated?: number;
    revoked?: number;
    used?: number;
    /** While the secret from before a rotation still works. */
    overlap?: Readonly<{ expires: number; used?: number }>;
  }>;

/** The `old_…` columns are of the secret from before the last rotation. */
export type KeyRow = Record<"name" | "id" | "hash" | "tools", string> &
  Record<"attended" | "metrics" | "created", number> &
  Record<"rate" | "old_id" | "old_hash", string | null> &
  Record<"expires" | "rotated" | "revoked" | "used" | "old_expires" | "old_used", number | null>;

/** The id finds the row, so that the secret is only ever compared in constant time. */
export const idIn = (token: string): string | undefined => /^remit_([0-9a-f]{16})_[0-9a-f]{64}$/.exec(token)?.[1];

/** For text that is to be stored: a caller may have put a key where an argument goes. */
export const withoutKeys = (text: string): string => text.replace(/(remit_[0-9a-f]{16}_)[0-9a-f]{64}/g, `$1${MASK}`);

export function mint(): { readonly id: string; readonly token: string; readonly digest: string } {
  const id = randomBytes(8).toString("hex");
  const token = `remit_${id}_${randomBytes(32).toString("hex")}`;
  return { id, token, digest: hash("sha256", token) };
}

export function statusOf({ revoked, expires }: KeyRow): Key["status"] {
  return revoked !== null ? "revoked" : expires !== null && expires <= Date.now() ? "expired" : "active";
}

export function keyOf(row: KeyRow): Key {
  const [globs, status, { old_expires }] = [parseJson(row.tools), statusOf(row), row];
  const overlaps = status === "active" && old_expires !== null && old_expires > Date.now();
  return {
    name: row.name,
    status,
    tools: isList(globs) ? globs.map(String) : [],
    attended: row.attended === 1,
    metrics: row.metrics === 1,
    rate: row.rate ?? undefined,
    created: row.created,
    expires: row.expires ?? undefined,
    rotated: row.rotated ?? undefined,
    revoked: row.revoked ?? undefined,
    used: row.used ?? undefined,
    overlap: overlaps ? { expires: old_expires, used: row.old_used ?? undefined } : undefined,
  };
}

export function principalOf(name: string, { tools, attended = false, metrics, rate }: Partial<KeyScope>): Principal {
  const globs = tools?.map((glob) => parseGlob(glob, "path"));
  return { name, attended, tools: globs, metrics, rate: rate === undefined ? undefined : parseRate(rate) };
}

export const keyEnded = (): Refusal =>
  denied("key.invalid", "the key ended or was changed while the call waited", "call again, or ask the operator");
