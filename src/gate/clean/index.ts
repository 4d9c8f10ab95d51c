import { failed, type Refusal } from "../../base/failure.ts";
import { isEmpty, isObject, type Json, type JsonObject, own, stringifyJson } from "../../base/json.ts";
import { capped, DEFAULT_LIMITS, showSize } from "../../base/limits.ts";
import { cutText } from "../../base/text.ts";
import type { Reply, Result } from "../../model/outcome.ts";
import type { AllowedCall, Context } from "../context.ts";
import { coverageOf, cutCoverage } from "./coverage.ts";
import { cleanRelayed } from "./mcp.ts";
import { checkFailWhen, emptyResult, shape } from "./shape.ts";
import { sizeOf, truncate } from "./truncate.ts";

const IMAGES = ["image/png", "image/jpeg", "image/gif", "image/webp"];

/** Makes an outcome fit to show: redacted first, then shaped, then cut, so that no cut can split a secret. */
export async function clean(context: Context, passage: AllowedCall, outcome: Reply | Refusal): Promise<Result> {
  const { feedEntries } = passage.tool.shaping;
  const reply =
    outcome.ok && feedEntries !== undefined
      ? (await import("../../kinds/http/effect/feed.ts")).extractFeed(outcome, feedEntries)
      : outcome;
  const result = reply.ok ? cleanReply(context, passage, reply) : reply;
  return result.ok ? result : cleanRefusal(context, result, passage.permit.limits.resultBytes);
}

function cleanReply(context: Context, passage: AllowedCall, { body, coverage }: Reply): Result {
  const said = context.redactor.json(coverage);
  if (body.form === "mcp") return cleanRelayed(context, passage, body.value, said);
  if (body.form === "bytes") return cleanBytes(context, passage, body.mimeType, body.bytes, said);
  const { tool, args, permit, parent } = passage;
  const raw = stringifyJson(body.value);
  const redacted = context.redactor.json(body.value, raw);
  const shaped = body.empty ? { ok: true as const, value: redacted } : shape(tool.shaping, redacted);
  const refusal = checkFailWhen(tool, args, body.empty ? null : redacted);
  if (refusal !== undefined) return refusal;
  if (!shaped.ok) return shaped;
  if (tool.shaping.rejectEmpty && (body.empty || isEmpty(gistOf(passage, shaped.value)))) return emptyResult();

  const text = shaped.value === body.value ? raw : stringifyJson(shaped.value);
  const size = Buffer.byteLength(text);
  const whole = coverageOf(
    context.guard,
    shaped.value,
    size,
    shaped.value === redacted ? said : { ...said, bytes: size },
  );
  // A step's result goes to its action, whose own result is the one that is shown.
  const limit = permit.limits.resultBytes;
  if (size <= limit || parent !== undefined)
    return { ok: true, form: "json", coverage: whole, result: shaped.value, text };
  const result = truncate(shaped.value, limit, size);
  return {
    ok: true,
    form: "json",
    coverage: { ...whole, ...cutCoverage(sizeOf(result), limit) },
    result,
    text: stringifyJson(result),
  };
}

/** A command's result always has its three members: what it printed is what can be empty, unless a terminal took that. */
function gistOf({ tool, caller }: AllowedCall, value: Json): Json {
  const printed = tool.effect.kind === "command" && tool.shaping.select === undefined && !caller.terminal;
  return printed ? (own(value, "stdout") ?? value) : value;
}

function cleanBytes(
  { guard, redactor }: Context,
  { permit, tool }: AllowedCall,
  type: string,
  bytes: Uint8Array,
  said: JsonObject,
): Result {
  const { failWhen, returns, select } = tool.shaping;
  const mimeType = redactor.text(cutText(type, 100));
  const details = { mimeType, bytes: bytes.length };
  if (failWhen ?? returns ?? select) {
    return failed(
      "result.not-json",
      "the reply is binary, so the grant's fail-when, returns or select cannot be applied",
      "remove them, or ask for JSON",
      details,
    );
  }
  const limit = permit.limits.resultBytes;
  if (Math.ceil(bytes.length / 3) * 4 > limit) {
    const message = `the result is ${bytes.length} bytes of ${mimeType}, which cannot be cut to ${showSize(limit)}`;
    return failed("result.too-large", message, "raise result-bytes in `limits`; base64 adds a third", details);
  }
  const buffer = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  if (redactor.finds(buffer.toString()) || redactor.finds(buffer.toString("latin1").replaceAll("\0", ""))) {
    return failed(
      "result.holds-secret",
      "the result is binary and holds a secret, so it is withheld",
      "fetch something else",
      details,
    );
  }
  const result: Json = {
    type: IMAGES.includes(mimeType) ? "image" : "blob",
    mimeType,
    data: buffer.toString("base64"),
  };
  return {
    ok: true,
    form: "media",
    coverage: coverageOf(guard, null, bytes.length, said),
    result,
    text: stringifyJson(result),
  };
}

export function cleanRefusal(
  { redactor, profile }: Context,
  refusal: Refusal,
  limit = capped(DEFAULT_LIMITS, profile.limits).resultBytes,
): Refusal {
  const error = redactor.json(refusal.error);
  const size = sizeOf(error.details);
  const cut = size > limit ? truncate(error.details, limit - 32, size) : undefined;
  const details = cut === undefined ? error.details : { truncated: true, ...(isObject(cut) && cut) };
  return { ...refusal, error: { ...error, class: refusal.error.class, code: refusal.error.code, details } };
}
