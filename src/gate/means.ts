import { fill } from "../secrets/sources.ts";
import type { Means } from "./capability/index.ts";
import { confinementFor } from "./confinement.ts";
import type { Context } from "./context.ts";

type OfCall = Partial<Pick<Means, "signal" | "terminal" | "relay" | "progress" | "note" | "confinement">>;

/** Without `call`, the means that belong to no one call. */
export function meansOf(context: Context, call: OfCall = {}): Means {
  const { guard, client, redactor, log, keep } = context;
  const { signal, terminal, relay, progress } = call;
  return {
    guard,
    client,
    redactor,
    log,
    keep,
    signal,
    terminal,
    relay,
    progress,
    fill: (template) => fill(context, template),
    note: call.note ?? ((text) => log("info", text)),
    confinement: call.confinement ?? (() => confinementFor(context)),
  };
}
