import type { Socket } from "node:net";
import type { Readable, Writable } from "node:stream";
import type { Refusal } from "../base/failure.ts";
import type { Json, JsonObject } from "../base/json.ts";
import type { Allowed, Call } from "../decide/decide.ts";
import type { Caller } from "../model/caller.ts";
import type { PageSize } from "../model/client.ts";
import type { Guard } from "../model/guard.ts";
import type { Result } from "../model/outcome.ts";
import type { RawReply, RawRequest } from "../model/raw.ts";
import type { Tool } from "../model/tool.ts";
import type { Consent } from "./consent.ts";
import type { Runtime } from "./runtime.ts";

export type Progress = { readonly progress: number; readonly total?: number; readonly message?: string };

/** Wraps each step of a background action, so that it can keep what has finished and never send a change twice. */
export type Journal = {
  /** The background action's id, for the records. */
  readonly id: string;
  readonly hasBegun: boolean;
  /** Called once the action itself is admitted, approved and recorded. What it refuses does not start. */
  begin(call: AllowedCall, record: number, approval: string | undefined): Promise<Refusal | undefined>;
  step(tool: Tool, take: () => Promise<Result>, args: JsonObject): Promise<Result>;
};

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

/** The request at the proxy that a call was read from, and the way back to its client. */
export type ProxyExchange = {
  readonly headers: RawRequest["headers"];
  /** As much of the body as was read for the decision. */
  readonly start: Uint8Array;
  /** The rest of it, if there is any, and the length of the whole, if the client gave it. */
  readonly rest?: Readable;
  readonly length?: number;
  /** Set where remit itself is the client, which would otherwise wait, and read, for ever. */
  readonly bound?: { readonly timeoutMs: number; readonly signal: AbortSignal };
  respond(status: number, headers: RawReply["headers"]): Writable;
  /** Joins the client to a connection, until one of the two ends. */
  join(socket: Socket): Promise<void>;
};

/** Ties a call to the caller's own logs. `parent` is a checked `traceparent`. Its first record, events aside, is its own. */
export type Trace = { readonly parent?: string; onRecord(seq: number): void };

/** Everything that a surface knows about a call, beside the tool and its arguments. */
export type CallContext = Caller & {
  readonly signal?: AbortSignal;
  /** A command may take over this process's stdio. */
  readonly terminal?: boolean;
  /** As much as the caller takes at once, for an effect that gives its result in pages. */
  readonly page?: PageSize;
  readonly progress?: (progress: Progress) => void;
  /** Called when the call, or a step or redirect of it, gives the label `untrusted`. */
  readonly onUntrusted?: () => void;
  /** How to ask the person; absent where nobody can be asked. */
  readonly consent?: Consent;
  readonly relay?: Relay;
  readonly exchange?: ProxyExchange;
  readonly journal?: Journal;
  readonly trace?: Trace;
  readonly idempotencyKey?: string;
  /** For a step: the actions that it is taken within, whose leases it shares. */
  readonly within?: readonly Tool[];
};

/** A call under one guard, before it is decided. */
export type IncomingCall = {
  readonly runtime: Runtime;
  readonly guard: Guard;
  readonly caller: CallContext;
  readonly call: Call;
  /** The number of the record that this call follows from: its action's, or that of the hop before it. */
  readonly parent?: number;
  /** The action that this call is a step of. */
  readonly action?: Tool;
};

export type AllowedCall = IncomingCall & Allowed;

/**
 * A step of the action that has the record `parent`. Its result goes to that action, so it has no terminal, page or
 * progress. An upstream's question waits for its answer, as a client that called again would repeat the earlier steps.
 */
export function asStep(
  { caller: own, tool: action }: AllowedCall,
  parent: number,
  call: Call,
  exchange = own.exchange,
): Omit<IncomingCall, "runtime" | "guard"> {
  const { terminal: _terminal, page: _page, progress: _progress, relay, within = [], ...rest } = own;
  const caller = { ...rest, exchange, relay: relay && { ...relay, round: undefined }, within: [...within, action] };
  return { caller, call, parent, action };
}

/** Who asks an upstream for its tools on a call's behalf. A background action that has begun no longer depends on its key. */
export function forDiscovery({ principal, surface, signal, relay, trace, journal }: CallContext): CallContext {
  const lasting = journal?.hasBegun ? { ...principal, key: undefined, token: undefined } : principal;
  return { principal: lasting, surface, signal, relay, trace };
}
