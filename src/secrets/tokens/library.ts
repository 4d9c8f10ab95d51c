import { randomUUID } from "node:crypto";
import * as oauth from "oauth4webapi";
import { isRefusal, type Refusal } from "../../base/failure.ts";
import { type Json, type JsonObject, stringifyJson } from "../../base/json.ts";
import { RefusalError } from "../../base/refusal-error.ts";
import { MASK, quoted } from "../../base/text.ts";
import { encodeFormValue } from "../../base/url.ts";
import { writtenUrls } from "../../model/token.ts";
import type { OAuthAccess } from "./discovery.ts";
import { ask, jsonIn, refusedBy } from "./faults.ts";
import { mask } from "./renewal.ts";
import type { Registration } from "./types.ts";

// oauth4webapi speaks the protocol. This file has it send through the gate, and turns what it throws into refusals.

const ERROR_HINTS: Readonly<Record<string, string>> = {
  invalid_client: "check client-id, and its secret or key",
  unauthorized_client: "let the client use this kind of grant, at the issuer",
  invalid_scope: "check `scope`",
  invalid_target: "check `resource`; `resource none` sends none",
  access_denied: "sign in again, and agree; or ask the issuer's operator for access",
};

/** The one that named an address of the issuer's, unless the author wrote it. */
export const namerOf = ({ source }: OAuthAccess, issuer: string, url: string): string =>
  writtenUrls(source).some((one) => URL.canParse(url) && new URL(one).href === new URL(url).href) ? url : issuer;

/**
 * Real issuers stray from the RFCs in ways that the library refuses, and after a refresh that would lose the login.
 * remit has no use for an ID token, and sends whatever it gets as a bearer token.
 */
function mended({ id_token: _unused, scope: _granted, token_type, ...rest }: JsonObject): JsonObject {
  const given: Record<string, Json | undefined> = Object.fromEntries(
    Object.entries(rest).filter(([, value]) => value !== null && value !== ""),
  );
  if (given.access_token !== undefined)
    given.token_type = /^dpop$/i.test(String(token_type)) ? "unsupported" : "bearer";
  if (given.client_secret !== undefined) given.client_secret_expires_at ??= 0;
  return given;
}

type Sending = Readonly<{ method: string; headers: Record<string, string>; body?: unknown }>;

/** `success` is the status that the RFC has for this request. Some issuers answer any with 200, an error too. */
export function through(access: OAuthAccess, issuer: string, success = 200): oauth.HttpRequestOptions<string, unknown> {
  async function send(url: string, { method, headers, body }: Sending): Promise<Response> {
    const { "user-agent": _library, ...own } = headers;
    const reply = await ask(access, {
      method,
      url,
      namedBy: namerOf(access, issuer, url),
      headers: own,
      body: String(body),
    });
    if (isRefusal(reply)) throw new RefusalError(reply);
    const json = mended(jsonIn(reply) ?? {});
    mask(access, "token", [json.access_token, json.refresh_token]);
    mask(access, "client", [json.client_secret, json.registration_access_token]);
    const error = json.error ?? (reply.status >= 300 ? `status ${reply.status}` : undefined);
    const status = error === undefined ? success : 400;
    const text = stringifyJson({
      ...json,
      error: error === undefined || typeof error === "string" ? error : "unknown",
    });
    return new Response(text, { status, headers: { "content-type": "application/json" } });
  }
  // Whether an address may be plain HTTP is the decision's to say.
  return { [oauth.allowInsecureRequests]: true, [oauth.customFetch]: send };
}

/**
 * Gives the refusal that stands for what the library throws. `details.error` is the issuer's own code.
 * An authorization `code` is masked here alone: anyone can send any text as one, and the redactor serves all callers.
 */
export async function refusing<T>(access: OAuthAccess, work: () => Promise<T>, code?: string): Promise<T | Refusal> {
  try {
    return await work();
  } catch (thrown) {
    if (thrown instanceof RefusalError) return thrown.refusal;
    if (thrown instanceof oauth.ResponseBodyError || thrown instanceof oauth.AuthorizationResponseError) {
      const { error, error_description: more } = thrown;
      const said = [error, more]
        .filter((one) => typeof one === "string")
        .map((one) => access.capability.redactor.text(one))
        .map((one) => quoted(code === undefined ? one : one.replaceAll(code, MASK)));
      const hint = (Object.hasOwn(ERROR_HINTS, error) && ERROR_HINTS[error]) || "see the issuer's own log";
      return refusedBy(access, `refused: ${said.join(", ")}`, hint, error.slice(0, 80));
    }
    if (!(thrown instanceof oauth.OperationProcessingError || thrown instanceof oauth.UnsupportedOperationError))
      throw thrown;
    return refusedBy(access, `gave an answer that is not sound: ${thrown.message}`, "check that it is an OAuth issuer");
  }
}

/** How the client proves itself. A guardfile's secret is read only now. */
export function clientAuth(
  access: OAuthAccess,
  { method, clientId, secret: registered, issuer }: Registration,
): oauth.ClientAuth {
  const { source, capability } = access;
  const orThrow = (text: string | Refusal): string => {
    if (isRefusal(text)) throw new RefusalError(text);
    return text;
  };
  return async (as, client, body, headers) => {
    if (source.kind === "client" && source.privateKey !== undefined) {
      const [{ signJwt }, now] = [await import("./jwt.ts"), Math.floor(Date.now() / 1000)];
      const claims = { iss: clientId, sub: clientId, aud: issuer.issuer, jti: randomUUID(), iat: now, exp: now + 60 };
      const assertion = orThrow(await signJwt(capability, source.privateKey, claims, source.keyId));
      mask(access, "assertion", [assertion]);
      body.set("client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer");
      body.set("client_assertion", assertion);
    }
    const secret = registered ?? (source.clientSecret && orThrow(await capability.fill([source.clientSecret])));
    if (secret === undefined || method === "none") return oauth.None()(as, client, body, headers);
    if (method === "client_secret_post") return oauth.ClientSecretPost(secret)(as, client, body, headers);
    // The library also encodes `-`, `_` and `.`, which many issuers do not decode.
    const pair = Buffer.from(`${encodeFormValue(clientId)}:${encodeFormValue(secret)}`).toString("base64");
    mask(access, "basic", [pair]);
    headers.set("authorization", `Basic ${pair}`);
  };
}
