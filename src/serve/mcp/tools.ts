import type { Refusal } from "../../base/failure.ts";
import { isObject, type JsonObject, stringifyJson } from "../../base/json.ts";
import { RECORD_KEY, RPC } from "../../kinds/mcp/protocol.ts";
import { envelope } from "../../model/outcome.ts";
import { complete, type Exchange, type MethodResult, type RpcError, rpcError } from "./exchange.ts";
import { mediaBlock } from "./fit/text.ts";
import type { Judged } from "./fit/untrusted.ts";
import { callWithQuestions } from "./questions.ts";

/** The failures that a client must meet as JSON-RPC errors, because the protocol has it act on them. */
export function protocolFault({ params }: Exchange, refusal: Refusal): RpcError | undefined {
  const {
    error: { code, message, details },
  } = refusal;
  if (code === "mcp.bad-round") return rpcError(RPC.params, message);
  if (code !== "upstream.error") return undefined;
  const said = typeof details.message === "string" ? details.message : message;
  if (details.code === RPC.capability) return rpcError(RPC.capability, said, 400, details.data);
  const ofRound = details.code === RPC.params && (params.requestState ?? params.inputResponses) !== undefined;
  return ofRound || details.code === RPC.urlElicitation
    ? rpcError(Number(details.code), said, 200, details.data)
    : undefined;
}

const textBlock = (text: string): string => `{"type":"text","text":${JSON.stringify(text)}}`;

function relayed(exchange: Exchange, result: JsonObject, text: string, record: number | undefined): string {
  const { structuredContent = {}, _meta } = result;
  // Before 2026 only an object could be structured content; the text block says the same.
  const fits = exchange.modern || isObject(structuredContent);
  const meta = _meta === undefined || record === undefined ? _meta : { ...Object(_meta), [RECORD_KEY]: record };
  const changed = { ...result, _meta: meta, ...(!fits && { structuredContent: undefined }) };
  return complete(exchange, fits && meta === _meta ? text : stringifyJson(changed), _meta !== undefined, record);
}

function render(exchange: Exchange, result: Judged): MethodResult {
  const { fit } = exchange.server;
  const { record } = result;
  const reply = (text: string): string => complete(exchange, text, false, record);
  if (!result.ok && result.pending !== undefined) return stringifyJson(result.pending);
  const fault = result.ok ? undefined : protocolFault(exchange, result);
  if (fault !== undefined) return fault;
  if (fit !== undefined) return reply(stringifyJson(fit.show(exchange, result)));
  if (!result.ok) {
    const { code, details } = result.error;
    if (code === "upstream.tool-error") return relayed(exchange, details, stringifyJson(details), record);
    return reply(`{"content":[${textBlock(envelope(result))}],"isError":true}`);
  }
  if (result.form === "mcp" && isObject(result.result)) return relayed(exchange, result.result, result.text, record);
  if (result.form === "media") {
    const coverage = textBlock(stringifyJson({ coverage: result.coverage }));
    return reply(`{"content":[${stringifyJson(mediaBlock(result.result))},${coverage}]}`);
  }
  const whole = envelope(result);
  return reply(`{"content":[${textBlock(whole)}],"structuredContent":${whole}}`);
}

export async function callTool(exchange: Exchange): Promise<MethodResult> {
  const { name, arguments: args } = exchange.params;
  if (typeof name !== "string") return rpcError(RPC.params, "params.name must be the name of a tool");
  const page = exchange.server.fit?.laterPage(exchange);
  if (page !== undefined) return complete(exchange, stringifyJson(await page));
  return render(exchange, await callWithQuestions(exchange, { tool: name, args: args ?? {} }));
}
