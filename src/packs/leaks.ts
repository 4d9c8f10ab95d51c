import { LEDGER_FILE, listAt, PACK_FILE, type Reading } from "./documents.ts";
import { readAsset, sha256 } from "./tiers.ts";
import type { Examined } from "./validate.ts";

const SHORTEST = 8;
const LONGEST = 256;
const FLAG = /\b(?:flag|ctf|[a-z]{1,16}ctf)\{[^\s{}]{3,200}\}/gi;
const WORD = /[A-Za-z0-9_+-]{16,256}/g;

/** Keys, passwords and answers mix letters with digits, or are all upper case. Prose and most names do neither. */
function looksSecret(word: string): boolean {
  if (/^\d{4}-\d\d-\d\d/.test(word)) return false;
  return /[A-Za-z]/.test(word) && (/\d/.test(word) || !/[a-z]/.test(word));
}

// One character for each byte, so that any file can be searched, text or not.
const bytewise = (content: string | Uint8Array): string => Buffer.from(content).toString("latin1");

function tokensIn(text: string): string[] {
  const whole = text.trim();
  const words = (text.match(WORD) ?? []).filter(looksSecret);
  return [...(text.match(FLAG) ?? []), ...words, ...(whole.length <= LONGEST ? [whole] : [])];
}

/** Finds leaks of a pack's restricted files, by tokens from their content and not by any path rule. */
export class RestrictedTokens {
  /** Tokens by their first characters, each with the file that it came from. */
  readonly #tokens = new Map<string, Map<string, string>>();
  readonly #digests = new Map<string, string>();

  constructor(examined: Examined, restricted: readonly string[]) {
    const open = new Set(listAt(examined.pack, "public_tokens").map((token) => bytewise(String(token))));
    // A pack's own description repeats names and addresses from everywhere in it.
    const descriptive = [PACK_FILE, LEDGER_FILE, examined.manifest?.file];
    for (const file of restricted) {
      const bytes = readAsset(examined, file) ?? new Uint8Array();
      if (bytes.length > LONGEST) this.#digests.set(sha256(bytes), file);
      if (descriptive.includes(file)) continue;
      for (const token of [...tokensIn(bytewise(bytes)), ...(file.includes("/") ? [bytewise(file)] : [])]) {
        if (token.length < SHORTEST || open.has(token)) continue;
        const start = token.slice(0, SHORTEST);
        this.#tokens.set(start, (this.#tokens.get(start) ?? new Map()).set(token, file));
      }
    }
  }

  /** Each token in `content`, with the restricted file that it came from. */
  find(content: string | Uint8Array): Map<string, string> {
    const text = bytewise(content);
    const found = new Map<string, string>();
    for (let at = 0; this.#tokens.size > 0 && at + SHORTEST <= text.length; at++) {
      for (const [token, file] of this.#tokens.get(text.slice(at, at + SHORTEST)) ?? [])
        if (text.startsWith(token, at)) found.set(Buffer.from(token, "latin1").toString(), file);
    }
    return found;
  }

  /** The restricted files that leak through a file's name or bytes. */
  givenAwayBy(file: string, bytes: Uint8Array): string[] {
    const copied = this.#digests.get(sha256(bytes)) ?? [];
    return [...new Set([copied, ...this.find(file).values(), ...this.find(bytes).values()].flat())];
  }
}

/** Scans `files`, which `tree` holds: the pack itself, or a release of it. The token is never repeated. */
export function scanForLeaks(tree: Reading, files: readonly string[], tokens: RestrictedTokens): void {
  for (const file of files) {
    const bytes = readAsset(tree, file) ?? new Uint8Array();
    for (const source of tokens.givenAwayBy(file, bytes)) tree.errors.add("leak.restricted-token", file, source);
  }
}
