import { listed } from "../base/text.ts";
import type { Bound } from "../decide/bound.ts";
import type { Hidden } from "../model/guard.ts";

/** `owner="acme" labels=["bug"]` */
export function boundWords(bound: Bound): string {
  return Object.entries(bound)
    .map(([name, value]) => `${name}=${JSON.stringify(value)}`)
    .join(" ");
}

/** `*.pem`, or `*.pem (except a.pem and b.pem)` */
export function hiddenWords({ glob, except = [] }: Hidden): string {
  const texts = except.map(({ text }) => text);
  return texts.length === 0 ? glob.text : `${glob.text} (except ${listed(texts, "and")})`;
}
