import { quoted } from "../base/text.ts";
import { classOfHost } from "../decide/addresses.ts";
import { type ClientSource, type LoginSource, type OAuthClient, tokenSourcesOf } from "../model/token.ts";
import type { Value } from "../model/value.ts";
import type { Node } from "./node.ts";
import type { Values } from "./values.ts";

/** The wrap that an `auth` stands in. `url` is its address, if the guardfile spells it out. */
export type Protected = Readonly<{ wrap: Node; url?: string; isMcp?: boolean; proxy?: Value }>;

const isLoopback = ({ hostname }: URL): boolean => classOfHost(hostname) === "loopback";

export const isSecure = (url: URL): boolean => url.protocol === "https:" || isLoopback(url);

/** An absolute http(s) URL with no user name, password or fragment. */
export function plainUrl(text: string): URL | undefined {
  const url = /^https?:\/\/[^\s\\#]+$/.test(text) && URL.canParse(text) ? new URL(text) : undefined;
  return url?.username === "" && url.password === "" ? url : undefined;
}

/** An address that a secret or a person's password goes to. It is kept as it is spelt, since an issuer's name is compared. */
export function readSecureUrl(node: Node | undefined, property?: string): string | undefined {
  const parse = (text: string): string | undefined => {
    const url = plainUrl(text);
    return url && isSecure(url) ? text : undefined;
  };
  return node?.parsed(parse, "an https URL, or an http URL on loopback", property);
}

function secretIn(node: Node, values: Values): Value | undefined {
  if (node.args.length === 0) return values.of(node, true);
  const [provider, address] = node.args.length === 2 ? (node.texts(2, 2) ?? []) : [];
  if (provider !== undefined && address !== undefined) return values.from(node, provider, address, true);
  return node.reject(
    "node.arguments",
    `${node.name} says where its value is`,
    `write: ${node.name} { value env "NAME" }`,
  );
}

/** `client-secret env "NAME"`, or `client-secret { value … }`. */
export function readSecret(node: Node | undefined, values: Values): Value | undefined {
  const value = node && secretIn(node, values);
  if (tokenSourcesOf([value]).length > 0)
    node?.error("auth.form", `${node.name} cannot itself be a token`, "read it from env, file, vault or a provider");
  return value;
}

/** As RFC 6749 has it. A scope goes into a challenge, between quotes. */
export const SCOPE = /^[!#-[\]-~]+$/;

function readScope(holder: Node): string[] | undefined {
  const nodes = holder.children("scope");
  const scope = nodes.flatMap((node) => node.texts(1) ?? []).flatMap((text) => text.split(" ").filter(Boolean));
  const odd = scope.find((one) => !SCOPE.test(one));
  if (odd !== undefined)
    nodes[0]?.error("value.type", `${quoted(odd)} cannot be a scope`, "use ASCII, with no quote or backslash");
  return nodes.length === 0 ? undefined : [...new Set(scope)];
}

function readResource(node: Node | undefined): string | undefined {
  const parse = (text: string): string | undefined =>
    text === "none" ? "" : URL.canParse(text) && !text.includes("#") ? text : undefined;
  return node?.parsed(parse, "an absolute URI with no fragment, or none");
}

/** What the client itself is, wherever one is declared. */
export function readClient(
  node: Node,
  values: Values,
): Pick<OAuthClient, "clientId" | "clientSecret" | "authStyle" | "scope"> {
  if (node.has("client-secret")) node.need("client-id", 'client-id "…"');
  if (node.has("auth-style")) node.need("client-secret", 'client-secret { value env "NAME" }');
  return {
    clientId: node.child("client-id")?.text(),
    clientSecret: readSecret(node.child("client-secret"), values),
    authStyle: node.child("auth-style")?.choice(["basic", "post"]),
    scope: readScope(node),
  };
}

function readIssuer(node: Node): Pick<OAuthClient, "issuer" | "tokenUrl" | "resource"> {
  const [issuer, tokenUrl] = [readSecureUrl(node.child("issuer")), readSecureUrl(node.child("token-url"))];
  const secret = ["client-secret", "private-key"].find((name) => node.has(name));
  if (secret !== undefined && !node.has("issuer") && !node.has("token-url")) {
    const message = `${secret} is for no issuer in particular, so it goes to the first that the server names`;
    node.warn("auth.no-issuer", message, 'add: issuer "https://…"');
  }
  return { issuer, tokenUrl, resource: readResource(node.child("resource")) };
}

/** `auth oauth` */
export function readLogin(node: Node, values: Values, { wrap, url, isMcp, proxy }: Protected): LoginSource | undefined {
  if (url === undefined)
    return node.reject(
      "auth.form",
      "a login is for one address, which the guardfile must spell out",
      'write: base-url "api.example.com"',
    );
  if (node.has("token-url") || node.has("authorization-url"))
    for (const name of ["authorization-url", "token-url", "client-id"]) node.need(name, `${name} "…"`);
  const onLoopback = (text: string): string | undefined => {
    const found = plainUrl(text);
    return found?.protocol === "http:" && isLoopback(found) && found.port !== "" && found.search === ""
      ? text
      : undefined;
  };
  return {
    kind: "login",
    name: wrap.args.map(({ text }) => text).join(" "),
    ...readClient(node, values),
    ...readIssuer(node),
    server: url,
    isMcp,
    authorizationUrl: readSecureUrl(node.child("authorization-url")),
    redirectUrl: node
      .child("redirect-url")
      ?.parsed(onLoopback, 'an http URL on loopback with a port, such as "http://127.0.0.1:8765/callback"'),
    perCaller: node.flag("per-caller"),
    proxy,
    // A person is told to name this file, though the `auth` may be inherited.
    at: wrap.at,
  };
}

/** `oauth2-client NAME { … }` */
export function readOAuth2Client(node: Node, values: Values, proxy: Value | undefined): ClientSource {
  const [client, where] = [readClient(node, values), readIssuer(node)];
  const privateKey = readSecret(node.child("private-key"), values);
  node.need("client-id", 'client-id "…"');
  if (node.has("client-secret") === node.has("private-key"))
    node.error(
      "auth.form",
      "an oauth2-client has a client-secret or a private-key, and not both",
      'write: client-secret env "NAME"',
    );
  if (node.has("key-id")) node.need("private-key", 'private-key file "key.pem"');
  const isFound = !node.has("token-url") && !node.has("issuer");
  if (isFound && !node.has("resource"))
    node.error(
      "node.missing",
      "oauth2-client has no token-url, and no issuer or resource to find it from",
      'add: token-url "https://…"',
    );
  const server = isFound ? readSecureUrl(node.child("resource")) : undefined;
  return {
    kind: "client",
    name: node.text() ?? "",
    ...client,
    ...where,
    server,
    privateKey,
    keyId: node.child("key-id")?.text(),
    proxy,
    at: node.at,
  };
}
