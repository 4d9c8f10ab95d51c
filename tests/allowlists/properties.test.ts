import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { applyTable } from "../../src/allowlists/apply.ts";
import { loadLeafTable } from "../../src/allowlists/table-file.ts";
import { runs } from "../support/fuzz.ts";
import { ROOT } from "../support/remit.ts";

const { table } = await loadLeafTable(join(ROOT, "examples/profiles/doc-audit.kdl"));
const some = (model) => fc.record(model, { requiredKeys: [] });
const globs = fc.array(fc.constantFrom("a", "b/**", "*.md"), { maxLength: 3 });
const safety = some({ exclude: globs, maxFiles: fc.integer({ min: 1, max: 9 }), redactSecrets: fc.boolean() });
const rules = fc.array(fc.record({ pattern: fc.constantFrom("a", "b"), tier: fc.constant("tier-1") }), {
  maxLength: 3,
});
const valid = some({ safety, audit: some({ documentation: some({ tierRules: rules, minWords: fc.nat() }) }) }).map(
  (more) => ({ schemaVersion: 1, corpus: { agent: { root: "docs" } }, ...more }),
);

/** Adds `junk` under keys that no table admits, in every mapping. */
function littered(value, junk) {
  if (Array.isArray(value)) return value.map((item) => littered(item, junk));
  if (typeof value !== "object") return value;
  const kept = Object.entries(value).map(([key, inner]) => [key, littered(inner, junk)]);
  return Object.fromEntries([...kept, ["__proto__", junk], ["safety.maxFiles", junk], ["plugin", junk]]);
}

test("ignored keys change nothing, filtering is idempotent, and the caller's bounds hold", () => {
  const property = fc.property(valid, safety, fc.jsonValue(), (config, ours, junk) => {
    const caller = { safety: ours };
    const result = applyTable(table, littered(config, junk), caller);
    expect(result.ok).toBe(true);
    expect(result.config).toEqual(applyTable(table, config, caller).config);
    expect(applyTable(table, result.config, caller)).toMatchObject({ config: result.config, diagnostics: [] });
    const { maxFiles = Infinity, exclude = [], redactSecrets } = result.config.safety;
    expect(maxFiles).toBeLessThanOrEqual(ours.maxFiles ?? Infinity);
    expect(exclude).toEqual(expect.arrayContaining(ours.exclude ?? []));
    expect(redactSecrets || ours.redactSecrets === false).toBe(true);
  });
  fc.assert(property, runs());
});

test("anything at all at a permitted path gives a result, and no subtree rides in under a leaf", () => {
  const key = fc.constantFrom("exclude", "maxFiles", "redactSecrets");
  const property = fc.property(valid, key, fc.anything(), (config, name, value) => {
    const { ok, config: effective } = applyTable(table, { ...config, safety: { [name]: value } });
    if (ok) expect([effective.safety[name]].flat().filter((item) => typeof item === "object")).toEqual([]);
    else expect(effective).toBeNull();
  });
  fc.assert(property, runs());
});
