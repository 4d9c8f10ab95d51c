import type { Span } from "../../base/problem.ts";
import type { Addresses } from "../../model/reach.ts";

/** One `url-prefix`. */
export type UrlPrefix = {
  readonly scheme: "http" | "https";
  /** `host[:port]`, as `URL.host` writes it. Absent for `"https://"`, which admits every public host. */
  readonly host?: string;
  /** Encoded, and compared by whole segments. `/` admits every path. */
  readonly path: string;
};

/** Where the input `url` may point. */
export type WebScope = {
  readonly prefixes: readonly UrlPrefix[];
  /** Exact host names or addresses that may be private. Never loopback, link-local or metadata. */
  readonly privateHosts: readonly string[];
};

export type WebRule = WebScope & { readonly kind: "url"; readonly at: Span };
export type WebEffect = WebScope & { readonly kind: "web" };

export type WebRequest = {
  readonly kind: "web";
  readonly origin: string;
  /** Encoded. */
  readonly path: string;
  /** Encoded, with its `?`, or empty. */
  readonly search: string;
  readonly addresses: Addresses;
  /** The characters of the page's text to skip. */
  readonly offset: number;
};

/** `https://host/path`, with `*` for every public host. */
export const prefixText = ({ scheme, host = "*", path }: UrlPrefix): string => `${scheme}://${host}${path}`;
