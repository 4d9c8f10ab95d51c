import { NOT_IN_HEADER, quoted } from "../base/text.ts";
import { type Auth, NO_AUTH, type Template, type Value } from "../model/value.ts";
import { readApp } from "./github-app.ts";
import type { Node } from "./node.ts";
import { type Protected, readLogin } from "./oauth.ts";
import type { Restrictions } from "./restrict.ts";
import type { Values } from "./values.ts";

/** These frame or route a request, so that setting one could send it somewhere, or make it something, else. */
const RESERVED = /^(host|content-length|transfer-encoding|connection|upgrade|te|trailer|expect|keep-alive|proxy-.*)$/i;

const HEADER_NAME = /^(?!__proto__$)[\w!#$%&'*+.^`|~-]+$/;

export const isSettableHeader = (name: string): boolean => HEADER_NAME.test(name) && !RESERVED.test(name);

export function checkHeaderName(node: Node, name: string): boolean {
  if (!HEADER_NAME.test(name))
    node.error("header.name", `${quoted(name)} is not a header name`, "use letters, digits and `-`");
  else if (RESERVED.test(name)) node.error("header.reserved", `remit sets the header ${name} itself`, "remove it");
  else return true;
  return false;
}

/** `header NAME "text"`, or `header NAME { value … }` with an optional `prefix`. */
export function readHeader(node: Node, values: Values): [string, Template] | undefined {
  const isSecret = node.has("value");
  const [name, text = node.child("prefix")?.text() ?? ""] = (isSecret ? node.texts(1, 1) : node.texts(2, 2)) ?? [];
  const value = isSecret ? values.of(node, true) : undefined;
  if (name === undefined || !checkHeaderName(node, name)) return undefined;
  if (NOT_IN_HEADER.test(text)) {
    const hint = "remove line breaks and non-Latin text";
    node.error("header.value", `the value of ${name} holds a character that a header cannot`, hint);
  }
  return [name, value === undefined ? [text] : [text, value]];
}

/** A node that has either one argument or a `value` block. */
export function textOrValue(node: Node, values: Values): string | Value | undefined {
  if (node.nodes.length === 0) return node.text();
  if (node.args.length > 0)
    return node.reject("value.both-forms", `${node.name} has both an argument and a block`, "keep one of them");
  const value = values.of(node, false);
  const [first] = value?.sources ?? [];
  return first?.provider === "literal" && first.exec === undefined ? first.address : value;
}

/** The `http-proxy` of `holder`: a URL, a `value` block, or `from-env`. */
export function readProxy(holder: Node, values: Values): Value | undefined {
  const node = holder.child("http-proxy");
  const given = node && textOrValue(node, values);
  if (node === undefined || typeof given !== "string") return typeof given === "string" ? undefined : given;
  return given === "from-env" ? values.proxyVariables(node) : values.from(node, "literal", given, given.includes("@"));
}

function readParams(auth: Node, values: Values): Auth["query"] {
  return auth.children("param").flatMap((param): [string, Value][] => {
    const [name, value] = [param.text(), values.of(param, true)];
    return name === undefined || value === undefined ? [] : [[name, value]];
  });
}

/** The user may be empty, as it is for servers that read only a token. */
function readBasic(node: Node, values: Values): Auth {
  const given = node.need("user", 'user "name"');
  const user = given?.texts(1, 1, true)?.[0];
  // The server splits at the first colon, and would take the rest of the user for the password.
  if (user !== undefined && /[:\p{Cc}]/u.test(user))
    given?.error("value.type", "a user cannot hold a colon or a control character", "give the password as `value`");
  const value = values.of(node, true, user);
  const query = readParams(node, values);
  return user === undefined || value === undefined
    ? NO_AUTH
    : { headers: [["Authorization", ["Basic ", value]]], query };
}

/** Where a wrap's `auth` stands. A profile's has no such place. */
type AuthPlace = Protected & { readonly restrictions: Restrictions };

/** A token that remit gets itself. Git takes one only as a password. */
function readToken(node: Node, scheme: "oauth" | "github-app", values: Values, place?: AuthPlace): Auth {
  if (place === undefined) {
    node.reject(
      "auth.form",
      `auth ${scheme} belongs in a wrap`,
      "give the profile a token, from a declared `provider`",
    );
    return NO_AUTH;
  }
  const source = scheme === "oauth" ? readLogin(node, values, place) : readApp(node, values, place, place.restrictions);
  const user = place.wrap.has("git-remote") ? (scheme === "oauth" ? "oauth2" : "x-access-token") : undefined;
  const value = source && values.token(node, scheme, source, user);
  return value === undefined
    ? NO_AUTH
    : { headers: [["Authorization", [user ? "Basic " : "Bearer ", value]]], query: [] };
}

/** Any `auth`. After an error it gives no credential. */
export function readAuth(node: Node, values: Values, place?: AuthPlace): Auth {
  const scheme = node.choice(["bearer", "basic", "header-token", "query-param", "oauth", "github-app", "none"]);
  if (scheme === "oauth" || scheme === "github-app") return readToken(node, scheme, values, place);
  if (scheme === undefined) node.markRead();
  if (scheme === undefined || scheme === "none") return NO_AUTH;
  if (scheme === "basic") return readBasic(node, values);
  if (scheme === "query-param") {
    if (!node.has("param"))
      node.error("node.missing", "auth query-param has no param", 'add: param "key" { value env "NAME" }');
    return { headers: [], query: readParams(node, values) };
  }
  const header = scheme === "bearer" ? "Authorization" : node.need("header", 'header "X-Api-Key"')?.text();
  const prefix = scheme === "bearer" ? "Bearer " : (node.child("prefix")?.texts(1, 1, true)?.[0] ?? "");
  const [value, query] = [values.of(node, true), readParams(node, values)];
  if (header === undefined || value === undefined || !checkHeaderName(node, header)) return NO_AUTH;
  return { headers: [[header, [prefix, value]]], query };
}
