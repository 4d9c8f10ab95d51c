import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { compile } from "../../src/compile/compile.ts";
import { profiles } from "../../src/model/profile.ts";
import { corpusTable, SHARED } from "../support/needs.ts";

const rows = corpusTable("INDEX.tsv").filter(({ dialect }) => dialect === "spec");
const operations = corpusTable("OPERATIONS.tsv");
const names = (list) => list.split(",").filter(Boolean);
const spelt = (things) => [...things.values()].map(({ words }) => words.join(" ")).sort();

// None of remit's deliberate differences changes a row, so there are no exceptions to list.
describe.skipIf(!SHARED)("the corpus of spec guardfiles (needs ../shared)", () => {
  it("has its files", () => expect(rows.length).toBe(23));

  it.each(rows)("$file", async (row) => {
    const { guard, problems } = await compile({ files: [join(SHARED, "corpus", row.file)], profile: profiles.local });
    const errors = problems.filter(({ severity }) => severity === "error").map(({ code, message }) => [code, message]);
    if (!row.status.startsWith("loads"))
      return expect(errors.map(([code]) => code)).toEqual([row.status === "rejected" ? "wrap.empty" : "file.missing"]);
    expect(errors).toEqual([]);
    expect(spelt(guard.tools)).toEqual(names(row.expected_names).sort());
    expect(spelt(guard.denials)).toEqual(names(row.refusing_names).sort());
    const requests = [...guard.tools.values()]
      .filter(({ effect }) => effect.kind === "http")
      .map(({ words, effect }) => `${words.join(" ")}: ${effect.method} ${effect.path}`);
    const expected = operations.filter(({ file }) => file === row.file);
    expect(requests.sort()).toEqual(expected.map(({ name, method, path }) => `${name}: ${method} ${path}`).sort());
  });
});
