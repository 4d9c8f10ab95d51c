import { denied, failed, type Refusal } from "../../base/failure.ts";
import { isEmpty, isObject, type Json, type JsonObject, own, parseJson, stringifyJson } from "../../base/json.ts";
import { scalarText, valuesAt } from "../../base/schema/schema.ts";
import { quoted } from "../../base/text.ts";
import { checkInputRule } from "../../decide/input-rules.ts";
import { policyOf } from "../../kinds/policies.ts";
import { flowOf } from "../../model/flow.ts";
import type { Body, Result } from "../../model/outcome.ts";
import { textsOf } from "../../model/outcome.ts";
import type { Tool } from "../../model/tool.ts";
import { isTooHeavy } from "../../system/json-weight.ts";
import type { AllowedCall } from "../call.ts";
import { truncateMcp } from "./mcp-truncate.ts";
import { binarySecret, checkFailWhen, emptyResult, notParsed, shape } from "./shape.ts";

/** Where a result holds base64. */
const BINARY = [
  "content.data",
  "content.resource.blob",
  "contents.blob",
  "messages.content.data",
  "messages.content.resource.blob",
];

/** What a grant's own expressions see. Unlike in `dataOf`, several texts are one, so that `contains` searches them all. */
function joinedDataOf(result: JsonObject): Json {
  const text = textsOf(result).join("\n");
  return result.structuredContent ?? parseJson(text) ?? text;
}

/** The grant's checks read texts as JSON, which costs as much as a reply of that JSON would. */
function checkWeight({ guard, tool, permit }: AllowedCall, result: JsonObject): Refusal | undefined {
  const { postCall, failWhen, select, rejectEmpty } = tool.shaping;
  if ((postCall ?? failWhen ?? select ?? rejectEmpty ?? flowOf(guard, tool).remembers[0]) === undefined)
    return undefined;
  const texts = [...textsOf(result), ...valuesAt(result, ["content", "resource", "text"])];
  const parsed = texts.filter((text) => typeof text === "string" && /^\s*[[{]/.test(text));
  return isTooHeavy(parsed.join(""), permit.limits.bodyBytes) ? notParsed() : undefined;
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
  const data = joinedDataOf(result);
  const shaped = checkFailWhen(tool, args, data) ?? shape(tool.shaping, data);
  if (!shaped.ok) return shaped;
  const onlyText = select !== undefined || valuesAt(result, ["content", "type"]).every((type) => type === "text");
  if (rejectEmpty && onlyText && isEmpty(shaped.value)) return emptyResult();
  if (select === undefined) return { ok: true, value: result };
  const content = [{ type: "text", text: stringifyJson(shaped.value) }];
  return { ok: true, value: { content, structuredContent: isObject(shaped.value) ? shaped.value : undefined } };
}

/** Cleans an upstream MCP server's result, and leaves it in its own shape. */
export function cleanMcp(call: AllowedCall, { value, list }: Body & { form: "mcp" }, said: JsonObject): Result {
  const { tool, permit, runtime } = call;
  const { redactor } = runtime.services;
  const raw = stringifyJson(value);
  const redacted = redactor.json(value, raw);
  // Masking would corrupt base64, and pass it off as whole.
  const holdsSecret = (path: string): boolean =>
    valuesAt(value, path.split(".")).some((data) => redactor.finds(String(data)));
  if (redacted !== value && BINARY.some(holdsSecret)) return binarySecret();
  const shaped = checkWeight(call, redacted) ?? checkPostCall(tool, redacted) ?? shapeResult(call, redacted);
  if (!shaped.ok) return shaped;
  const whole = shaped.value === value ? raw : stringifyJson(shaped.value);
  const { bodyBytes, resultBytes, imageBytes } = permit.limits;
  const { outputSchema } = policyOf(tool).listed(tool);
  const fitted = truncateMcp(
    shaped.value,
    whole,
    { resultBytes: list || call.call.via === "step" ? bodyBytes : resultBytes, imageBytes, outputSchema },
    said,
  );
  if (!fitted.ok || fitted.result.isError !== true) return fitted;
  const hint = "details holds its own result";
  return failed("upstream.tool-error", "the upstream's tool reported an error", hint, fitted.result);
}
