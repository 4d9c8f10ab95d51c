export const PLACEHOLDER = /\{(\+?)([^{}]*)\}/g;

/** Percent-encodes everything outside `A-Za-z0-9-_.~`. */
export function encode(text: string): string {
  return encodeURIComponent(text).replace(/[!'()*]/g, (found) => `%${found.charCodeAt(0).toString(16).toUpperCase()}`);
}

/** The same, with a space as `+`. */
export const encodeFormValue = (text: string): string => encode(text).replaceAll("%20", "+");

/** Undoes percent-encoding; `undefined` if it is malformed. */
export function decode(text: string): string | undefined {
  try {
    return decodeURIComponent(text);
  } catch {
    return undefined;
  }
}

/** The same, but malformed text stays as it is. */
export const decoded = (text: string): string => decode(text) ?? text;

export function encodeQuery(pairs: readonly (readonly [string, string])[]): string {
  return pairs.map(([name, value]) => `${encodeFormValue(name)}=${encodeFormValue(value)}`).join("&");
}

/** A host as a socket takes it: an IPv6 address has no brackets there. */
export const withoutBrackets = (host: string): string => host.replace(/^\[|\]$/g, "");

/** Reads a `base-url`: `https://` is assumed, and trailing slashes go. Gives what is wrong with one that will not do. */
export function parseBase(text: string): { readonly origin: string; readonly path: string } | string {
  const spelt = text.includes("://") ? text : `https://${text}`;
  if (/[\s\\]/.test(spelt) || !URL.canParse(spelt)) return "is not a URL";
  const url = new URL(spelt);
  if (url.protocol !== "http:" && url.protocol !== "https:") return "must be http or https";
  if (url.username !== "" || url.password !== "") return "must not hold a user name or password";
  if (/[?#]/.test(spelt)) return "must not have a query or a fragment";
  return { origin: url.origin, path: url.pathname.replace(/\/+$/, "") };
}
