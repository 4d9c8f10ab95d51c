import { failed, type Refusal } from "../../base/failure.ts";
import { isEmpty, isObject, type Json, type JsonObject, own, stringifyJson } from "../../base/json.ts";
import { lazy } from "../../base/lazy.ts";
import { capped, DEFAULT_LIMITS, showSize } from "../../base/limits.ts";
import { cutText } from "../../base/text.ts";
import type { Reply, Result } from "../../model/outcome.ts";
import { andThen, type Eventually } from "../../system/eventually.ts";
import type { AllowedCall, IncomingCall } from "../call.ts";
import { coverageOf, cutCoverage } from "./coverage.ts";
import { cleanMcp } from "./mcp.ts";
import { nextPageCoverage } from "./next-page.ts";
import { binarySecret, checkFailWhen, emptyResult, notParsed, shape } from "./shape.ts";
import { sizeOf, truncate } from "./truncate.ts";
import { fencedResult, withoutContent } from "./web-content.ts";

const UNFILTERED =
  "`returns` filters an object, and this reply is not one, so all of it passed; `select` filters a list";
const IMAGES = ["image/png", "image/jpeg", "image/gif", "image/webp"];
const rawReplies = lazy(() => import("./raw.ts"));

/** Makes an outcome fit to show: redacted first, then shaped, then cut, so that no cut can split a secret. */
export function clean(call: AllowedCall, outcome: Reply | Refusal): Eventually<Result> {
  const { raw } = outcome;
  return andThen(extracted(call, outcome), (reply) => {
    const cleaned = cleanOutcome(call, reply);
    // A reply that the grant turns into a failure, as `fail-when` does, is not passed on.
    if (raw === undefined || outcome.ok !== cleaned.ok) return cleaned;
    return rawReplies().then(({ withRawReply }) => withRawReply(call, cleaned, raw));
  });
}

function extracted({ tool, permit }: AllowedCall, outcome: Reply | Refusal): Eventually<Reply | Refusal> {
  const { feedEntries } = tool.shaping;
  if (!outcome.ok || feedEntries === undefined) return outcome;
  return import("./feed.ts").then(({ extractFeed }) => extractFeed(outcome, feedEntries, permit.limits.timeoutMs));
}

function cleanOutcome(call: AllowedCall, reply: Reply | Refusal): Result {
  const plain = reply.ok ? cleanReply(call, reply) : reply;
  if (plain.ok) return plain;
  const refusal = call.tool.shaping.webContent ? withoutContent(plain) : plain;
  // An upstream's own error result has been bounded already, with its images.
  const isBounded = reply.ok && refusal.error.code === "upstream.tool-error";
  return cleanRefusal(call, refusal, isBounded ? Number.POSITIVE_INFINITY : resultLimit(call));
}

/** At the proxy a program reads the reply, and would take a cut one for the whole. */
function resultLimit({ caller, permit }: AllowedCall): number {
  return caller.exchange === undefined ? permit.limits.resultBytes : Number.POSITIVE_INFINITY;
}

function cleanReply(call: AllowedCall, { body, coverage, nextPage }: Reply): Result {
  const { guard, tool, args, runtime } = call;
  const { redactor } = runtime.services;
  const said = redactor.json(nextPage ? { ...coverage, ...nextPageCoverage(call, nextPage) } : coverage);
  if (body.form === "mcp") return cleanMcp(call, body, said);
  if (body.form === "bytes") return cleanBytes(call, body.mimeType, body.bytes, said);
  const { failWhen, rejectEmpty, select, returns } = tool.shaping;
  // As text, it would pass the grant's filters whole.
  if (said.unparsed !== undefined && (failWhen ?? select ?? returns ?? call.call.via) !== undefined) return notParsed();
  const raw = stringifyJson(body.value);
  const redacted = redactor.json(body.value, raw);
  const shaped = body.empty ? { ok: true as const, value: redacted } : shape(tool.shaping, redacted);
  const refusal = checkFailWhen(tool, args, body.empty ? null : redacted);
  if (refusal !== undefined) return refusal;
  if (!shaped.ok) return shaped;
  const primary = body.primary === undefined || select !== undefined ? undefined : own(shaped.value, body.primary);
  if (rejectEmpty && (body.empty || isEmpty(primary ?? shaped.value))) return emptyResult();
  if (tool.shaping.webContent) return fencedResult(call, shaped.value);
  const text = shaped.value === body.value ? raw : stringifyJson(shaped.value);
  const size = Buffer.byteLength(text);
  const unfiltered = returns !== undefined && !body.empty && !isObject(redacted) && { returns_not_applied: UNFILTERED };
  const more =
    unfiltered || shaped.value !== redacted
      ? { ...unfiltered, ...(shaped.value !== redacted && { bytes: size }) }
      : undefined;
  const whole = coverageOf(guard, shaped.value, size, more === undefined ? said : { ...said, ...more });
  // The result of a step or a discovery goes to remit itself, and is not what the agent is shown.
  const limit = resultLimit(call);
  if (size <= limit || call.call.via !== undefined)
    return { ok: true, form: "json", coverage: whole, result: shaped.value, text };
  const result = truncate(shaped.value, limit);
  const cut = cutCoverage(sizeOf(result), limit);
  return { ok: true, form: "json", coverage: { ...whole, ...cut }, result, text: stringifyJson(result) };
}

function cleanBytes(call: AllowedCall, type: string, bytes: Uint8Array, said: JsonObject): Result {
  const { guard, runtime, tool } = call;
  const { redactor } = runtime.services;
  const { failWhen, returns, select } = tool.shaping;
  const mimeType = redactor.text(cutText(type, 100));
  const details = { mimeType, bytes: bytes.length };
  if (failWhen ?? returns ?? select) {
    const message = "the reply is binary, so the grant's fail-when, returns or select cannot be applied";
    return failed("result.not-json", message, "remove them, or ask for JSON", details);
  }
  const isImage = IMAGES.includes(mimeType);
  const limit = isImage && call.caller.exchange === undefined ? call.permit.limits.imageBytes : resultLimit(call);
  if ((isImage ? bytes.length : Math.ceil(bytes.length / 3) * 4) > limit) {
    const message = `the result is ${bytes.length} bytes of ${mimeType}, which cannot be cut to ${showSize(limit)}`;
    const hint = isImage ? "raise image-bytes in `limits`" : "raise result-bytes in `limits`; base64 adds a third";
    return failed("result.too-large", message, hint, details);
  }
  const buffer = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  if (redactor.findsInBytes(buffer)) return binarySecret(details);
  const data = buffer.toString("base64");
  const result: Json = { type: isImage ? "image" : "blob", mimeType, data };
  const coverage = coverageOf(guard, null, bytes.length, said);
  return { ok: true, form: "media", coverage, result, text: stringifyJson(result) };
}

export function cleanRefusal(
  { runtime, guard }: IncomingCall,
  refusal: Refusal,
  limit = capped(DEFAULT_LIMITS, guard.profile.limits).resultBytes,
): Refusal {
  const error = runtime.services.redactor.json(refusal.error);
  const size = sizeOf(error.details);
  const cut = size > limit ? truncate(error.details, limit - 32) : undefined;
  const details = cut === undefined ? error.details : { truncated: true, ...(isObject(cut) && cut) };
  return { ...refusal, error: { ...error, class: refusal.error.class, code: refusal.error.code, details } };
}
