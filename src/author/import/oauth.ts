import { isList, isObject, type Json, type JsonObject } from "../../base/json.ts";
import { block, kdlString } from "../../review/kdl.ts";
import { asValue } from "./http.ts";
import { splitReferences } from "./references.ts";
import { textsOf } from "./rules.ts";
import type { Reading } from "./server.ts";
import { filled } from "./variables.ts";

// A client's own OAuth settings for a server. Its tokens lie elsewhere, and are never read.

/** The keys of an entry that hold them: `auth` is Cursor's, and the last two are Codex's. */
export const OAUTH_KEYS = ["oauth", "auth", "scopes", "oauth_resource"];

/** `auth oauth`, and the settings that it has no place for. */
type OAuthNode = Readonly<{ lines: readonly string[]; ignored: readonly string[] }>;

const ON_LOOPBACK = /^http:\/\/(localhost|127\.0\.0\.1|\[::1\]):\d+(\/[^?#]*)?$/;

/** Whether the entry rules a login out. Gemini's other providers use Google's own credentials. */
export function barsLogin({ oauth, authProviderType = "dynamic_discovery" }: JsonObject): boolean {
  return oauth === false || (isObject(oauth) && oauth.enabled === false) || authProviderType !== "dynamic_discovery";
}

/** The redirect URL that a client makes of a port, and that the issuer therefore knows. */
function redirectAt(port: string, { config: { client } }: Reading): string {
  if (client === "opencode") return `http://127.0.0.1:${port}/mcp/oauth/callback`;
  return `http://${client === "codex" ? "127.0.0.1" : "localhost"}:${port}/callback`;
}

/** Gives nothing for an entry with no such settings. */
export function oauthNode(entry: JsonObject, reading: Reading): OAuthNode | undefined {
  const { oauth, auth, scopes, oauth_resource } = entry;
  const all = { scopes, oauth_resource, ...(isObject(auth) && auth), ...(isObject(oauth) && oauth) };
  const left = new Map(Object.entries<Json | undefined>(all).filter(([, value]) => (value ?? "") !== ""));
  if (left.size === 0) return undefined;
  left.delete("enabled");
  const writtenOut = (text: string): string => splitReferences(text, reading.config).map(filled).join("");
  const take = (...keys: string[]): Json | undefined => {
    const key = keys.find((one) => left.has(one)) ?? "";
    const value = left.get(key);
    left.delete(key);
    return value;
  };
  const lines: string[] = [];
  const carry = (node: string, value: Json | undefined): void => {
    const words = (isList(value) ? textsOf(value) : value === undefined ? [] : [String(value)]).map(writtenOut);
    if (words.length > 0) lines.push(`${node} ${words.map(kdlString).join(" ")}`);
  };

  const id = take("clientId", "client_id", "CLIENT_ID");
  carry("issuer", take("issuer"));
  carry("client-id", id);
  const secret = take("clientSecret", "client_secret", "CLIENT_SECRET");
  if (secret !== undefined) {
    const value = asValue(
      splitReferences(String(secret), reading.config),
      "its OAuth client secret",
      "client secret",
      reading,
    );
    lines.push(`client-secret { ${value} }`);
  }
  carry("scope", take("scopes", "scope"));
  carry("resource", take("oauth_resource"));
  if (id !== undefined && left.has("authorizationUrl") && left.has("tokenUrl")) {
    carry("authorization-url", take("authorizationUrl"));
    carry("token-url", take("tokenUrl"));
  }
  const key = ["redirectUri", "callback_url"].find((one) => ON_LOOPBACK.test(String(left.get(one))));
  const port = take("callbackPort", "callback_port");
  const redirect = key ? take(key) : port === undefined ? undefined : redirectAt(String(port), reading);
  carry("redirect-url", redirect);
  if (id !== undefined && redirect === undefined)
    lines.push("// The issuer must know http://127.0.0.1:47821/callback for this client. Or write: redirect-url URL");
  return { lines: lines.length === 0 ? ["auth oauth"] : block("auth oauth", lines), ignored: [...left.keys()] };
}
