import { isRefusal, type Refusal } from "../../base/failure.ts";
import { isList, type Json, type JsonObject } from "../../base/json.ts";
import { hasPrefix } from "../../base/paths.ts";
import { quoted } from "../../base/text.ts";
import type { IssuerAccess } from "../../gate/issuer.ts";
import type { ClientSource, LoginSource } from "../../model/token.ts";
import { challengeIn, scopesIn } from "./challenge.ts";
import { ask, badMetadata, jsonIn } from "./faults.ts";

export type OAuthAccess = IssuerAccess<LoginSource | ClientSource>;

const ADDRESSES = [
  "authorization_endpoint",
  "token_endpoint",
  "registration_endpoint",
  "revocation_endpoint",
  "jwks_uri",
] as const;
const LISTS = [
  "token_endpoint_auth_methods_supported",
  "code_challenge_methods_supported",
  "scopes_supported",
] as const;
const FLAGS = ["authorization_response_iss_parameter_supported", "client_id_metadata_document_supported"] as const;

/** What remit reads of an issuer's metadata, under the names of RFC 8414. */
export type Metadata = { readonly issuer: string } & Readonly<
  Partial<
    Record<(typeof ADDRESSES)[number], string> &
      Record<(typeof LISTS)[number], string[]> &
      Record<(typeof FLAGS)[number], boolean>
  >
>;

/** `scope` is what the server suggests. */
type Discovered = Readonly<{ metadata: Metadata; resource?: string; scope: readonly string[] }>;

type Protected = Readonly<{ issuer?: string; resource: string; scope: readonly string[] }>;

const WRITE_IT =
  "write the issuer in the guardfile as `issuer`, or its addresses as `authorization-url` and `token-url`";
const PING = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "ping" });

const textsIn = (value: Json | undefined): string[] =>
  isList(value) ? value.filter((one) => typeof one === "string") : [];

function metadataIn(issuer: string, document: JsonObject = {}): Metadata {
  return {
    ...Object.fromEntries(
      ADDRESSES.filter((key) => typeof document[key] === "string").map((key) => [key, document[key]]),
    ),
    ...Object.fromEntries(LISTS.filter((key) => isList(document[key])).map((key) => [key, textsIn(document[key])])),
    ...Object.fromEntries(FLAGS.map((key) => [key, document[key] === true])),
    issuer,
  };
}

/** The first of these addresses that has a JSON object with the member `key`. */
export async function firstDocument(
  access: IssuerAccess,
  urls: readonly string[],
  namedBy: string,
  key: string,
): Promise<{ readonly document?: JsonObject } | Refusal> {
  for (const url of new Set(urls)) {
    const reply = await ask(access, { method: "GET", url, namedBy, headers: { accept: "application/json" } });
    if (isRefusal(reply)) return reply;
    const document = reply.status === 200 ? jsonIn(reply) : undefined;
    if (document?.[key] !== undefined) return { document };
  }
  return {};
}

const pathOf = ({ pathname }: URL): string => pathname.replace(/\/+$/, "");

/** Where a server's own metadata may be. `challenge` is its `WWW-Authenticate`, which can name the place. */
export function resourceMetadataUrls(server: URL, challenge: string | undefined): string[] {
  const named = challengeIn(challenge).get("resource_metadata");
  const usual = `${server.origin}/.well-known/oauth-protected-resource`;
  return named ? [named] : [usual + pathOf(server), usual];
}

/** What the server says of itself (RFC 9728). It is asked without a token first, for its challenge. */
async function askServer(access: OAuthAccess, server: string): Promise<Protected | Refusal> {
  const headers = { accept: "application/json, text/event-stream", "content-type": "application/json" };
  const isMcp = access.source.kind === "login" && access.source.isMcp;
  const how = isMcp ? { method: "POST", headers, body: PING } : { method: "GET", headers: {} };
  const reply = await ask(access, { ...how, url: server, namedBy: server, headOnly: true });
  if (isRefusal(reply)) return reply;
  const [challenge, url] = [reply.headers["www-authenticate"], new URL(server)];
  const found = await firstDocument(access, resourceMetadataUrls(url, challenge), server, "resource");
  if (isRefusal(found)) return found;
  const { resource = url.origin + pathOf(url), authorization_servers, scopes_supported } = found.document ?? {};
  // Or a server could have remit fetch it a token that another one accepts.
  const claimed = typeof resource === "string" && URL.canParse(resource) ? new URL(resource) : undefined;
  if (claimed?.origin !== url.origin || !hasPrefix(url.pathname, pathOf(claimed) || "/")) {
    const message = `the server's metadata is for ${quoted(String(resource))}, which is not the server's own address`;
    return badMetadata(message, "check the wrap's URL; remit asks only for tokens that are meant for that");
  }
  const scope = scopesIn(challengeIn(challenge).get("scope") ?? scopes_supported);
  return { issuer: textsIn(authorization_servers)[0], resource: String(resource), scope };
}

