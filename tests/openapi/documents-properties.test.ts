import fc from "fast-check";
import { expect, it } from "vitest";
import { stringifyJson } from "../../src/base/json.ts";
import { compile } from "../../src/compile/compile.ts";
import { dryRun } from "../../src/decide/dry-run.ts";
import { listTools } from "../../src/decide/listing.ts";
import { profiles } from "../../src/model/profile.ts";
import { runs } from "../support/fuzz.ts";
import { CALLER } from "../support/review.ts";
import { guardfile } from "./support.ts";

const words = (list) => fc.constantFrom(...list.split(" "));
const KEYS =
  "type properties items allOf oneOf anyOf not $ref required enum const nullable readOnly format additionalProperties minimum pattern a __proto__";
const LEAVES = "object array string integer file binary a ( #/components/schemas/A #/components/schemas/B #/paths #/%";
const { junk } = fc.letrec((tie) => ({
  junk: fc.oneof(
    { maxDepth: 4 },
    fc.oneof(words(LEAVES), fc.constantFrom(null, true, false, 1)),
    fc.array(tie("junk"), { maxLength: 2 }),
    fc.dictionary(words(KEYS), tie("junk"), { maxKeys: 4 }),
    fc.dictionary(words(KEYS), tie("junk"), { maxKeys: 4 }),
  ),
}));
const parameter = fc.record({
  name: words("a id __proto__ a.b"),
  in: words("path query header cookie body formData"),
  schema: junk,
  type: junk,
  style: fc.option(words("form deepObject label x")),
});
const type = words("application/json multipart/form-data application/x-www-form-urlencoded text/plain */* a");
const apis = fc
  .tuple(fc.boolean(), fc.array(parameter, { maxLength: 2 }), type, junk, junk, junk)
  .map(([old, parameters, media, schema, A, B]) => ({
    ...(old ? { swagger: "2.0" } : { openapi: "3.1.0" }),
    paths: {
      "/p/{id}": { post: { operationId: "go", parameters, requestBody: { content: { [media]: { schema } } } } },
    },
    components: { schemas: { A, B } },
  }));

function compileWith(files, locks) {
  const all = { "/a.kdl": guardfile("can create it { op go }"), ...files };
  const sources = { real: (path) => path, read: (path) => (path in all ? Buffer.from(all[path]) : "missing") };
  return compile({ files: ["/a.kdl"], profile: profiles.local, sources, locks });
}

it("any document gives a tool or a problem, and its lock gives the very same tool", async () => {
  let compiled = 0;
  const property = fc.asyncProperty(apis, junk, async (api, value) => {
    const direct = await compileWith({ "/api.json": JSON.stringify(api) }, "ignore");
    if (direct.guard === undefined) {
      expect(direct.problems.map(({ code }) => code)).toEqual(["operation.unsupported"]);
      return;
    }
    compiled++;
    const { guard } = await compileWith({ "/api.json.lock": stringifyJson(direct.drafts[0].content) }, "use");
    expect(JSON.parse(stringifyJson([...guard.tools.values()]))).toEqual(
      JSON.parse(stringifyJson([...direct.guard.tools.values()])),
    );
    const inputs = Object.keys(listTools(guard)[0].inputSchema.properties);
    const planned = dryRun(guard, CALLER, {
      tool: "create_it",
      args: { ...Object.fromEntries(inputs.map((name) => [name, value])), id: "1" },
    });
    expect(planned.error?.code).not.toBe("schema.unusable");
  });
  await fc.assert(property, runs(300));
  expect(compiled).toBeGreaterThan(50);
});
