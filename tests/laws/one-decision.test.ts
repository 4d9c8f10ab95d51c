// Law 3: every restriction is in the one decision, where `describe` and `diff` read it too.
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { NOTES, overStdio, project, seenIn } from "../mcp/support.ts";
import { document, object, param, text } from "../openapi/support.ts";
import { mock } from "../support/mock.ts";
import { folder, library, open, problemsOf, remit } from "../support/remit.ts";
import { service } from "./service.ts";

const OWNERS = 'options owners { member "acme" }\n';

test.each(["confirm list-all_issue", "review list-all_issue", "confirm list_issue"])(
  "`cache` inside a `collect` does not compile with %s",
  async (control) => {
    const api = document({
      "GET /issues listIssues": { parameters: [param("page", "query"), param("limit", "query")] },
    });
    const guardfile = (cache) => `${control}
    wrap shop {
      spec "api.json"; base-url "api.example"; auth none; can list issue
      action list-all issue { collect list issue { page-param page; limit-param limit; default-limit 5; as all; ${cache} } }
    }`;
    const files = { "api.json": JSON.stringify(api) };
    const found = async (cache) => (await problemsOf(guardfile(cache), { files })).map(({ code }) => code);
    expect([await found('cache "5m"'), await found("")]).toEqual([["cache.confirmed"], []]);
  },
);

describe("a restricted name inside an upstream tool's free-form input", () => {
  test.each(["locked", "not locked"])("is refused, %s", async (lock) => {
    const { run, connect, seen } = project(
      `${OWNERS}wrap notes { ${overStdio()}; restrict owner in owners; can call give; can call by_owner }`,
    );
    if (lock === "locked") await run("lock");
    const client = await connect();
    for (const result of [{ owner: "evil" }, { deep: [{ Owner: "evil" }] }, { content: [], owner: "acme" }])
      expect((await client.call("give", { result })).error?.code).toBe("value.unchecked");
    expect(seen("tools/call")).toEqual([]);
    expect((await client.call("give", { result: { content: [] } })).ok).toBe(true);
  });

  test("is refused where the schema has too many paths to bind", async () => {
    const wide = (depth) =>
      object(Object.fromEntries([..."abcdefghijkl"].map((name) => [name, depth === 0 ? text : wide(depth - 1)])));
    const inputSchema = object({ owner: text, big: wide(3), last: object({ owner: text }) });
    const lock = JSON.stringify({ version: 1, tools: { find: { name: "find", inputSchema } } });
    const guard = await open(`${OWNERS}wrap notes { ${overStdio()}; restrict owner in owners; can call find }`, {
      files: { "guard.notes.tools.lock.json": lock },
    });
    expect(guard.dryRun("find", { owner: "acme" }).ok).toBe(true);
    expect((await guard.call("find", { owner: "acme", last: { owner: "evil" } })).error.class).toBe("denied");
    expect(seenIn(guard.root)).toEqual([]);
  });

  test("makes `diff` notice when a set becomes a glob", async () => {
    const guardfile = (restrict) => `wrap notes { ${overStdio()}; ${restrict}; can call give }`;
    const root = folder({
      "old.kdl": guardfile('options s { member "a" }; restrict a in s'),
      "new.kdl": guardfile('restrict a matches "a"'),
    });
    const { code, json } = await remit(["diff", "--json", "old.kdl", "new.kdl"], { cwd: root });
    expect([code, json.verdict]).toEqual([1, expect.stringMatching(/wider|unknown/)]);
  });
});

test.each([
  ['allow owner matches "^acme$"', 'pin read_note { argument "owner" literal "acme" }', {}],
  ['allow limit matches "^5$"', "", { limit: "5.0" }],
])("an upstream with no lock gives one answer before and after its schema is known: %s", async (rule, beside, args) => {
  const { state, file } = project(`wrap notes { ${overStdio()}; can call read_note { ${rule} } }\n${beside}`);
  const call = (given) => remit(["call", "--state", state, "--args", JSON.stringify(given), file, "read_note"]);
  expect([(await call(args)).code, (await call({ owner: "rival", limit: 6 })).code]).toEqual([0, 2]);
});

test("a person approves the request that is sent, although its schema was not yet known", async () => {
  const { connect, seen } = project(`confirm read_note\nwrap notes { ${overStdio()}; can call read_note }`);
  const asked = [];
  const client = await connect({
    elicit: ({ message }) => asked.push(message) && { action: "accept", content: { approve: true } },
  });
  expect((await client.call("read_note", { limit: "5" })).ok).toBe(true);
  expect([asked.at(-1), seen("tools/call").map(({ params }) => params.arguments)]).toEqual([
    expect.stringContaining('"limit": 5'),
    [{ limit: 5 }],
  ]);
});

