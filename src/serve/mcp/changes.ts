import { isList, isObject, type Json, type JsonObject, stringifyJson } from "../../base/json.ts";
import type { Gate } from "../../gate/gate.ts";
import { type NewsListener, newsListeners } from "../../kinds/mcp/effect/news.ts";
import { META, RPC } from "../../kinds/mcp/protocol.ts";
import { noResource, passOn, upstreamFor } from "./content.ts";
import { complete, type Exchange } from "./exchange.ts";
import { type MethodResult, notification, rpcError } from "./rpc.ts";

const MAX_SUBSCRIBED = 256;
const UPDATED = "notifications/resources/updated";
/** The notification behind each key of a `subscriptions/listen` filter. */
const LIST_CHANGES = {
  toolsListChanged: "notifications/tools/list_changed",
  resourcesListChanged: "notifications/resources/list_changed",
  promptsListChanged: "notifications/prompts/list_changed",
};

/** Tells of changed lists, and of changes to the resources in `subscribed`, until the function it returns is called. */
export function watchChanges(
  gate: Gate,
  subscribed: ReadonlyMap<string, string>,
  tell: (method: string, params?: JsonObject) => void,
): () => void {
  let { digest } = gate.context.guard;
  const unwatch = gate.watch(() => {
    const reloaded = digest !== gate.context.guard.digest;
    digest = gate.context.guard.digest;
    for (const method of reloaded ? Object.values(LIST_CHANGES) : [LIST_CHANGES.toolsListChanged]) tell(method);
  });
  const hear: NewsListener = (upstream, method, { uri }) => {
    if (Object.values(LIST_CHANGES).includes(method)) tell(method);
    else if (method === UPDATED && typeof uri === "string" && subscribed.get(uri) === upstream) tell(method, { uri });
  };
  const listeners = newsListeners(gate.context).add(hear);
  return () => {
    unwatch();
    listeners.delete(hear);
  };
}

async function watchResource(
  exchange: Exchange,
  uri: Json | undefined,
  among: Map<string, string>,
): Promise<MethodResult> {
  const { server, principal, controller } = exchange;
  if (typeof uri !== "string") return rpcError(RPC.params, "a resource's uri must be a string");
  if (among.size >= MAX_SUBSCRIBED)
    return rpcError(RPC.params, `a client may watch ${MAX_SUBSCRIBED} resources at most`);
  if (server.gate.context.guard.resources.some((resource) => resource.uri === uri)) return "{}";
  const tool = upstreamFor(exchange, "resources/subscribe", { uri });
  if (tool === undefined) return noResource(exchange, uri);
  const result = await server.gate.call(
    { surface: "mcp", principal, signal: controller.signal },
    tool.name,
    { uri },
    true,
  );
  if (result.ok) among.set(uri, tool.effect.upstream.key);
  return passOn(exchange, result, noResource(exchange, uri), () => "{}");
}

export function subscribe(exchange: Exchange): Promise<MethodResult> {
  return watchResource(exchange, exchange.params.uri, exchange.connection.subscribed);
}

export function unsubscribe({ connection, params: { uri } }: Exchange): MethodResult {
  if (typeof uri === "string") connection.subscribed.delete(uri);
  return "{}";
}

/** The one long request on which a client of 2026 hears of changes. */
export async function listen(exchange: Exchange): Promise<MethodResult> {
  const { id, params, send, server, controller } = exchange;
  const filter = params.notifications;
  if (!isObject(filter)) return rpcError(RPC.params, "params.notifications must say what to listen for");
  if (send === undefined) return rpcError(RPC.request, "listening needs Accept: text/event-stream", 406);
  const subscribed = new Map<string, string>();
  const uris = isList(filter.resourceSubscriptions) ? filter.resourceSubscriptions : [];
  for (const uri of uris.slice(0, MAX_SUBSCRIBED)) await watchResource(exchange, uri, subscribed);

  const lists = Object.entries(LIST_CHANGES).filter(([key]) => filter[key] === true);
  const wanted = new Set([UPDATED, ...lists.map(([, method]) => method)]);
  const _meta = { [META.subscription]: id };
  const notifications = {
    ...Object.fromEntries(lists.map(([key]) => [key, true])),
    resourceSubscriptions: subscribed.size === 0 ? undefined : [...subscribed.keys()],
  };
  send(notification("notifications/subscriptions/acknowledged", { notifications, _meta }));
  const unwatch = watchChanges(server.gate, subscribed, (method, more) => {
    if (wanted.has(method)) send(notification(method, { ...more, _meta }), true);
  });
  await firstOf(controller.signal, server.closing);
  unwatch();
  return complete(exchange, stringifyJson({ _meta }), true);
}

/** Waits for any of the signals, and leaves no listener on the others. */
export function firstOf(...signals: AbortSignal[]): Promise<void> {
  return new Promise((resolve) => {
    const done = (): void => {
      for (const signal of signals) signal.removeEventListener("abort", done);
      resolve();
    };
    for (const signal of signals) signal.addEventListener("abort", done);
    if (signals.some(({ aborted }) => aborted)) done();
  });
}
