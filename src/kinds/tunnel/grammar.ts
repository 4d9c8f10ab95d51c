import { readEndpoints } from "../../compile/sandbox.ts";
import type { SourceFile } from "../../compile/source-file.ts";
import { type Compiled, plainTool } from "../../compile/wrap.ts";
import type { Tool } from "../../model/tool.ts";
import type { Grammar } from "../grammars.ts";

const MAX_HOST_IN_NAME = 32;

/** `tunnel_db_example_5432` */
function nameOf(endpoint: string): string {
  const [, host = "", port] = /^(.*):(\d+)$/.exec(endpoint) ?? [];
  return `tunnel_${host.slice(0, MAX_HOST_IN_NAME)}_${port}`.replace(/[\W_]+/g, "_");
}

function readTunnels(files: readonly SourceFile[]): Compiled {
  const tools = new Map<string, Tool>();
  for (const file of files) {
    for (const node of file.all("agent").flatMap((agent) => agent.children("allow"))) {
      for (const endpoint of readEndpoints(node).filter((one) => !tools.has(one))) {
        const tool = plainTool(node, nameOf(endpoint), "A tunnel that is not looked into.", file.limits);
        const controls = { rate: file.rate };
        tools.set(endpoint, {
          ...tool,
          controls,
          trait: "changes",
          proxyOnly: true,
          effect: { kind: "tunnel", endpoint },
        });
      }
    }
  }
  return { tools: [...tools.values()] };
}

export const tunnelGrammar: Grammar<"tunnel"> = {
  wrap: null,
  grants: null,
  inWrap: null,
  topLevel: readTunnels,
  pin: null,
  isRaw: () => false,
  profileFault: () => "a tunnel is not admitted",
};
