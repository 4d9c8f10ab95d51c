import { invalid, isRefusal, type Refusal } from "../../base/failure.ts";
import { decodeText } from "../../base/text.ts";
import { passwordFromFile } from "../../state/vault/vault.ts";
import { readHidden } from "../../system/hidden-input.ts";
import { tell } from "../output.ts";

// Secrets come from a terminal, a pipe or a file. Never from argv, which other users and the shell's history can read.

const MAX_BYTES = 64 * 1024;
const SHORT_PASSWORD = 12;

function nothingGiven(what: string): Refusal {
  const file = what === "password" ? ", or set REMIT_VAULT_PASSWORD_FILE" : "";
  return invalid("vault.no-input", `no ${what} was given`, `type it at a terminal or pipe it in${file}`);
}

async function readStdin(): Promise<string | Refusal> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of process.stdin) {
    chunks.push(chunk);
    size += chunk.length;
    if (size > MAX_BYTES) return invalid("vault.bad-input", "the input is larger than 64 KiB", "store less");
  }
  return decodeText(Buffer.concat(chunks)) ?? invalid("vault.bad-input", "the input is not text", "store it as base64");
}

export async function typed(what: string): Promise<string | Refusal> {
  const given = await readHidden(`${what}: `);
  if (given?.more) return invalid("vault.bad-input", "several lines were pasted", "pipe in a value that has several");
  return given?.line || nothingGiven(what);
}

/** Gives one answer a call: typed at the terminal, or else the next line of stdin. */
export function answers(): (what: string) => Promise<string | Refusal> {
  let piped: Promise<string[] | Refusal> | undefined;
  return async (what) => {
    if (process.stdin.isTTY) return typed(what);
    piped ??= readStdin().then((text) => (isRefusal(text) ? text : text.split(/\r?\n/)));
    const lines = await piped;
    return isRefusal(lines) ? lines : lines.shift() || nothingGiven(what);
  };
}

export type Ask = ReturnType<typeof answers>;

export async function currentPassword(ask: Ask): Promise<string | Refusal> {
  return passwordFromFile() ?? ask("password");
}

export async function newPassword(ask: Ask): Promise<string | Refusal> {
  const password = await ask("new password");
  if (isRefusal(password)) return password;
  if (process.stdin.isTTY && (await ask("the same again")) !== password)
    return invalid("vault.bad-input", "the two passwords differ", "run the command again; nothing was changed");
  if (password.length < SHORT_PASSWORD) tell("remit: warning: whoever copies the state can guess a short password");
  return password;
}

/** All of stdin, which may have several lines, less the space around it. */
export async function secretValue(): Promise<string | Refusal> {
  const text = process.stdin.isTTY ? await typed("value") : await readStdin();
  return isRefusal(text) ? text : text.trim() || nothingGiven("value");
}
