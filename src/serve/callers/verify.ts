import { hash } from "node:crypto";
import { JOSEError, JWKSMultipleMatchingKeys, JWTClaimValidationFailed } from "jose/errors";
import { type JWTVerifyOptions, jwtVerify } from "jose/jwt/verify";
import { isRefusal, type Refusal } from "../../base/failure.ts";
import type { JsonObject } from "../../base/json.ts";
import { checkToken, invalidToken, personOf } from "../../decide/roles.ts";
import type { Gate } from "../../gate/types.ts";
import type { Principal } from "../../model/caller.ts";
import type { Callers } from "../../model/roles.ts";
import { setNewest } from "../../system/recent.ts";
import { IssuerKeys, type KeySet } from "./issuer-keys.ts";

/** Only signatures that take a private key: no `none`, and no HMAC, for which a public key could pass as the secret. */
const ALGORITHMS = [
  ...["RS", "PS", "ES"].flatMap((family) => [256, 384, 512].map((bits) => family + bits)),
  "EdDSA",
  "Ed25519",
];
/** For an issuer whose clock is ahead. A token's end gets no such grace. */
const CLOCK_SECONDS = 30;
const MAX_KEPT = 10_000;

const CLAIMS: Readonly<Record<string, string>> = {
  iss: "is from another issuer",
  aud: "is meant for another audience",
  nbf: "is not valid yet",
};
const FAULTS: Readonly<Record<string, string>> = {
  ERR_JWT_EXPIRED: "has expired",
  ERR_JOSE_ALG_NOT_ALLOWED: "is not signed with a private key",
  ERR_JWKS_NO_MATCHING_KEY: "is signed with a key that the issuer does not publish",
  ERR_JWS_SIGNATURE_VERIFICATION_FAILED: "has a wrong signature",
};
/** An issuer may also replace a key that has no id. */
const OF_A_NEWER_KEY = ["ERR_JWKS_NO_MATCHING_KEY", "ERR_JWS_SIGNATURE_VERIFICATION_FAILED"];

export type Verify = (token: string) => Promise<Principal | Refusal>;

type Checked = { readonly claims: JsonObject } | { readonly fault: unknown };

async function check(token: string, key: Parameters<typeof jwtVerify>[1], options: JWTVerifyOptions): Promise<Checked> {
  try {
    return { claims: (await jwtVerify(token, key, options)).payload as JsonObject };
  } catch (fault) {
    if (!(fault instanceof JWKSMultipleMatchingKeys)) return { fault };
    let last: Checked = { fault };
    for await (const one of fault) {
      last = await check(token, () => one, options);
      if ("claims" in last || codeOf(last.fault) !== "ERR_JWS_SIGNATURE_VERIFICATION_FAILED") break;
    }
    return last;
  }
}

const codeOf = (fault: unknown): string => (fault instanceof JOSEError ? fault.code : "");

function refusalFor(fault: unknown): Refusal {
  if (fault instanceof JWTClaimValidationFailed)
    return invalidToken((fault.reason !== "missing" && CLAIMS[fault.claim]) || `has no sound \`${fault.claim}\``);
  return invalidToken(FAULTS[codeOf(fault)] ?? "is no signed JWT that remit can read");
}

/** Checks callers' tokens. One that has passed is known by its hash until it ends, or the keys or the roles change. */
export function verifier(gate: Gate, current: () => Callers): Verify {
  const { issuer: source, audience } = current();
  const issuerKeys = new IssuerKeys(gate, source);
  const options = {
    issuer: source.issuer,
    audience,
    algorithms: ALGORITHMS,
    requiredClaims: ["exp", "sub"],
    clockTolerance: CLOCK_SECONDS,
  };
  const kept = new Map<string, { readonly keys: KeySet; readonly person: Principal }>();
  const ended = ({ token }: Principal): Refusal | undefined => token && checkToken(token, Date.now(), current().digest);

  async function verify(
    token: string,
    keys: KeySet,
    isRetry: boolean,
  ): Promise<{ keys: KeySet; person: Principal } | Refusal> {
    const checked = await check(token, keys.find, options);
    if ("claims" in checked) {
      const person = personOf(current(), checked.claims);
      return isRefusal(person) ? person : (ended(person) ?? { keys, person });
    }
    const newer = isRetry || !OF_A_NEWER_KEY.includes(codeOf(checked.fault)) ? keys : await issuerKeys.newerThan(keys);
    if (isRefusal(newer) && codeOf(checked.fault) === "ERR_JWKS_NO_MATCHING_KEY") return newer;
    return newer === keys || isRefusal(newer) ? refusalFor(checked.fault) : verify(token, newer, true);
  }

  return async (token) => {
    const keys = await issuerKeys.current();
    if (isRefusal(keys)) return keys;
    const id = hash("sha256", token);
    const known = kept.get(id);
    if (known?.keys === keys && ended(known.person) === undefined) return known.person;
    kept.delete(id);
    const found = await verify(token, keys, false);
    if (isRefusal(found)) return found;
    setNewest(kept, id, found, MAX_KEPT);
    return found.person;
  };
}
