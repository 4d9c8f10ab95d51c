import { relative } from "node:path";
import type { Refusal } from "../../base/failure.ts";
import type { LoginSource } from "../../model/token.ts";
import { stateLocation } from "../../state/location.ts";
import { shellWord } from "../../system/shell.ts";
import type { GuardOptions } from "../load.ts";

// Commands that are printed for a person to run next.

/** A path that no command takes for a flag. */
export const asOperand = (path: string): string => path.replace(/^-/, "./-");

/** `remit WORD…`, with this command's profile and state. A database's URL may hold a password, so it is not repeated. */
export function nextCommand(words: readonly string[], { state, profile = "local" }: GuardOptions): string {
  const line = ["remit", ...words, ...(profile === "local" ? [] : ["--profile", profile])].map(shellWord).join(" ");
  if (state === undefined) return line;
  const { postgres, folder } = stateLocation(state);
  return `${line} --state ${postgres ? "YOUR_DATABASE_URL" : shellWord(folder)}`;
}

export function loginCommand({ name, at }: Pick<LoginSource, "name" | "at">, options: GuardOptions): string {
  return nextCommand(["login", asOperand(relative(".", at.file)), name], options);
}

/** The gate's hint is for an agent, and knows neither the file's path nor the state. */
export function withLoginHint(refusal: Refusal, at: LoginSource["at"], options: GuardOptions): Refusal {
  const { code, details } = refusal.error;
  if (code !== "login.required") return refusal;
  const hint = `run \`${loginCommand({ name: String(details.wrap), at }, options)}\`, and then this command again`;
  return { ...refusal, error: { ...refusal.error, hint } };
}

/** What is left to do for wraps that wait for a login. `adding` is the command that then lists their tools. */
export function stepsLeft(file: string, wraps: readonly string[], adding: string[], options: GuardOptions): string {
  const steps = [...wraps.map((wrap) => ["login", asOperand(file), wrap]), adding, ["lock", asOperand(file)]];
  return steps.map((words) => `  ${nextCommand(words, options)}`).join("\n");
}
