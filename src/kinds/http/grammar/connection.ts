import { parseBase } from "../../../base/url.ts";
import { readAuth, readHeader, readProxy, textOrValue } from "../../../compile/auth.ts";
import { isCredential } from "../../../compile/inherit.ts";
import type { Node } from "../../../compile/node.ts";
import type { Values } from "../../../compile/values.ts";
import type { Wrap } from "../../../compile/wrap.ts";
import { type Auth, NO_AUTH, type Template } from "../../../model/value.ts";
import type { Base, Connection, Endpoint } from "../types.ts";

function readBase(node: Node, values: Values): Base | undefined {
  const given = textOrValue(node, values);
  if (typeof given !== "string") return given && { value: given };
  const base = parseBase(given);
  return typeof base === "string"
    ? node.error("http.bad-base-url", `base-url ${base}`, 'write a host and an optional path: "api.example.com/v2"')
    : base;
}

/** A grant's own `base-url`, or else its wrap's. */
export function baseOfGrant({ node: wrap, values }: Wrap, grant: Node, { base }: Connection): Base | undefined {
  const node = grant.child("base-url");
  if (node === undefined) return base;
  const own = readBase(node, values);
  const inherited = wrap.nodes.find((one) => isCredential(one) && one.file.depth > node.file.depth);
  if (inherited && !(own && base && "origin" in own && "origin" in base && own.origin === base.origin)) {
    const message = "inherited credentials are sent to another host than their file names";
    node.warn("inherit.credential-moves", message, "give this grant a wrap of its own", inherited.at);
  }
  return own;
}

function readHeaders({ node: wrap, values }: Wrap): [string, Template][] {
  const firsts = new Map<string, Node>();
  return wrap.children("header").flatMap((node): [string, Template][] => {
    const [name, template] = readHeader(node, values) ?? [];
    if (name === undefined || template === undefined) return [];
    const first = firsts.get(name.toLowerCase());
    firsts.set(name.toLowerCase(), node);
    if (first !== undefined)
      node.error("node.repeated", `the header ${name} is given twice`, "keep one of them", first.at);
    else if (/^(authorization|content-type)$/i.test(name)) {
      const hint = "use `auth` for credentials, and a grant's `content-type` for its body";
      node.error("header.reserved", `remit sets the header ${name} itself`, hint);
    }
    return [[name, template]];
  });
}

/** `auth from-agent`: the agent's own login passes, and remit adds none. */
export function passesLogin({ node }: Wrap): boolean {
  return node.nodes.some(({ name, args }) => name === "auth" && args[0]?.text === "from-agent");
}

function readFromAgent(wrap: Node, auth: Node): Auth {
  auth.text();
  if (["can", "fetch", "spec", "git-remote"].some((name) => wrap.has(name)))
    auth.error("route.form", "auth from-agent serves routes only", "give the other grants a wrap of their own");
  return NO_AUTH;
}

const connections = new WeakMap<Node, Connection>();

/** What all of a wrap's grants and routes share. An untrusted wrap needs no `auth`: its credential is the profile's. */
export function readConnection(wrap: Wrap, needsAuth = true): Connection {
  const connection = connections.get(wrap.node) ?? readOnce(wrap, needsAuth);
  connections.set(wrap.node, connection);
  return connection;
}

/** The same, for what only the proxy serves: it must know the host before it reads any value. */
export function readEndpoint(wrap: Wrap, node: Node): Endpoint | undefined {
  const { base, headers, query, proxy } = readConnection(wrap);
  if (base !== undefined && "origin" in base) return { base, headers, query, proxy };
  const hint = 'write it out: base-url "api.example.com"';
  return node.reject("route.form", `${node.name} needs a base-url that the guardfile spells out`, hint);
}

function readOnce(wrap: Wrap, needsAuth: boolean): Connection {
  const { node, values } = wrap;
  const address = node.child("base-url");
  const hint = 'add: base-url "api.example.com"';
  if (address === undefined) node.warn("http.no-base-url", "this wrap has no base-url, so its calls are blocked", hint);
  const base = address && readBase(address, values);
  const given =
    needsAuth && node.file.trusted
      ? node.need("auth", 'auth bearer { value env "TOKEN" }, or: auth none')
      : node.child("auth");
  const proxy = readProxy(node, values);
  const url = base !== undefined && "origin" in base ? base.origin + base.path : undefined;
  const place = { wrap: node, url, proxy, restrictions: wrap.restrictions };
  const auth =
    given === undefined ? NO_AUTH : passesLogin(wrap) ? readFromAgent(node, given) : readAuth(given, values, place);
  const redirects = node.child("follow-redirects")?.choice(["same-origin"]) ?? "granted";
  // `header` is applied after `auth`, and so wins.
  const headers = [...auth.headers, ...readHeaders(wrap)];
  return { base, headers, query: auth.query, redirects, proxy };
}
