import { isRefusal, type Refusal } from "../../base/failure.ts";
import type { Context } from "../../gate/context.ts";

/** Opens the vault, if the guard reads it: by the password file, or with `mayAsk` by asking at the terminal. */
export async function unlockAtStart(context: Context, mayAsk = false): Promise<Refusal | undefined> {
  if (!context.guard.values.some(({ sources }) => sources.some(({ provider }) => provider === "vault")))
    return undefined;
  const vault = (await import("../../secrets/vault.ts")).vaultOf(context);
  const refusal = await vault.prepare();
  if (refusal !== undefined || !vault.locked) return refusal;
  if (!mayAsk || !process.stderr.isTTY) return void context.log("warning", "the vault is locked");
  const password = await (await import("./input.ts")).typed("password");
  return isRefusal(password) ? password : vault.unlock(password);
}
