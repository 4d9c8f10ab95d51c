import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ERAS, mcpHttp } from "../support/mcp.ts";
import { mock } from "../support/mock.ts";
import { until } from "../support/remit.ts";
import { serve } from "../support/serve.ts";
import { overStdio, project } from "./support.ts";

const ACCEPT = { action: "accept", content: { approve: true } };
const wrap = (body) => `wrap notes { ${overStdio()}; ${body} }`;

test("a wildcard leads out of its grant by neither a query, a fragment nor a parent segment", async () => {
  const { connect, seen } = project(
    wrap(
      'restrict title matches "/notes/*"; can read_note; can read resource "note://a/*.md" "note://b/**.md" "note://c/*"',
    ),
  );
  const client = await connect();
  for (const uri of ["note://a/key#.md", "note://a/key?.md", "note://b/x/key#.md"])
    await expect(client.readResource({ uri })).rejects.toThrow(/guardfile/);
  for (const title of ["/notes/..", "/notes/..\\key"])
    expect((await client.call("read_note", { title })).error.class).toBe("denied");
  expect([seen("resources/read"), seen("tools/call")]).toEqual([[], []]);
  for (const uri of ["note://a/x.md", "note://b/x/y.md", "note://c/x?page=2"])
    expect((await client.readResource({ uri })).contents[0].uri).toBe(uri);
  expect((await client.call("read_note", { title: "/notes/a..b" })).ok).toBe(true);
});

test("without a lock, a misspelt `restrict … matches` blocks the tools", async () => {
  const { run, seen } = project(wrap('restrict ownr matches "acme"; can by_owner'));
  expect((await run("call", "by_owner", "--owner", "other")).stderr).toContain("restrict.binds-nothing");
  expect(seen("tools/call")).toEqual([]);
});

test("`post-call` reads an embedded resource too", async () => {
  const client = await project(
    wrap('can give { post-call text matches "SECRET"; post-call tier matches "top" }'),
  ).connect();
  const give = (text) =>
    client.call("give", { result: { content: [{ type: "resource", resource: { uri: "a://b", text } }] } });
  for (const text of ["SECRET", '{"tier":"top"}']) expect((await give(text)).error.code).toBe("result.denied");
  expect((await give("plain")).ok).toBe(true);
});

test.each(ERAS)("a tool that changes while a person is asked is not called, %s", async (era) => {
  const { connect, root, seen } = project(`confirm "read_note"\n${wrap("can read_note")}`);
  const client = await connect({ era, elicit: () => writeFileSync(join(root, "changed"), "") ?? ACCEPT });
  await client.listTools();
  expect((await client.call("read_note")).error.code).toBe("upstream.changed");
  expect(seen("tools/call")).toEqual([]);
});

test("a grant that is taken away while a person is asked is not used", async () => {
  const upstream = await mock();
  const text = (path) => `confirm "create_note"
    wrap notes { base-url "${upstream.url}"; auth none; can create note { path "${path}" } }`;
  const server = await serve(text("/old"));
  const reloads = () => server.logs().filter((line) => /reloaded/.test(JSON.stringify(line))).length;
  async function elicit() {
    if (reloads() > 0) return ACCEPT;
    writeFileSync(server.file, text("/new"));
    server.child.kill("SIGHUP");
    await until(reloads, "the reload");
    return ACCEPT;
  }
  const client = await mcpHttp(server.url, { elicit });
  expect((await client.call("create_note")).error.code).toBe("approval.mismatch");
  expect((await client.call("create_note")).ok).toBe(true);
  expect(upstream.seen.map(({ url }) => url)).toEqual(["/new"]);
});
