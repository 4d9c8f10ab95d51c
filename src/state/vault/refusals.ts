import { blocked, denied, type Refusal } from "../../base/failure.ts";
import { quoted } from "../../base/text.ts";

export function noVault(): Refusal {
  return blocked("vault.missing", "this state has no vault", "run `remit vault init`, with the same --state");
}

export function wrongPassword(): Refusal {
  return denied("vault.wrong-password", "the password does not open the vault", "try again, or: remit vault recover");
}

export function wrongCode(): Refusal {
  const hint = "give the code that `remit vault init`, or the last `remit vault recover`, printed";
  return denied("vault.wrong-code", "the recovery code does not open the vault", hint);
}

export function unusableKey(why: "newer" | "damaged"): Refusal {
  return why === "newer"
    ? blocked("vault.newer-format", "a newer remit wrote this vault", "upgrade remit")
    : blocked("vault.damaged", "the vault's master key is damaged", "restore the state from a backup");
}

export function damagedEntry(name: string): Refusal {
  const message = `the vault's entry ${quoted(name)} was altered or moved`;
  return blocked("vault.damaged", message, "store it again with `remit vault set`", { name });
}
