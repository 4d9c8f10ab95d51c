import type { Guard } from "./guard.ts";
import type { Sandbox } from "./sandbox.ts";
import type { Tool } from "./tool.ts";

/** The program that a tool starts, if it starts one. */
export function programOf({ effect }: Tool): { readonly sandbox?: Sandbox } | undefined {
  if (effect.kind === "command") return effect;
  if (effect.kind !== "upstream") return undefined;
  return effect.upstream.server.transport === "stdio" ? effect.upstream.server : undefined;
}

/** The paths that any of the guard's sandboxes may write. */
export function writtenPaths({ tools }: Guard): string[] {
  const declared = [...tools.values()].flatMap((tool) => programOf(tool)?.sandbox?.filesystem?.write ?? []);
  return [...new Set(declared.map(({ path }) => path))];
}