/** The metadata of an issuer, from the addresses of RFC 8414 and then of OpenID Connect. */
export async function issuerMetadata(
  access: IssuerAccess,
  issuer: string,
  namedBy: string,
): Promise<Metadata | Refusal> {
  if (!URL.canParse(issuer) || !/^https?:\/\/(?![^/]*@)[^?#]+$/.test(issuer))
    return badMetadata(`the server names ${quoted(issuer)} as its issuer, which is no URL of one`, WRITE_IT);
  const url = new URL(issuer);
  const [{ origin }, path] = [url, pathOf(url)];
  const usual = ["oauth-authorization-server", "openid-configuration"].map(
    (name) => `${origin}/.well-known/${name}${path}`,
  );
  const found = await firstDocument(
    access,
    [...usual, `${origin}${path}/.well-known/openid-configuration`],
    namedBy,
    "issuer",
  );
  if (isRefusal(found)) return found;
  const said = found.document?.issuer;
  if (said === undefined) return badMetadata(`${quoted(issuer)} publishes no OAuth metadata`, WRITE_IT);
  // Only the slash of a bare host is no difference.
  if (typeof said === "string" && (said === issuer || (path === "" && [origin, `${origin}/`].includes(said))))
    return metadataIn(said, found.document);
  const hint = "the two must be spelt alike; if you trust the second, write it in the guardfile as `issuer`";
  return badMetadata(`the metadata of ${quoted(issuer)} is that of ${quoted(String(said))}`, hint);
}

/** A secret that the guardfile gives for no issuer in particular goes only to the first that the server names. */
async function checkSameIssuer({ source, stored }: OAuthAccess, issuer: string): Promise<Refusal | undefined> {
  const hasSecret = source.clientSecret !== undefined || (source.kind === "client" && source.privateKey !== undefined);
  const first =
    hasSecret && source.issuer === undefined ? await stored.firstIssuer(source.clientId ?? "", issuer) : issuer;
  if (isRefusal(first)) return first;
  if (first === issuer) return undefined;
  const message = `the server now names the issuer ${quoted(issuer)}, and the client's secret is for ${quoted(first)}`;
  return badMetadata(message, "write the issuer that you trust in the guardfile, as `issuer`");
}

/** Finds what the guardfile leaves out: the issuer, its addresses, the resource indicator and the scope. */
export async function discover(access: OAuthAccess): Promise<Discovered | Refusal> {
  const { source } = access;
  const { server, issuer: written, tokenUrl } = source;
  const indicator = (found?: string): string | undefined => (source.resource ?? found) || undefined;
  if (tokenUrl !== undefined) {
    const authorization_endpoint = source.kind === "login" ? source.authorizationUrl : undefined;
    const metadata = { issuer: written ?? tokenUrl, token_endpoint: tokenUrl, authorization_endpoint };
    return { metadata, resource: indicator(server?.replace(/\/*(\?.*)?$/, "")), scope: [] };
  }
  const said = server === undefined ? undefined : await askServer(access, server);
  if (isRefusal(said)) return said;
  // A server with no metadata of its own is its own issuer, as before the revision of 2025-06-18.
  const issuer = written ?? said?.issuer ?? new URL(server ?? "").origin;
  const metadata = await issuerMetadata(access, issuer, written ?? server ?? "");
  if (isRefusal(metadata)) return metadata;
  return (
    (await checkSameIssuer(access, metadata.issuer)) ?? {
      metadata,
      resource: indicator(said?.resource),
      scope: said?.scope ?? [],
    }
  );
}
