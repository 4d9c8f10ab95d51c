import { maySee } from "../../model/caller.ts";
import type { Policy } from "../policies.ts";

export const infoPolicy: Policy<"info"> = {
  plan({ guard, caller }) {
    const tools = [...guard.tools.keys()].filter((tool) => maySee(caller.principal, tool));
    const counts = { resourceCount: guard.resources.length, promptCount: guard.prompts.length };
    return { kind: "info", info: { status: "ok", server: guard.name, toolCount: tools.length, tools, ...counts } };
  },
  rules: null,
  redirect: null,
  define: null,
  reaches: () => [],
  touches: () => [],
  steps: () => [],
  parameters: () => [],
  relaysResult: false,
  listed: () => ({ annotations: { openWorldHint: false } }),
  target: () => "server info",
  show: () => ({ info: true }),
  words: () => "says what this server offers",
};
