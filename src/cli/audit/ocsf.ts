import { canonicalJson, isObject, type Json, type JsonObject, own } from "../../base/json.ts";
import type { EventCheck } from "../../state/audit/copy.ts";
import type { Entry, Exported } from "../../state/audit/entries.ts";
import { SUCCESSES } from "../../state/audit/status.ts";
import { VERSION } from "../../system/package.ts";

// Copies are checked against this mapping, so it is a stored format: a change must still accept the old events.
const OCSF_VERSION = "1.8.0";

const API_ACTIVITY = {
  category_uid: 6,
  category_name: "Application Activity",
  class_uid: 6003,
  class_name: "API Activity",
};
/** A tool is not one of OCSF's create, read, update and delete. */
const OTHER = 99;
const ALLOWED = { action_id: 1, action: "Allowed", disposition_id: 1, disposition: "Allowed" };
const DENIED = { action_id: 2, action: "Denied", disposition_id: 2, disposition: "Blocked" };

const text = (value: unknown): string | undefined => (typeof value === "string" ? value : undefined);

function statusOf(outcome: string | undefined): JsonObject {
  if (outcome === undefined || outcome === "pending" || outcome === "interrupted")
    return { status_id: 0, status: "Unknown" };
  return SUCCESSES.includes(outcome) ? { status_id: 1, status: "Success" } : { status_id: 2, status: "Failure" };
}

/** One entry of the chain as an OCSF event. An outcome repeats its record's caller and tool, so that it can be read alone. */
export function asOcsf({ entry, record }: Exported, version = VERSION): JsonObject {
  const { seq, ends, outcome, facts, hash } = entry;
  const { principal, tool, decision } = record;
  const { surface, rule, guard, target, event, session, user, trace, ...rest } = record.facts;
  const activity = ends !== undefined ? "outcome" : decision === undefined ? "pruned" : (text(event) ?? "call");
  const { code, ms, ...unmapped } = { ...rest, ...(ends !== undefined && facts) } as JsonObject;
  const isDenied = decision === "deny";
  return {
    ...API_ACTIVITY,
    activity_id: OTHER,
    activity_name: activity,
    type_uid: API_ACTIVITY.class_uid * 100 + OTHER,
    type_name: "API Activity: Other",
    time: Date.parse(entry.time),
    ...(isDenied ? { severity_id: 2, severity: "Low" } : { severity_id: 1, severity: "Informational" }),
    message: [principal, activity, tool, target, outcome, code].filter(Boolean).join(" "),
    ...statusOf(outcome),
    status_code: text(code),
    status_detail: outcome,
    duration: ms,
    ...(decision !== undefined && (isDenied ? DENIED : ALLOWED)),
    policy: guard === undefined ? undefined : { uid: guard, name: rule },
    actor: {
      ...(principal === undefined ? { app_name: "remit" } : { user: { name: principal } }),
      session: session === undefined ? undefined : { uid: session },
    },
    api: { operation: tool ?? activity, request: { uid: String(ends ?? seq) } },
    src_endpoint: { name: text(surface) ?? "unknown" },
    resources: target === undefined ? undefined : [{ name: target }],
    trace: typeof trace === "string" ? { uid: trace.split("-")[1] } : undefined,
    metadata: {
      version: OCSF_VERSION,
      profiles: ["security_control", "trace"],
      product: { name: "remit", vendor_name: "remit", version },
      uid: hash,
      sequence: seq,
      correlation_uid: String(ends ?? seq),
    },
    unmapped: { ...unmapped, user, trace },
    raw_data: JSON.stringify(entry),
  };
}

/** What an outcome's event takes from its record, in whole or in part. */
const REPEATED = /^(message|severity|action|disposition|policy|actor|api|src_endpoint|resources|trace|unmapped)(_id)?$/;

const withoutRepeated = (event: Json): Json =>
  isObject(event) ? Object.fromEntries(Object.entries(event).filter(([name]) => !REPEATED.test(name))) : event;

/** Sorting the keys is slow, and most copies have them as they were written. */
const isSame = (a: Json, b: Json): boolean =>
  JSON.stringify(a) === JSON.stringify(b) || canonicalJson(a) === canonicalJson(b);

/** A SIEM reads an event's attributes, and the hash covers only its `raw_data`. So they must be what that entry gives. */
export function ocsfCheck(): EventCheck {
  const unended = new Map<number, Entry>();
  return (entry, event) => {
    const { seq, ends, decision, outcome } = entry;
    if (decision !== undefined && outcome === undefined) unended.set(seq, entry);
    const record = ends === undefined ? entry : unended.get(ends);
    if (ends !== undefined) unended.delete(ends);
    if (event === undefined) return true;
    const version = text(own(own(own(event, "metadata"), "product"), "version"));
    const part = record === undefined ? withoutRepeated : (whole: Json): Json => whole;
    const follows = (from: Entry): boolean => isSame(part(event), part(asOcsf({ entry, record: from }, version)));
    // A follower may have read an outcome only after its record was pruned.
    return follows(record ?? entry) || follows(entry);
  };
}
