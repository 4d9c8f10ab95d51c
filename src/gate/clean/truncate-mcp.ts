import { failed, type Refusal } from "../../base/failure.ts";
import { isList, isObject, type Json, type JsonObject, own, stringifyJson } from "../../base/json.ts";
import { showSize } from "../../base/limits.ts";
import type { Success } from "../../model/outcome.ts";
import { cutCoverage } from "./coverage.ts";
import { sizeOf, truncate } from "./truncate.ts";

/** Room for saying that a result was cut, once for the agent and once in `_meta`. */
const NOTE_BYTES = 900;

/** Cuts the text of a content block, a resource or a prompt's message. Anything else is whole or absent. */
function truncateBlock(block: Json, bytes: number): Json | undefined {
  const size = sizeOf(block);
  if (size <= bytes) return block;
  const key = ["text", "resource", "content"].find((name) => own(block, name) !== undefined) ?? "";
  const inner = own(block, key);
  const room = inner === undefined ? 0 : bytes - (size - sizeOf(inner));
  if (!isObject(block) || inner === undefined || room <= 2) return undefined;
  const cut = typeof inner === "string" ? truncate(inner, room) : truncateBlock(inner, room);
  return cut === undefined ? undefined : { ...block, [key]: cut };
}

function truncateBlocks(blocks: readonly Json[], bytes: number): Json[] {
  const kept: Json[] = [];
  let left = bytes;
  for (const block of blocks) {
    const cut = truncateBlock(block, left - 1);
    if (cut === undefined) continue;
    kept.push(cut);
    left -= sizeOf(cut) + 1;
  }
  return kept;
}

function withCoverage(result: JsonObject, coverage: JsonObject): JsonObject {
  return { ...result, _meta: { ...Object(result._meta), "remit/coverage": coverage } };
}

/** Bounds an upstream's result, whose JSON is `text`, and keeps it a valid one of its kind. */
export function truncateMcp(
  value: JsonObject,
  text: string,
  limit: number,
  said: JsonObject,
): (Success & { readonly result: JsonObject }) | Refusal {
  const bytes = Buffer.byteLength(text);
  const coverage = { truncated: false, bytes, ...said };
  if (bytes <= limit) {
    const result = Object.keys(said).length === 0 ? value : withCoverage(value, coverage);
    return { ok: true, form: "mcp", coverage, result, text: result === value ? text : stringifyJson(result) };
  }
  const key = ["content", "contents", "messages"].find((name) => isList(value[name])) ?? "";
  const blocks = isList(value[key]) ? value[key] : [];
  const room = Math.max(limit - NOTE_BYTES, limit / 4);
  const structuredContent = value.structuredContent && truncate(value.structuredContent, Math.floor(room / 2));
  const kept = truncateBlocks(blocks, Math.floor(room - sizeOf(structuredContent ?? "")));
  if (kept.length === 0 && !structuredContent) {
    const message = `the result is ${bytes} bytes, and cannot be cut to ${showSize(limit)}`;
    return failed("result.too-large", message, "raise result-bytes in `limits`; base64 adds a third", { bytes });
  }
  const shown = { [key]: kept, structuredContent, isError: value.isError === true || undefined };
  const cut = {
    ...coverage,
    ...cutCoverage(sizeOf(shown), limit),
    blocks_left_out: blocks.length - kept.length || undefined,
  };
  // A client shows an agent the content, and seldom `_meta`.
  const note = { type: "text", text: stringifyJson({ coverage: cut }) };
  const notes = {
    content: note,
    contents: { uri: "remit:coverage", text: note.text },
    messages: { role: "user", content: note },
  };
  const result = withCoverage({ ...shown, [key]: [...kept, own(notes, key) ?? note] }, cut);
  return { ok: true, form: "mcp", coverage: cut, result, text: stringifyJson(result) };
}
