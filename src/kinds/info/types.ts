import type { JsonObject } from "../../base/json.ts";

/** The `server-info` tool, which answers from the guard alone. */
export type InfoEffect = { readonly kind: "info" };

export type InfoRequest = InfoEffect & { readonly info: JsonObject };
