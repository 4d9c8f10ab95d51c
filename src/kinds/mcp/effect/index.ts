import { setTimeout as sleep } from "node:timers/promises";
import { blocked, cancelled, failed, isRefusal, type Refusal, upstreamDown } from "../../../base/failure.ts";
import { isObject, type Json, type JsonObject, own, put } from "../../../base/json.ts";
import type { Limits } from "../../../base/limits.ts";
import { propertiesOf, scalarText } from "../../../base/schema/schema.ts";
import { type Permit, spend } from "../../../decide/decide.ts";
import type { Means } from "../../../gate/capability/index.ts";
import type { Outcome } from "../../../model/outcome.ts";
import { typedPin } from "../policy/pins.ts";
import { encodeHeader, isListMethod, LISTS } from "../protocol.ts";
import type { McpRequest } from "../types.ts";
import type { McpConnection } from "./connection.ts";
import { linksOf } from "./links.ts";
import type { RpcResult } from "./peer.ts";
import { allowedAnswers, cannotAsk, listenerOf, mayAsk } from "./questions.ts";
import { badReply } from "./transport.ts";

const MAX_ROUNDS = 16;
const ROUND_PAUSE_MS = 250;

async function fillPins({ params, pins, schema }: McpRequest, means: Means): Promise<RpcResult> {
  if (pins.length === 0) return { ok: true, value: params };
  const args: Record<string, Json> = { ...Object(params.arguments) };
  for (const [name, value] of pins) {
    const text = await means.fill([value]);
    if (isRefusal(text)) return text;
    put(args, name, typedPin(schema, name, text));
  }
  return { ok: true, value: { ...params, arguments: args } };
}

/** The arguments that the tool's schema marks with `x-mcp-header`, as the headers that must repeat them. */
function markedHeaders(schema: Json | undefined, args: Json | undefined): [string, string][] {
  return propertiesOf(schema).flatMap(([name, inner]): [string, string][] => {
    const [mark, value] = [inner["x-mcp-header"], own(args, name)];
    const text = scalarText(value);
    if (typeof mark !== "string" || !/^[\w!#$%&'*+.^`|~-]+$/.test(mark) || text === undefined)
      return markedHeaders(inner, value);
    return [[`mcp-param-${mark.toLowerCase()}`, encodeHeader(text)]];
  });
}

/** Makes a request. A server of 2026 may answer it with questions, and is then asked again with their answers. */
async function requestWithRounds(
  connection: McpConnection,
  request: McpRequest,
  limits: Limits,
  means: Means,
): Promise<RpcResult> {
  const { relay, signal, redactor } = means;
  const params = await fillPins(request, means);
  if (!params.ok) return params;
  const capabilities = mayAsk(request.upstream, means);
  const mirrors = connection.modern && connection.peer.transport?.streams;
  const headers = mirrors ? Object.fromEntries(markedHeaders(request.schema, params.value.arguments)) : undefined;
  const hearing = listenerOf(means, capabilities, limits.resultBytes);
  const listener = request.reviewed ? { ...hearing, progress: undefined, log: (): void => {} } : hearing;
  const asking = { timeoutMs: limits.timeoutMs, signal, listener, headers };
  const carried = request.repeatable && connection.modern ? relay?.round : undefined;
  let round: JsonObject = { ...carried, inputResponses: allowedAnswers(capabilities, carried?.inputResponses) };

  for (let count = 0; count < MAX_ROUNDS; count++) {
    const answer = await connection.request(request.method, { ...params.value, ...round }, asking, {
      capabilities,
      logLevel: relay?.logLevel,
    });
    if (!answer.ok || (answer.value.resultType ?? "complete") === "complete") return answer;
    const { resultType, inputRequests = {}, requestState } = answer.value;
    if (resultType !== "input_required" || !connection.modern || !isObject(inputRequests))
      return badReply("answered with a kind of result that remit does not relay");
    const refusal = cannotAsk(capabilities, inputRequests, limits.resultBytes);
    if (refusal !== undefined) return refusal;
    // The client can carry the round itself, and come back to any node. State that looks like remit's own stays here.
    if (carried !== undefined && !String(requestState).startsWith("remit.")) {
      const waiting = blocked("upstream.input-required", "the upstream needs answers", "call again with them");
      return {
        ...waiting,
        pending: redactor.json({ resultType, inputRequests: answer.value.inputRequests, requestState }),
      };
    }
    const asked = Object.keys(inputRequests).length > 0;
    const responses = asked ? await relay?.ask(redactor.json(inputRequests)) : await sleep(ROUND_PAUSE_MS, undefined);
    if (asked && responses === undefined) return signal?.aborted ? cancelled() : unanswered();
    round = { inputResponses: allowedAnswers(capabilities, responses), requestState };
  }
  return badReply(`still asked for more after ${MAX_ROUNDS} rounds`);
}

function unanswered(): Refusal {
  return failed(
    "upstream.unanswered",
    "the client gave no answer to the upstream's question",
    "call again, and answer it",
  );
}

async function sendRequest(
  connection: McpConnection,
  request: McpRequest,
  limits: Limits,
  means: Means,
): Promise<RpcResult> {
  const { method, params } = request;
  if (method === "resources/subscribe") return connection.subscribe(String(params.uri), means.signal);
  if (!isListMethod(method)) return requestWithRounds(connection, request, limits, means);
  const { key } = LISTS[method];
  const all = await connection.list(method, key, means.signal);
  return isRefusal(all) ? all : { ok: true, value: { [key]: all } };
}

export async function callUpstream(permit: Permit<McpRequest>, means: Means): Promise<Outcome> {
  const request = spend(permit);
  // The gate brought the upstream up before it decided. One that has restarted since may have other tools.
  const connection = linksOf(means).find(request.upstream)?.current;
  const known = request.method !== "tools/call" || (connection?.checked && request.schema !== undefined);
  if (connection === undefined || !known)
    return upstreamDown(
      "the upstream ended, or was reloaded, before the call was sent",
      "call again; nothing was done",
    );
  const barred = await connection.peer.transport?.recheck?.(means);
  if (barred !== undefined) {
    connection.peer.closed(barred);
    return barred;
  }
  const answer = await sendRequest(connection, request, permit.limits, means);
  if (!answer.ok) return answer;
  return { ok: true, body: { form: "mcp", value: answer.value }, coverage: connection.peer.transport?.coverage ?? {} };
}