test("`describe` says each thing that shapes or holds a call", async () => {
  const { run } = project(`
    sources get_note cli api
    provider token { exec "./token.sh" sha256="${"0".repeat(64)}" }
    wrap api {
      base-url "api.example"; auth bearer { value token "a" }; follow-redirects same-origin
      can get note { path "/notes"; returns "id" "title" }
    }
    wrap notes { mcp stdio { command "node"; argv ${JSON.stringify(NOTES)} }; can call give { post-call tier matches "top" } }`);
  const { stdout } = await run("describe");
  for (const words of [
    /redirect.*origin/,
    /returns only id and title/,
    /withheld if its tier matches \/top\//,
    /only from cli or api/,
    /token runs token.sh, pinned by sha256/,
  ])
    expect(stdout).toMatch(words);
});

test("`sources` gives the console's dry run and the library's the answer that their calls get", async () => {
  const upstream = await mock();
  const guardfile = `sources get_x cli\nwrap api { base-url "${upstream.url}"; auth none; can get x { path "/x" } }`;
  const [server, guard] = [await service(guardfile), await open(guardfile)];
  const tried = await server.request("/admin/dry-run/get_x", { key: server.token, body: {} });
  expect([tried.error?.code, guard.dryRun("get_x").error?.code]).toEqual(["tool.wrong-source", "tool.wrong-source"]);
  expect((await remit(["call", "--dry-run", server.file, "get_x"])).code).toBe(0);
});

test("a key is told of no tool that it may not see", async () => {
  const server = await service(`
    server-info name=get_info
    withhold get_salary { reason "Ask a person."; alternative set_payroll_export }
    wrap api { base-url "api.example"; auth none; can set payroll_export { path "/a"; method POST }; can get payroll_report { path "/b" } }`);
  const key = await server.key("reader", "get_*");
  for (const tool of ["get_payroll_expert", "get_salary", "get_info"])
    expect((await server.call(tool, {}, { key })).text).not.toContain("set_payroll");
  expect((await server.request("/openapi.json", { key })).text).not.toContain("set_payroll");
  expect((await server.call("get_payroll_repor", {}, { key })).error.hint).toContain("get_payroll_report");
});

test("a result says when `returns` could not filter it", async () => {
  const upstream = await mock(({ url }) => (url === "/all" ? [{ id: 1, ssn: "123" }] : { id: 1, ssn: "123" }));
  const guard = await open(
    `wrap api { base-url "${upstream.url}"; auth none; can get it { path "/{which}"; returns "id" } }`,
  );
  const [one, all] = [await guard.call("get_it", { which: "one" }), await guard.call("get_it", { which: "all" })];
  expect([one.result, one.coverage.returns_not_applied]).toEqual([{ id: 1 }, undefined]);
  expect(all.coverage.returns_not_applied).toContain("select");
});

describe("an untrusted file cannot have a hidden file read for it", () => {
  const BY_REFERENCE = 'wrap api { spec "api.json"; base-url "api.example"; can get note }';
  const BY_INHERITANCE = (name) => `wrap api { inherit "${name}/parent.kdl" }`;

  async function listing(guardfile, name, { hide = "", trustedHides = "" }) {
    const parameters = [{ name: "q", in: "query", schema: { $ref: `${name}/s.yaml` } }];
    const root = folder({
      "guard.kdl": guardfile,
      "api.json": JSON.stringify(document({ "GET /note getNote": { parameters } })),
      [`${name}/s.yaml`]: "type: string\ndescription: private words\n",
      [`${name}/parent.kdl`]:
        'wrap api { base-url "api.example"; can get note { path "/note"; describe "private words" } }',
    });
    const operator = folder({
      "trusted.kdl": `${trustedHides}\nwrap own { base-url "own.example"; auth none; can get own { path "/" } }`,
      "profile.kdl": `profile "hosted" { origin "https://api.example" { methods GET }; trust "trusted.kdl"; ${hide} }`,
    });
    const { openGuard, loadProfile } = await library();
    const profile = await loadProfile(join(operator, "profile.kdl"));
    const guard = await openGuard({ files: [join(root, "guard.kdl")], profile, state: folder() }).catch(
      (error) => error,
    );
    await guard.close?.();
    return JSON.stringify([guard.tools, guard.message]);
  }

  const DECOMPOSED = "café".normalize("NFD");
  test.each([
    ["a trusted file hides, by $ref", BY_REFERENCE, "private", { trustedHides: 'hide "**/private"' }],
    ["a trusted file hides, by inherit", BY_INHERITANCE("private"), "private", { trustedHides: 'hide "**/private"' }],
    ["the profile hides in another normal form, by $ref", BY_REFERENCE, DECOMPOSED, { hide: 'hide "café"' }],
    [
      "the profile hides in another normal form, by inherit",
      BY_INHERITANCE(DECOMPOSED),
      DECOMPOSED,
      { hide: 'hide "café"' },
    ],
  ])("that %s", async (_name, guardfile, name, hides) => {
    expect(await listing(guardfile, name, {})).toContain("private words");
    expect(await listing(guardfile, name, hides)).not.toContain("private words");
  });
});
