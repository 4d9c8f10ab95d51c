import { canonicalJson, type JsonObject } from "../../../base/json.ts";

export const TOOL_LOCK_VERSION = 1;

/** The members in which two definitions of a tool differ. The order of keys means nothing. */
export function changedMembers(before: JsonObject, after: JsonObject): string[] {
  const members = [...new Set([...Object.keys(before), ...Object.keys(after)])];
  return members
    .filter((name) => canonicalJson([before[name] ?? null]) !== canonicalJson([after[name] ?? null]))
    .sort();
}

/** A tool keeps its name, as far as clients can take it. */
export function toolName(upstreamName: string): string {
  return upstreamName.replace(/[^\w-]/g, "_").replace(/^(?![A-Za-z])/, "tool_");
}
