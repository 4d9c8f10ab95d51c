import { isList, isObject, type Json, type JsonObject, own, stringifyJson } from "../../base/json.ts";
import { quoted } from "../../base/text.ts";
import type { Gate } from "../../gate/types.ts";
import { toolsForMethod } from "../../kinds/mcp/policy/index.ts";
import { LISTS, RPC } from "../../kinds/mcp/protocol.ts";
import type { McpMethod } from "../../kinds/mcp/types.ts";
import type { Principal } from "../../model/caller.ts";
import type { Prompt, Resource } from "../../model/guard.ts";
import type { Result } from "../../model/outcome.ts";
import type { Tool } from "../../model/tool.ts";
import { quietCallerOf } from "./caller.ts";
import { cacheable, complete, type Exchange, type MethodResult, type RpcError, rpcError } from "./exchange.ts";
import { fencedContents } from "./fit/untrusted.ts";
import { callWithQuestions } from "./questions.ts";
import { protocolFault } from "./tools.ts";

// Resources and prompts: the guardfile's own, and then those of upstreams, which pass the gate as inner tools.

async function list(exchange: Exchange, method: keyof typeof LISTS, local: readonly Json[]): Promise<MethodResult> {
  const { server, principal, controller } = exchange;
  const { key } = LISTS[method];
  const caller = { ...quietCallerOf(exchange), signal: controller.signal };
  const tools = toolsForMethod(server.gate.guard, method, principal);
  const results = await Promise.all(
    tools.map(({ name }) => server.gate.call(caller, { tool: name, args: {}, via: "inner" })),
  );
  // A client would keep an empty list, where it tries again after an error.
  const held = results.find((result) => !result.ok && result.error.code.startsWith("admission."));
  if (held !== undefined) return passOn(exchange, held, rpcError(RPC.internal, ""), stringifyJson);
  // An upstream that is down takes only its own entries with it.
  const theirs = results.map((result) => (result.ok ? own(result.result, key) : undefined)).filter(isList);
  return cacheable(exchange, { [key]: [local, ...theirs].flat() });
}

/** The inner tool of the upstream that allows this call. Unless `only`, any will do, so that a refusal is recorded. */
export function upstreamFor(
  gate: Gate,
  principal: Principal,
  method: McpMethod,
  args: JsonObject,
  only = false,
): Tool<"mcp"> | undefined {
  const tools = toolsForMethod(gate.guard, method, principal);
  const allows = ({ name }: Tool): boolean =>
    gate.dryRun({ principal, surface: "mcp" }, { tool: name, args, via: "inner" }).ok;
  return tools.find(allows) ?? (only ? undefined : tools[0]);
}

/** These methods have no `isError`, so a failure is a JSON-RPC error, with the usual envelope as its data. */
export function passOn(
  exchange: Exchange,
  result: Result,
  missing: RpcError,
  show: (result: JsonObject) => string,
): MethodResult {
  if (result.ok) return show(isObject(result.result) ? result.result : {});
  if (result.pending !== undefined) return stringifyJson(result.pending);
  const { error } = result;
  const unknown = error.details.code === RPC.params || error.details.code === RPC.legacyNoResource;
  const code = error.class === "denied" || error.class === "invalid" || unknown ? missing.code : RPC.internal;
  const data = { ...(isObject(missing.data) && missing.data), error };
  return protocolFault(exchange, result) ?? rpcError(code, error.message, 200, data);
}

async function relay(
  exchange: Exchange,
  method: McpMethod,
  args: JsonObject,
  missing: RpcError,
): Promise<MethodResult> {
  const tool = upstreamFor(exchange.server.gate, exchange.principal, method, args);
  if (tool === undefined) return missing;
  const answer = await callWithQuestions(exchange, { tool: tool.name, args, via: "inner" });
  return passOn(exchange, answer, missing, (result) =>
    method === "resources/read"
      ? cacheable(exchange, answer.untrusted ? fencedContents(result) : result)
      : complete(exchange, stringifyJson(result), result._meta !== undefined),
  );
}

export function noResource({ modern }: Exchange, uri: string): RpcError {
  return rpcError(modern ? RPC.params : RPC.legacyNoResource, `there is no resource ${quoted(uri)}`, 200, { uri });
}

function listedResource({ text: _text, priority, audience, ...about }: Resource): JsonObject {
  return { ...about, annotations: (priority ?? audience) === undefined ? undefined : { priority, audience } };
}

export function listResources(exchange: Exchange): Promise<MethodResult> {
  return list(exchange, "resources/list", exchange.server.gate.guard.resources.map(listedResource));
}

export function listTemplates(exchange: Exchange): Promise<MethodResult> {
  return list(exchange, "resources/templates/list", []);
}

export function readResource(exchange: Exchange): MethodResult | Promise<MethodResult> {
  const { uri } = exchange.params;
  if (typeof uri !== "string") return rpcError(RPC.params, "params.uri must be a string");
  const found = exchange.server.gate.guard.resources.find((resource) => resource.uri === uri);
  if (found === undefined) return relay(exchange, "resources/read", { uri }, noResource(exchange, uri));
  return cacheable(exchange, { contents: [{ uri, mimeType: found.mimeType, text: found.text }] });
}

export function listPrompts(exchange: Exchange): Promise<MethodResult> {
  const local = exchange.server.gate.guard.prompts.map(({ text: _text, ...about }) => about);
  return list(exchange, "prompts/list", local);
}

function fillPrompt(exchange: Exchange, prompt: Prompt, given: Json | undefined): MethodResult {
  const values = new Map<string, string>();
  for (const { name, required } of prompt.arguments) {
    const value = own(given, name) ?? (required ? undefined : "");
    if (typeof value !== "string")
      return rpcError(RPC.params, `the argument ${quoted(name)} must be given, as a string`);
    values.set(name, value);
  }
  // One pass, so that a value is never searched for placeholders.
  const text = prompt.text.replace(/\{([^{}]+)\}/g, (whole, name: string) => values.get(name) ?? whole);
  const messages = [{ role: "user", content: { type: "text", text } }];
  return complete(exchange, stringifyJson({ description: prompt.description, messages }));
}

export function getPrompt(exchange: Exchange): MethodResult | Promise<MethodResult> {
  const { name, arguments: given } = exchange.params;
  if (typeof name !== "string") return rpcError(RPC.params, "params.name must be a string");
  const found = exchange.server.gate.guard.prompts.find((prompt) => prompt.name === name);
  if (found !== undefined) return fillPrompt(exchange, found, given);
  const missing = rpcError(RPC.params, `there is no prompt ${quoted(name)}`);
  return relay(exchange, "prompts/get", { name, arguments: given }, missing);
}

export function completeArgument(exchange: Exchange): MethodResult | Promise<MethodResult> {
  const { ref, argument, context } = exchange.params;
  const args = { ref, argument, context };
  const granted = upstreamFor(exchange.server.gate, exchange.principal, "completion/complete", args, true);
  if (!granted) return complete(exchange, '{"completion":{"values":[]}}');
  return relay(exchange, "completion/complete", args, rpcError(RPC.params, "nothing completes this argument"));
}
