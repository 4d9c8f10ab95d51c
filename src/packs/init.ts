import { basename, resolve } from "node:path";
import { invalid, type Refusal } from "../base/failure.ts";
import { quoted } from "../base/text.ts";
import { createTree } from "../system/staging.ts";
import { LEDGER_FILE, PACK_FILE } from "./documents.ts";

const SLUG = /^[a-z0-9][a-z0-9-]*[a-z0-9]$/;

// The name is quoted throughout: YAML reads a bare `no` or `2024` as something else.
const packFile = (name: string): string => `kind: guard
name: "${name}"
title: "${name}"
version: "0.1.0"
provenance_ledger: ${LEDGER_FILE}
compatibility_manifest: docs/compatibility.yaml
`;

const guardfile = (name: string): string => `description "Reads notes, and changes nothing."

wrap "${name}" {
    base-url "api.example.com"
    auth bearer { value env "EXAMPLE_TOKEN" }
    can get note { path "/notes/{id}" }
}

test {
    allows get_note id="1"
    refuses get_note id=".."
}
`;

const ledger = (name: string): string => `schema_version: environment-pack-provenance/v3
pack:
  name: "${name}"
sources:
  - source_id: original
    name: Written for this pack
    license: UNLICENSED
    attribution_required: false
    usage: reimplemented
artifacts:
  - artifact_id: guards
    path: guards
    sources: [original]
    classification: open
# These are your own statements about the pack. Check each one before you share it.
content_safety:
  no_real_malware: true
  no_real_third_party_targets: true
  no_real_credentials: true
  no_sensitive_data: true
  offensive_tooling_boundary: true
review:
  status: pending
  gates:
    - { gate_id: licensing, status: pending }
    - { gate_id: attribution, status: pending }
    - { gate_id: sensitive-data, status: pending }
    - { gate_id: offensive-tooling, status: pending }
`;

const manifest = (name: string): string => `schema_version: environment-pack-compatibility/v2
pack:
  name: "${name}"
  title: "${name}"
  version: "0.1.0"
  status: draft
  source: { requirement: null, issues: [], upstream_references: [] }
# \`remit pack build\` releases only what is listed here.
artifact_boundaries:
  participant_visible:
    - { path: pack.yaml, export: public }
    - { path: docs, export: public }
    - { path: guards, export: public }
  operator_only: []
  oracle_only: []
  commercial: []
runtime_profiles: []
delivery_bundles: []
platform_features: []
assets: []
operator_surfaces: []
validation: { commands: [], gates: [] }
`;

/** Writes a guard pack that passes into the new folder `folder`, and gives the names of its files. */
export function initPack(folder: string): string[] | Refusal {
  const name = basename(resolve(folder));
  if (!SLUG.test(name))
    return invalid("pack.name", `${quoted(name)} cannot name a pack`, "use two or more of a-z, 0-9 and inner hyphens");
  const files = [
    { path: PACK_FILE, content: packFile(name) },
    { path: LEDGER_FILE, content: ledger(name) },
    { path: "docs/compatibility.yaml", content: manifest(name) },
    { path: `guards/${name}.kdl`, content: guardfile(name) },
  ];
  const fault = createTree(resolve(folder), files);
  if (fault === undefined) return files.map(({ path }) => path);
  const hint = "name a new folder, in one you can write";
  return invalid("pack.not-created", `${quoted(name)} was not created: ${fault.code}`, hint);
}
