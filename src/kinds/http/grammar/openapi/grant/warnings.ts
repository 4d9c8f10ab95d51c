import { counted, listedUpTo, quoted } from "../../../../../base/text.ts";
import { parseBase } from "../../../../../base/url.ts";
import type { HttpEffect } from "../../../types.ts";
import type { Operation } from "../document/operation.ts";
import { routeText } from "../document/outline.ts";
import { withoutSlash } from "../document/servers.ts";
import type { Granted } from "./select.ts";

// Where a tool falls short of its operation, its author is told.

export const operationWords = ({ operation }: Granted): string => quoted(operation.id ?? routeText(operation));

/** `reasons` say, for each input, what is left to the API. */
export function warnIfUnchecked(granted: Granted, reasons: readonly string[]): void {
  const [first, ...more] = reasons;
  if (first === undefined) return;
  const others = more.length === 0 ? "" : `; and so in ${counted(more.length, "other input")}`;
  const message = `remit does not check all of the schema of ${operationWords(granted)}: ${first}${others}`;
  granted.node.warn("operation.unchecked", message, "that is left to the API; the guardfile's own rules still hold");
}

/** The client writes these itself, or a request needs none of them. */
const HARMLESS = /^(accept|content-(type|length)|accept-encoding|host|connection|transfer-encoding)$/i;

export function warnIfDropped(granted: Granted, operation: Operation, effect: HttpEffect): void {
  const sent = [
    ...effect.headers.map(([name]) => name),
    ...[...effect.parameters, ...(effect.credentials ?? [])].map(({ name }) => name),
  ];
  const headers = (operation.parameters ?? [])
    .filter(({ in: place, name, required }) => place === "header" && required && !HARMLESS.test(name))
    .filter(({ name }) => !sent.some((one) => one.toLowerCase() === name.toLowerCase()));
  const dropped = [
    ...(operation["x-remit-dropped"] ?? []),
    ...headers.map(({ name }) => `the required header ${quoted(name)}`),
  ];
  if (dropped.length === 0) return;
  const message = `${operationWords(granted)} is served without ${listedUpTo(5, dropped, "and", String)}`;
  const hint = headers.length > 0 ? "send it with `auth` or `header`" : "mend the document, if the API needs it";
  granted.node.warn("operation.dropped", message, hint);
}

/** A document never says where a credential goes, so an operation's own server is only pointed out. */
export function warnIfOtherServer(granted: Granted, { servers = [] }: Operation, { base }: HttpEffect): void {
  const [first] = servers;
  if (first === undefined || granted.node.has("base-url")) return;
  const isBase = ({ url }: { url: string }): boolean => {
    if (base === undefined || !("origin" in base)) return false;
    const parsed = url.startsWith("/") ? { origin: base.origin, path: withoutSlash(url) } : parseBase(url);
    return typeof parsed !== "string" && parsed.origin === base.origin && parsed.path === base.path;
  };
  if (servers.some(isBase)) return;
  const message = `the document has ${operationWords(granted)} at ${quoted(first.url)}, and it is sent to base-url`;
  const hint = "to send it there, with the wrap's credential, give its grant a `base-url`";
  granted.node.warn("operation.other-server", message, hint);
}
