import { failed, type Refusal } from "../../../base/failure.ts";
import { entries, type Json, type JsonObject, own, stringifyJson } from "../../../base/json.ts";
import type { Capability } from "../../../gate/capability.ts";
import { missingCapability, RPC } from "../protocol.ts";
import type { Upstream } from "../types.ts";
import type { CallListener } from "./peer.ts";

// What passes between an upstream and the client while a call runs. All that goes to the client is redacted and bounded.

/** What this upstream may ask of this call's client: what the client can do, less what the guardfile keeps back. */
export function mayAsk({ relays }: Upstream, { relay }: Capability): JsonObject {
  const { elicitation, sampling, roots } = relay?.capabilities ?? {};
  return {
    elicitation,
    sampling: relays.includes("sampling") ? sampling : undefined,
    roots: relays.includes("roots") ? roots : undefined,
  };
}

/** Why these requests cannot be put to the client, if they cannot. */
export function cannotAsk(capabilities: JsonObject, requests: JsonObject, maxBytes: number): Refusal | undefined {
  const missing = entries(requests).flatMap(([, request]) => missingCapability(capabilities, request) ?? []);
  if (missing.length > 0) {
    const message = "the upstream needs an answer that this caller cannot or may not give";
    const hint = "use an MCP client that can, with an attended key; sampling and roots also need `relay` in the wrap";
    const data = { requiredCapabilities: Object.assign({}, ...missing) };
    return failed("upstream.error", message, hint, { code: RPC.capability, message, data });
  }
  if (Buffer.byteLength(stringifyJson(requests)) <= maxBytes) return undefined;
  return failed(
    "upstream.too-large",
    "the upstream's question is larger than a result may be",
    "raise result-bytes in `limits`",
  );
}

/** Keeps the answers that the client could have been asked for, as it may bring some that nobody asked for. */
export function allowedAnswers(capabilities: JsonObject, responses: JsonObject | undefined): JsonObject | undefined {
  const marks = { action: capabilities.elicitation, model: capabilities.sampling, roots: capabilities.roots };
  const allowed = (response: Json): boolean => {
    const kinds = Object.entries(marks).filter(([mark]) => own(response, mark) !== undefined);
    return kinds.length > 0 && kinds.every(([, capability]) => capability !== undefined);
  };
  return responses && Object.fromEntries(entries(responses).filter(([, response]) => allowed(response)));
}

export function listenerOf(capability: Capability, capabilities: JsonObject): CallListener {
  const { relay, progress, redactor } = capability;
  const maxBytes = capability.limits.resultBytes;
  const small = (params: JsonObject): boolean => Buffer.byteLength(stringifyJson(params)) <= maxBytes;
  const onProgress = (params: JsonObject): void => {
    const { progress: made, total, message } = params;
    if (typeof made !== "number") return;
    progress?.({
      progress: made,
      total: typeof total === "number" ? total : undefined,
      message: typeof message === "string" && small(params) ? redactor.text(message) : undefined,
    });
  };
  return {
    connection: relay?.connection ?? {},
    progress: progress && onProgress,
    log({ level, logger, data }) {
      const message = redactor.json({ level, logger, data });
      relay?.log(small(message) ? message : { level, data: "(a message larger than result-bytes)" });
    },
    async ask(request) {
      if (cannotAsk(capabilities, { request }, maxBytes) !== undefined) return undefined;
      const answers = allowedAnswers(capabilities, await relay?.ask(redactor.json({ request })));
      return (await capability.recheck()) === undefined ? answers?.request : undefined;
    },
  };
}
