import { denied, failed, type Refusal } from "../../base/failure.ts";
import {
  isEmpty,
  isList,
  isObject,
  type Json,
  type JsonObject,
  own,
  parseJson,
  stringifyJson,
} from "../../base/json.ts";
import { scalarText, valuesAt } from "../../base/schema/schema.ts";
import { quoted } from "../../base/text.ts";
import { checkInputRule } from "../../decide/rules.ts";
import { isListMethod, LISTS, META } from "../../kinds/mcp/protocol.ts";
import type { McpEffect } from "../../kinds/mcp/types.ts";
import type { Result } from "../../model/outcome.ts";
import type { Tool, ToolOf } from "../../model/tool.ts";
import type { AllowedCall, Context } from "../context.ts";
import { covers, isUpstreamTool, offering } from "../offers.ts";
import { checkFailWhen, emptyResult, shape } from "./shape.ts";
import { truncateMcp } from "./truncate-mcp.ts";

/** Where a result holds base64. */
const BINARY = [
  "content.data",
  "content.resource.blob",
  "contents.blob",
  "messages.content.data",
  "messages.content.resource.blob",
];

/** Less what belongs to the exchange between remit and the upstream. */
function bare({ resultType: _type, ttlMs: _ttl, cacheScope: _scope, _meta, ...result }: JsonObject): JsonObject {
  if (!isObject(_meta)) return result;
  const { [META.serverInfo]: _server, ...meta } = _meta;
  return Object.keys(meta).length === 0 ? result : { ...result, _meta: meta };
}

function onlyGranted(
  { guard }: Context,
  { effect }: ToolOf<McpEffect>,
  method: keyof typeof LISTS,
  value: JsonObject,
): JsonObject {
  const { key, field, grant, input } = LISTS[method];
  const reader = offering(guard, grant).find((tool) => tool.effect.upstream === effect.upstream);
  const granted = (entry: Json): boolean =>
    reader !== undefined && covers(guard, reader, { [input]: own(entry, field) });
  return { [key]: valuesAt(value, [key]).filter(granted) };
}

const textsOf = (result: JsonObject): string[] =>
  valuesAt(result, ["content", "text"]).filter((text) => typeof text === "string");

/** What a tool's result says, as data: its structured content, or else its text, parsed where that is JSON. */
function dataOf(result: JsonObject): Json {
  const text = textsOf(result).join("\n");
  return result.structuredContent ?? parseJson(text) ?? text;
}

// The field is looked for in every reading of the result, as the agent can read them all.
function checkPostCall({ shaping }: Tool, result: JsonObject): Refusal | undefined {
  if (shaping.postCall === undefined) return undefined;
  const blocks = [...valuesAt(result, ["content"]), ...valuesAt(result, ["content", "resource"])];
  const parsed = blocks.map((block) => parseJson(scalarText(own(block, "text")) ?? "") ?? null);
  const readings = [result, result.structuredContent ?? null, ...blocks, ...parsed];
  for (const { field, patterns, at } of shaping.postCall) {
    const input = ["readings", ...field.split(".")];
    if (checkInputRule({ kind: "pattern", mode: "deny", input, patterns, at }, { readings }) === undefined) continue;
    const message = `the call was made, and its result is withheld: ${quoted(field)} matches what the guardfile denies`;
    return { ...denied("result.denied", message, "ask for something else", { field }), rule: at };
  }
  return undefined;
}

function shapeResult(
  { tool, args }: AllowedCall,
  result: JsonObject,
): { readonly ok: true; readonly value: JsonObject } | Refusal {
  const { failWhen, select, rejectEmpty } = tool.shaping;
  if (result.isError === true || (failWhen ?? select ?? rejectEmpty) === undefined) return { ok: true, value: result };
  const data = dataOf(result);
  const shaped = checkFailWhen(tool, args, data) ?? shape(tool.shaping, data);
  if (!shaped.ok) return shaped;
  const onlyText = select !== undefined || valuesAt(result, ["content", "type"]).every((type) => type === "text");
  if (rejectEmpty && onlyText && isEmpty(shaped.value)) return emptyResult();
  if (select === undefined) return { ok: true, value: result };
  const content = [{ type: "text", text: stringifyJson(shaped.value) }];
  return { ok: true, value: { content, structuredContent: isObject(shaped.value) ? shaped.value : undefined } };
}

/** Cleans an upstream MCP server's result, and leaves it in its own shape. */
export function cleanRelayed(context: Context, passage: AllowedCall, value: JsonObject, said: JsonObject): Result {
  const { tool, permit } = passage;
  const { redactor } = context;
  if (!isUpstreamTool(tool)) throw new Error("bug: only an upstream gives an MCP result");
  const { method } = tool.effect;
  let given = isListMethod(method) ? onlyGranted(context, tool, method, value) : bare(value);
  if (method === "tools/call" && !isList(given.content)) given = { ...given, content: [] };
  const raw = stringifyJson(given);
  const redacted = redactor.json(given, raw);
  // Masking would corrupt base64, and pass it off as whole.
  if (
    redacted !== given &&
    BINARY.some((path) => valuesAt(given, path.split(".")).some((data) => redactor.finds(String(data))))
  )
    return failed(
      "result.holds-secret",
      "the result is binary and holds a secret, so it is withheld",
      "fetch something else",
    );
  const shaped = checkPostCall(tool, redacted) ?? shapeResult(passage, redacted);
  if (!shaped.ok) return shaped;

  const whole = shaped.value === given ? raw : stringifyJson(shaped.value);
  const limit = isListMethod(method) ? permit.limits.bodyBytes : permit.limits.resultBytes;
  const fitted = truncateMcp(shaped.value, whole, limit, said);
  if (!fitted.ok || fitted.result.isError !== true) return fitted;
  return failed(
    "upstream.tool-error",
    "the upstream's tool reported an error",
    "details holds its own result",
    fitted.result,
  );
}
