import type { Sent } from "../../base/failure.ts";

// What became of a call, in one word. The function and the SQL say the same, and a test holds them together.

export const STATUSES = ["sent", "withheld", "failed", "unknown", "refused"] as const;
export type CallStatus = (typeof STATUSES)[number];

/** The outcomes of a call that did what was asked. */
export const SUCCESSES: readonly string[] = ["ok", "cached", "replayed", "redirected"];

/** The `tool` of an operator's act. A tool's name can have no parentheses. */
export const ACT_TOOL = "(operator)";

type Ended = Readonly<{ tool: string; decision: string; outcome: string; sent?: Sent }>;

/** An operator's act has none, nor has a question to the client, whose answer comes as another call. */
export function statusOf({ tool, decision, outcome, sent }: Ended): CallStatus | undefined {
  if (tool === ACT_TOOL || outcome === "pending") return undefined;
  if (SUCCESSES.includes(outcome)) return "sent";
  if (outcome === "unknown" || outcome === "interrupted" || sent === "unknown") return "unknown";
  if (outcome === "failed" || outcome === "internal") return "failed";
  if (sent === "yes") return "withheld";
  return outcome === "blocked" && decision !== "deny" ? "failed" : "refused";
}

/** `statusOf`, over these SQL expressions. `facts` are those that are stored with the outcome. */
export function statusSql(columns: Readonly<Record<"tool" | "decision" | "outcome" | "facts", string>>): string {
  const { tool, decision, outcome, facts } = columns;
  return `CASE WHEN ${tool} = '${ACT_TOOL}' OR ${outcome} = 'pending' THEN NULL
    WHEN ${outcome} IN ('${SUCCESSES.join("', '")}') THEN 'sent'
    WHEN ${outcome} IS NULL OR ${outcome} = 'interrupted' OR ${facts} LIKE '%"sent":"unknown"%' THEN 'unknown'
    WHEN ${outcome} IN ('failed', 'internal') THEN 'failed'
    WHEN ${facts} LIKE '%"sent":"yes"%' THEN 'withheld'
    WHEN ${outcome} = 'blocked' AND COALESCE(${decision}, 'allow') <> 'deny' THEN 'failed' ELSE 'refused' END`;
}
