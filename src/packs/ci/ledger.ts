import { type Json, type JsonObject, own } from "../../base/json.ts";
import { partsOf } from "../boundaries.ts";
import { LEDGER_FILE, listAt, type Reading } from "../documents.ts";

/** What only an author need care for: each id is used once, and each reference leads somewhere. */
export function checkReferences({ inventory, errors }: Reading, ledger: JsonObject): void {
  const distinct = (rows: readonly Json[], at: string, key: string): Set<Json | undefined> => {
    const seen = new Set<Json | undefined>();
    for (const [index, row] of rows.entries()) {
      if (seen.has(own(row, key))) errors.add("provenance.id.duplicate", LEDGER_FILE, `${at}[${index}].${key}`);
      seen.add(own(row, key));
    }
    return seen;
  };
  const existing = (at: string, key: string): void => {
    for (const [index, row] of listAt(ledger, at).entries()) {
      const path = own(row, key);
      const member = typeof path === "string" ? partsOf(path).join("/") : "";
      if (String(path).startsWith("/") || (member !== "" && !inventory.members.has(member)))
        errors.add("provenance.path-missing", LEDGER_FILE, `${at}[${index}].${key}`);
    }
  };
  const sources = distinct(listAt(ledger, "sources"), "sources", "source_id");
  distinct(listAt(ledger, "artifacts"), "artifacts", "artifact_id");
  distinct(listAt(ledger, "overlays"), "overlays", "overlay_id");
  distinct(listAt(ledger.review, "gates"), "review.gates", "gate_id");
  existing("artifacts", "path");
  existing("overlays", "root");
  for (const [index, artifact] of listAt(ledger, "artifacts").entries()) {
    for (const [place, id] of listAt(artifact, "sources").entries())
      if (!sources.has(id)) errors.add("provenance.id.dangling", LEDGER_FILE, `artifacts[${index}].sources[${place}]`);
  }
}
