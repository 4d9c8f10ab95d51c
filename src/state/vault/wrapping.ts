import { hkdfSync, pbkdf2, randomBytes } from "node:crypto";
import { promisify } from "node:util";
import { isObject, parseJson } from "../../base/json.ts";
import { Seal } from "../seal.ts";

export const VAULT_FORMAT = 1;
/** What OWASP's Password Storage Cheat Sheet asks of PBKDF2-HMAC-SHA512. Each wrapping stores its own count. */
const ITERATIONS = 220_000;
/** A stored count is not trusted, and must not be able to hang whoever unlocks. */
const MAX_ITERATIONS = 20_000_000;

type Wrapped = { readonly salt: string; readonly sealed: string };

/** The master key, twice: either the password or the recovery code opens it. */
export type Wrapping = {
  readonly format: number;
  readonly password: Wrapped & { readonly iterations: number };
  readonly recovery: Wrapped;
};

async function passwordSeal(password: string, salt: string, iterations: number): Promise<Seal> {
  // One password can reach us composed or decomposed, depending on the keyboard.
  const text = password.normalize("NFKC");
  return new Seal(await promisify(pbkdf2)(text, Buffer.from(salt, "base64"), iterations, 32, "sha512"));
}

// The code is random and long, so it needs no stretching.
function recoverySeal(code: string, salt: string): Seal {
  const digits = code.replace(/[\s-]/g, "").toLowerCase();
  return new Seal(new Uint8Array(hkdfSync("sha512", digits, Buffer.from(salt, "base64"), "remit vault recovery", 32)));
}

const newSalt = (): string => randomBytes(16).toString("base64");

export const newMasterKey = (): string => randomBytes(32).toString("base64");

export async function wrapByPassword(master: string, password: string): Promise<Wrapping["password"]> {
  const salt = newSalt();
  const seal = await passwordSeal(password, salt, ITERATIONS);
  return { salt, iterations: ITERATIONS, sealed: seal.encrypt("vault password", master) };
}

export function wrapByNewCode(master: string): { readonly code: string; readonly recovery: Wrapped } {
  const code = Array.from({ length: 8 }, () => randomBytes(3).toString("hex")).join("-");
  const salt = newSalt();
  return { code, recovery: { salt, sealed: recoverySeal(code, salt).encrypt("vault recovery", master) } };
}

export async function unwrapByPassword({ password: wrapped }: Wrapping, password: string): Promise<string | undefined> {
  const seal = await passwordSeal(password, wrapped.salt, wrapped.iterations);
  return seal.decrypt<string>("vault password", wrapped.sealed);
}

export function unwrapByCode({ recovery }: Wrapping, code: string): string | undefined {
  return recoverySeal(code, recovery.salt).decrypt<string>("vault recovery", recovery.sealed);
}

function isWrapped(value: unknown): boolean {
  return isObject(value) && typeof value.salt === "string" && typeof value.sealed === "string";
}

export function parseWrapping(text: string): Wrapping | "newer" | "damaged" {
  const stored = parseJson(text);
  if (!isObject(stored)) return "damaged";
  const { format, password, recovery } = stored;
  if (typeof format === "number" && format > VAULT_FORMAT) return "newer";
  const count = isObject(password) && Number.isInteger(password.iterations) ? Number(password.iterations) : 0;
  const whole = format === VAULT_FORMAT && isWrapped(password) && isWrapped(recovery);
  return whole && count > 0 && count <= MAX_ITERATIONS ? (stored as Wrapping) : "damaged";
}
