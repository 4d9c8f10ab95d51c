import { isRefusal, type Refusal } from "../../base/failure.ts";
import type { Gate } from "../../gate/types.ts";

/** Opens the vault, if the guard reads it: by the password file, or with `mayAsk` by asking at the terminal. */
export async function unlockAtStart({ vault, log }: Gate, mayAsk = false): Promise<Refusal | undefined> {
  const refusal = await vault.prepare();
  if (refusal !== undefined || !vault.locked) return refusal;
  if (!mayAsk || !process.stderr.isTTY) return void log("warning", "the vault is locked");
  const password = await (await import("./input.ts")).typed("password");
  return isRefusal(password) ? password : vault.unlock(password);
}
