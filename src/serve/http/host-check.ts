import { denied, type Refusal } from "../../base/failure.ts";
import { quoted } from "../../base/text.ts";
import type { Incoming } from "../../system/listener.ts";

const AUTHORITY = /^([a-z0-9._-]+|\[[0-9a-f:.]+\])(?::(\d{1,5}))?$/;
const LOOPBACK = /^(?:localhost|\[::1\]|::1|(?:::ffff:)?127(?:\.\d{1,3}){3})$/;
const RELAYED = ["forwarded", "x-forwarded-for", "x-forwarded-host", "x-real-ip", "via"];

/** Whether a name or an address means this machine and no other. */
export const isLoopback = (host: string): boolean => LOOPBACK.test(host);

/** Splits `name[:port]`, in lower case. */
export function splitAuthority(text: string): { readonly name: string; readonly port?: string } | undefined {
  const [, name, port] = AUTHORITY.exec(text.toLowerCase()) ?? [];
  return name === undefined ? undefined : { name, port };
}

/** An address as a URL spells it. */
export function hostInUrl(address: string): string {
  const plain = address.replace(/^::ffff:(?=\d+\.)/, "");
  return plain.includes(":") ? `[${plain}]` : plain;
}

/**
 * Keeps web pages out. One whose own name was pointed at this address shows in Host, and one that simply calls across
 * shows in Origin. The address that the connection arrived at is no name, so it needs no listing.
 */
export function checkHostAndOrigin({ headers, socket }: Incoming, names: ReadonlySet<string>): Refusal | undefined {
  const { host = "", origin } = headers;
  const to = splitAuthority(host);
  const known = (name: string): boolean =>
    isLoopback(name) || names.has(name) || name === hostInUrl(socket.localAddress ?? "");
  if (to === undefined || !known(to.name)) {
    const hint = "start remit with --allow-host NAME if this name is its own";
    return denied("request.foreign-host", `this server does not answer to the host ${quoted(host)}`, hint);
  }
  if (origin === undefined) return undefined;
  const from = splitAuthority(/^https?:\/\/(.*)$/.exec(origin)?.[1] ?? "");
  if (from && from.port === to.port && (from.name === to.name || (isLoopback(from.name) && isLoopback(to.name))))
    return undefined;
  const hint = "call it from a program, not from another site's page";
  return denied("request.foreign-origin", `this server does not answer the origin ${quoted(origin)}`, hint);
}

/** A proxy on this machine connects from loopback too, so a request that shows signs of one does not count. */
export function checkLoopback({ headers, socket }: Incoming): Refusal | undefined {
  const direct = !RELAYED.some((name) => name in headers);
  if (direct && isLoopback(socket.remoteAddress ?? "") && isLoopback(splitAuthority(headers.host ?? "")?.name ?? ""))
    return undefined;
  const hint = "ask on the machine itself, or through an SSH tunnel";
  return denied("operator.not-loopback", "the operator's routes answer on loopback only", hint);
}
