import type { Node } from "../compile/node.ts";
import type { Dialect } from "../compile/wrap.ts";
import { inlineDialect } from "./http/grammar/inline/index.ts";

export type DialectName = "inline" | "spec" | "exec" | "file" | "web" | "upstream";

/** Tells a wrap's dialect by what it holds, once inheritance is done. */
export function dialectOf(wrap: Node): DialectName {
  if (wrap.name === "mcp-upstream" || wrap.has("mcp") || (wrap.args[1]?.text === "upstream" && wrap.has("url")))
    return "upstream";
  if (wrap.has("exec") || wrap.has("passthrough") || wrap.has("allow")) return "exec";
  if (wrap.has("spec") || (wrap.has("fetch") && !wrap.has("can"))) return "spec";
  if (wrap.has("root")) return "file";
  return wrap.nodes.some((grant) => grant.has("url-prefix")) ? "web" : "inline";
}

/** Each is loaded only for a file that uses it. */
export const DIALECTS: Readonly<Record<DialectName, () => Promise<Dialect>>> = {
  inline: async () => inlineDialect,
  spec: async () => (await import("./http/grammar/openapi/index.ts")).specDialect,
  exec: async () => (await import("./command/grammar/index.ts")).execDialect,
  file: async () => (await import("./file/grammar.ts")).fileDialect,
  web: async () => (await import("./web/grammar.ts")).webDialect,
  upstream: async () => (await import("./mcp/grammar/index.ts")).upstreamDialect,
};
