import { blocked, type Refusal, withSent } from "../base/failure.ts";
import { type Rate, showDuration } from "../base/limits.ts";
import { RefusalError } from "../base/refusal-error.ts";

// Every `blocked` that comes of the state is built here, so that each family keeps one shape of `details`.

const STORE_FAULTS = {
  full: ["the disk that holds the state is full", "free some space there; `remit audit prune` keeps the log small"],
  "read-only": ["the state cannot be written", "let this user write it, or choose another with --state"],
  corrupt: ["the state is damaged", "restore it from a backup, or move it aside and keep it as evidence"],
  moved: ["the state's file was moved or removed while in use", "put it back, or call again to begin a new one"],
  busy: ["another process has kept the state locked", "call again, or end the process that holds it"],
  slow: ["the state's store is slow to answer", "check that its database runs, and its load"],
  unreachable: ["the state's database cannot be reached", "check that it runs, and the URL in --state"],
  rejected: ["the state's database turned remit away", "check the user, password and database in --state"],
  "bad-url": [
    "--state is neither a folder nor a URL that remit knows",
    "write postgres://USER@HOST/DATABASE, or a folder",
  ],
  failing: ["the state cannot be read or written", "check its disk or its database, and the space left there"],
} as const;

const NOT_A_FOLDER = ["--state names a file, or a path through one", "name the folder that holds state.db"] as const;

export type StoreReason = keyof typeof STORE_FAULTS;
export type Explanation = readonly [message: string, hint: string];

/** `cause` is the database's own code, never its message, which may hold a path or a password. */
export function storeUnavailable(reason: StoreReason, cause: string, explanation?: Explanation): Refusal {
  const [message, hint] =
    explanation ?? (cause === "EEXIST" || cause === "ENOTDIR" ? NOT_A_FOLDER : STORE_FAULTS[reason]);
  return blocked("state.unavailable", message, hint, { reason, cause });
}

export function newerFormat(found: number, supported: number): Refusal {
  const message = `the state has format ${found}, and this remit knows formats up to ${supported}`;
  return blocked("state.newer-format", message, "upgrade remit, or choose another --state", { found, supported });
}

export function noStateKey(reason: "unreadable" | "different"): Refusal {
  const [message, hint] =
    reason === "unreadable"
      ? ["the state's key file cannot be read or made", "it must be a readable file of at least 32 bytes"]
      : ["this was encrypted under another state key, or altered", "give every node the same REMIT_STATE_KEY_FILE"];
  return blocked("state.key", message, hint, { reason });
}

export function sinkFailed(): Refusal {
  return blocked("audit.sink", "the profile's audit sink did not take the record", "call again when it works", {});
}

export function noFreeSlot(scope: "node" | "key", limit: number): Refusal {
  const message = `this ${scope} already has as many calls in flight as it may (${limit})`;
  return blocked("admission.full", message, "call again when one has ended", { scope, limit, retry_after_seconds: 1 });
}

export function rateExceeded(scope: "rate" | "key", { calls, perMs }: Rate, waitMs: number): Refusal {
  const limit = `rate limit of ${calls} in ${showDuration(perMs)}`;
  const message =
    scope === "key" ? `this caller is over its own ${limit}` : `the ${limit} would keep this call waiting too long`;
  const seconds = Math.ceil(waitMs / 1000);
  const details = { scope, limit: calls, retry_after_seconds: seconds };
  return blocked("admission.rate", message, `call again in ${seconds} s`, details);
}

export function leaseHeld(tool: string): Refusal {
  const message = `${tool} is exclusive, and another call holds its lease`;
  return blocked("lease.held", message, "call again when that one has ended", { tool, retry_after_seconds: 1 });
}

export function stillInFlight(): Refusal {
  const message = "the first call with this Idempotency-Key has not ended";
  return blocked("idempotency.in-flight", message, "call again for its result", { retry_after_seconds: 1 });
}

export function outcomeUnknown(tool: string): Refusal {
  const message = `an earlier call of ${tool} was interrupted, and may have had its effect`;
  const hint = "it is not sent again; look at the upstream to learn what it did";
  return withSent(blocked("outcome.unknown", message, hint, { tool }), "unknown");
}

export function actionStopped(reason: "guard-changed" | "steps-differ" | "operator" | "abandoned"): Refusal {
  const message = {
    "guard-changed": "the guardfile has changed since the background action was admitted",
    "steps-differ": "the action no longer takes the steps that it has finished",
    operator: "a step's outcome was unknown, and the operator ended the background action",
    abandoned: "the background action was interrupted, and nothing took it up for a week",
  }[reason];
  const hint = "see in the audit log which steps were taken, then start another";
  return withSent(blocked("run.stopped", message, hint, { reason }), "unknown");
}

export function actionInterrupted(): Refusal {
  return blocked(
    "run.interrupted",
    "this attempt of the background action was interrupted",
    "poll it for what follows",
    {},
  );
}

/** Carries a refusal out of a driver, through whatever transaction it broke, to the store that returns it. */
export class StoreFault extends RefusalError {
  is(...reasons: StoreReason[]): boolean {
    return reasons.some((reason) => reason === this.refusal.error.details.reason);
  }
}

export function vaultLocked(): Refusal {
  const hint =
    "the operator unlocks it in the console or with `remit vault unlock`, or starts remit with REMIT_VAULT_PASSWORD_FILE";
  return blocked("vault.locked", "the vault is locked", hint);
}

export function tooManyTries(waitMs: number): Refusal {
  const seconds = Math.ceil(waitMs / 1000);
  const details = { retry_after_seconds: seconds };
  return blocked("vault.too-many-tries", "too many wrong passwords were tried", `try again in ${seconds} s`, details);
}
