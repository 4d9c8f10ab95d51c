import type { JsonObject } from "../base/json.ts";
import { maySee, type Principal } from "../decide/caller.ts";
import { checkRule } from "../decide/rules.ts";
import type { McpEffect, McpMethod } from "../kinds/mcp/types.ts";
import type { Guard } from "../model/guard.ts";
import type { Tool, ToolOf } from "../model/tool.ts";

export function isUpstreamTool(tool: Tool | undefined): tool is ToolOf<McpEffect> {
  return tool?.effect.kind === "upstream";
}

/** The inner tools that stand for one method of the upstreams: their resources and prompts, where granted. */
export function offering(guard: Guard, method: McpMethod, principal?: Principal): ToolOf<McpEffect>[] {
  return [...guard.inner.values()]
    .filter(isUpstreamTool)
    .filter(({ effect, name }) => effect.method === method && (principal === undefined || maySee(principal, name)));
}

/** Whether an inner tool's grant covers this URI or prompt. It picks among upstreams; `decide` still has its say. */
export function covers(guard: Guard, tool: Tool, args: JsonObject): boolean {
  return tool.rules.every((rule) => checkRule(rule, args, { guard, tool }) === undefined);
}
