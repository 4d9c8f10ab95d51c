import { classOfHost } from "../../../decide/addresses.ts";
import { kdlString } from "../../../review/kdl.ts";
import type { Project } from "./project.ts";

/** A server that the user's tools are set up with. `url` has no credential, no query and no last slash. */
export type Address = { readonly url: string; readonly hadCredential: boolean };

const SECRET_NAME = /token|key|secret|pass|auth|cred|pat\b/i;
/** Some registries take a token as a piece of the path. An id in the form of a UUID is none. */
const TOKEN_PIECE = /\/(?![\da-f]{8}(-[\da-f]{4}){3}-)(?=[^/]*\d)(?=[^/]*[a-z])(?=[^/]*[a-z\d]{16})[^/]+/i;

/** Nothing, if `text` is no web address, or cannot be written down without what may be a secret. */
export function addressOf(text: string, env: Project["env"]): Address | undefined {
  const filled = text.replace(/\$\{(\w+)\??\}/g, (whole, name) =>
    SECRET_NAME.test(name) ? whole : (env[name] ?? whole),
  );
  if (!/^https?:\/\//i.test(filled) || !URL.canParse(filled)) return undefined;
  const { origin, pathname, username, password, search } = new URL(filled);
  if (/\$(\{|%7B)/.test(origin + pathname) || TOKEN_PIECE.test(pathname)) return undefined;
  return { url: origin + pathname.replace(/\/+$/, ""), hadCredential: username + password + search !== "" };
}

function isExempt(host: string, env: Project["env"]): boolean {
  const names = (env.no_proxy ?? env.NO_PROXY ?? "").split(/[\s,]+/).map((name) => name.replace(/^\*?\./, ""));
  return classOfHost(host) === "loopback" || names.some((name) => name === "*" || `.${host}`.endsWith(`.${name}`));
}

/** remit uses a proxy only where the guardfile says so, and the user's own tools use the one in their variables. */
export function proxyLines(url: string, env: Project["env"]): string[] {
  const { protocol, hostname } = new URL(url);
  const lower = protocol === "https:" ? "https_proxy" : "http_proxy";
  const variable = [lower.toUpperCase(), lower].find((name) => env[name]);
  return variable === undefined || isExempt(hostname, env) ? [] : [`http-proxy { value env "${variable}" }`];
}

export const baseLines = (url: string, env: Project["env"]): string[] => [
  `base-url ${kdlString(url.replace(/^https:\/\//, ""))}`,
  ...proxyLines(url, env),
];
