import { createCipheriv, createDecipheriv, createHmac, randomBytes } from "node:crypto";
import { join } from "node:path";
import { isRefusal, type Refusal } from "../base/failure.ts";
import { type Json, parseJson, stringifyJson } from "../base/json.ts";
import { readWhole } from "../system/files.ts";
import { noStateKey } from "./blocked.ts";
import type { KeyValueStore } from "./key-value.ts";
import type { StateLocation } from "./location.ts";

const VERSION = "1";

/** Encrypts the payloads that the state must hold for a while. `place` names the row, and no other row can open it. */
export class Seal {
  readonly #secret: Uint8Array;

  constructor(secret: Uint8Array) {
    this.#secret = secret;
  }

  /** A digest that tells nothing to someone who can only guess at `text`. */
  digest(text: string): string {
    return this.#keyFor(`digest ${text}`).toString("base64url");
  }

  encrypt(place: string, value: Json): string {
    const nonce = randomBytes(12);
    const cipher = createCipheriv("aes-256-gcm", this.#keyFor(`seal ${place}`), nonce);
    const body = Buffer.concat([cipher.update(stringifyJson(value)), cipher.final()]);
    return [VERSION, ...[nonce, cipher.getAuthTag(), body].map((part) => part.toString("base64"))].join(".");
  }

  /** Gives `undefined` for what was altered, moved, or sealed under another key. */
  decrypt<T extends Json>(place: string, sealed: string): T | undefined {
    const [version, ...parts] = sealed.split(".");
    const [nonce, tag, body] = parts.map((part) => Buffer.from(part, "base64"));
    if (version !== VERSION || nonce === undefined || tag === undefined || body === undefined) return undefined;
    try {
      const decipher = createDecipheriv("aes-256-gcm", this.#keyFor(`seal ${place}`), nonce, { authTagLength: 16 });
      decipher.setAuthTag(tag);
      return parseJson(Buffer.concat([decipher.update(body), decipher.final()]).toString()) as T;
    } catch {
      return undefined;
    }
  }

  #keyFor(use: string): Buffer {
    return createHmac("sha256", this.#secret).update(use).digest();
  }
}

/** The operator's key file; else one beside the SQLite file; else, for nodes that share no disk, one in the database. */
export async function loadSeal(location: StateLocation, own: KeyValueStore): Promise<Seal | Refusal> {
  const { folder, postgres, keyFile } = location;
  const fresh = randomBytes(32).toString("hex");
  if (keyFile === undefined && postgres !== undefined) {
    const shared = await own.first("state key", fresh);
    return isRefusal(shared) ? shared : new Seal(Buffer.from(shared));
  }
  const path = keyFile ?? join(folder, "state.key");
  if (keyFile === undefined) (await import("../system/write.ts")).ensurePrivateFile(path, fresh);
  const secret = readWhole(path, 4096);
  return typeof secret === "string" || secret.length < 32 ? noStateKey("unreadable") : new Seal(secret);
}
