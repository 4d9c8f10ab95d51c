import type { Json, JsonObject } from "../../../base/json.ts";

/** The way back to the MCP client that made a call. */
export type Relay = {
  /** The same object for all the calls of one client. */
  readonly connection: object;
  /** What the client may be asked. A key that nobody is watching has no `elicitation`. */
  readonly capabilities: JsonObject;
  /** The least level of log message that the client wants; absent for none. */
  readonly logLevel?: Json;
  log(params: JsonObject): void;
  /** Sends requests by key, and gives their results by key, or nothing if the client failed or never answered. */
  ask(requests: JsonObject): Promise<JsonObject | undefined>;
  /** Present for a client that answers questions by calling again: what it brought with this call. */
  readonly round?: { readonly inputResponses?: JsonObject; readonly requestState?: string };
};
