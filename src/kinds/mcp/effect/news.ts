import type { JsonObject } from "../../../base/json.ts";
import type { Means } from "../../../gate/capability/index.ts";

/** A notification that belongs to no call: a list has changed, or a resource has. */
export type NewsListener = (upstream: string, method: string, params: JsonObject) => void;

/** Whoever wants to hear from the upstreams of one gate. A listener is given the upstream's key. */
export function newsListeners({ keep }: Pick<Means, "keep">): Set<NewsListener> {
  return keep("upstream news", () => ({ listeners: new Set<NewsListener>(), close: (): void => {} })).listeners;
}
