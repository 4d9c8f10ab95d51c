import { createRequire } from "node:module";

// `decide` is synchronous, and most guards need none of these, so each is loaded at its first use.
const load = createRequire(import.meta.url);

function once<T>(make: () => T): () => T {
  let made: T | undefined;
  return () => (made ??= make());
}

export const ajv = once((): typeof import("ajv/dist/2020.js") => load("ajv/dist/2020.js"));
export const re2 = once((): typeof import("re2js") => load("re2js"));
export const jmespath = once((): typeof import("@jmespath-community/jmespath") => load("@jmespath-community/jmespath"));
export const ipaddr = once((): typeof import("ipaddr.js") => load("ipaddr.js"));
