import { type Json, type JsonObject, stringifyJson } from "../../base/json.ts";
import type { Id } from "../../kinds/mcp/protocol.ts";

/** A JSON-RPC error. `status` is what it is sent with over HTTP. */
export type RpcError = Readonly<{ code: number; message: string; data?: Json; status: number }>;

/** What a method gives: its result as JSON text, or a fault. */
export type MethodResult = string | RpcError;

/** A whole message, ready to send. */
export type Frame = { readonly text: string; readonly status: number };

export function rpcError(code: number, message: string, status = 200, data?: Json): RpcError {
  return { code, message, data, status };
}

export function frame(id: Id | null, answered: MethodResult): Frame {
  const start = `{"jsonrpc":"2.0","id":${stringifyJson(id)}`;
  if (typeof answered === "string") return { text: `${start},"result":${answered}}`, status: 200 };
  const { status, ...error } = answered;
  return { text: `${start},"error":${stringifyJson(error)}}`, status };
}

export function notification(method: string, params?: JsonObject): string {
  return stringifyJson({ jsonrpc: "2.0", method, params });
}
