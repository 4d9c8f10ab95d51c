import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { request } from "node:http";
import { createServer } from "node:net";
import { describe, expect, test } from "vitest";
import { ERAS, mcpStdio } from "../support/mcp.ts";
import { STORES } from "../support/postgres.ts";
import { serveProxy, tunnel } from "../support/proxy.ts";
import { atEnd, folder, remit, until } from "../support/remit.ts";
import { serve } from "../support/serve.ts";
import { codeOf, ISSUE, NEW_ISSUE, office, UNTRUSTED } from "./office.ts";

const REFUSE = `${UNTRUSTED}after untrusted { refuse changes }\n`;

describe.each(STORES)("on $name", ({ missing, fresh }) => {
  test.skipIf(missing)(
    "a key's session is one on all nodes, outlives a crash and a reload, and is the operator's to clear",
    async () => {
      const [api, state] = [await office(), await fresh()];
      const text = `${api.wrap}${REFUSE}budget "read_doc" 5\ncache "get_issue" ttl="5m"`;
      const keyOf = async (name) =>
        (await remit(["keys", "create", name, "--tools", "*", "--attended", "--state", state])).stdout.trim();
      const [key, other] = [await keyOf("triage"), await keyOf("other")];
      const [a, b] = await Promise.all([serve(text, { state }), serve(text, { state })]);
      const create = async (node, as = key) => codeOf(await node.call("create_issue", NEW_ISSUE, { key: as }));

      const reads = await Promise.all(
        Array.from({ length: 16 }, (_, at) => [a, b][at % 2].call("read_doc", { name: "x" }, { key })),
      );
      expect([reads.filter(({ status }) => status === 200).length, api.seen.length]).toEqual([5, 5]);
      expect(await create(b)).toBe("ok");
      await a.call("get_issue", ISSUE, { key });
      await a.stop("SIGKILL");
      expect([await create(b), await create(b, other)]).toEqual(["flow.refused", "ok"]);
      writeFileSync(b.file, `${text}\n// edited`);
      b.child.kill("SIGHUP");
      await until(() => b.output.stderr.includes("reloaded"), "the reload");
      expect(await create(b)).toBe("flow.refused");

      await b.call("get_issue", ISSUE, { key });
      expect((await remit(["sessions", "list", "--json", "--state", state])).json).toMatchObject([
        { name: "triage", labels: [{ label: "untrusted", tool: "get_issue" }], counts: { read_doc: 5 } },
      ]);
      expect((await remit(["sessions", "clear", "triag", "--state", state])).error.code).toBe("session.not-found");
      expect((await remit(["sessions", "clear", "triage", "--state", state])).code).toBe(0);
      expect(await create(b)).toBe("ok");
      expect((await b.call("get_issue", ISSUE, { key })).json.coverage).toHaveProperty("cached_seconds");
      expect(await create(b)).toBe("flow.refused");
      expect(api.writes()).toHaveLength(3);
      expect((await remit(["audit", "verify", "--state", state])).code).toBe(0);
    },
  );
});

test("a replay gives the label again, and is neither counted nor refused by the budget that it spent", async () => {
  const [api, state] = [await office(), folder()];
  const key = (await remit(["keys", "create", "k", "--tools", "*", "--attended", "--state", state])).stdout.trim();
  const server = await serve(
    `${api.wrap}label made "create_issue"\nafter made { refuse "send_mail" }\nbudget "create_issue" 1`,
    { state },
  );
  const create = async (id) =>
    codeOf(await server.call("create_issue", NEW_ISSUE, { key, headers: { "idempotency-key": id } }));
  expect([await create("a"), await create("a"), await create("b")]).toEqual(["ok", "ok", "flow.budget"]);
  await remit(["sessions", "clear", "k", "--state", state]);
  expect([await create("a"), codeOf(await server.call("send_mail", {}, { key }))]).toEqual(["ok", "flow.refused"]);
  expect(api.writes()).toHaveLength(1);
});

describe("a session is cleared while a call is under way", () => {
  const RULES = `label private "read_doc" "pages"
after private { refuse "send_mail" }
remember seen from="read_doc" select="url"
require "create_issue" { if title in seen }
action brief { call read_doc { args { name "quick" } }; call list_contact }`;
  const keyIn = async (state) =>
    (await remit(["keys", "create", "k", "--tools", "*", "--attended", "--state", state])).stdout.trim();

  /** An API that answers `url` only once it is released. */
  async function held(url, answer = () => undefined) {
    let release = () => {};
    const released = new Promise((resolve) => (release = resolve));
    const api = await office((request, response) =>
      request.url === url ? released.then(() => answer(response)) : undefined,
    );
    const pages = `wrap site { base-url "${api.url}"; auth none; route pages { method GET; path "/pages/{name}" } }\n`;
    const asked = () => until(() => api.seen.some((one) => one.url === url), "the request");
    return { api, text: api.wrap + pages + RULES, release, asked };
  }

  test.each([
    ["a result", "read_doc", "/docs/slow", undefined],
    ["a failure's body", "read_doc", "/docs/slow", (response) => response.writeHead(500).end("/docs/slow")],
    ["what an action's earlier step read", "brief", "/contacts", undefined],
  ])("%s is withheld, and nothing is remembered of it", async (_, tool, url, answer) => {
    const [{ api, text, release, asked }, state] = [await held(url, answer), folder()];
    const [key, server] = [await keyIn(state), await serve(text, { state })];
    const call = (name, args) => server.call(name, args, { key });
    const reading = call(tool, tool === "brief" ? {} : { name: "slow" });
    await asked();
    await remit(["sessions", "clear", "k", "--state", state]);
    release();
    const { error, json } = await reading;
    expect(error).toMatchObject({ code: "flow.refused", sent: "yes" });
    expect(JSON.stringify(json)).not.toContain("/docs/");
    expect(codeOf(await call("create_issue", { ...NEW_ISSUE, title: "/docs/slow" }))).toBe("flow.refused");
    expect([codeOf(await call("read_doc", { name: "x" })), codeOf(await call("send_mail", {}))]).toEqual([
      "ok",
      "flow.refused",
    ]);
    expect(api.writes()).toEqual([]);
  });

  test("a result with no label is given", async () => {
    const [{ text, release, asked }, state] = [await held("/contacts"), folder()];
    const [key, server] = [await keyIn(state), await serve(text, { state })];
    await server.call("read_doc", { name: "x" }, { key });
    const listing = server.call("list_contact", {}, { key });
    await asked();
    expect((await remit(["sessions", "clear", "k", "--state", state])).code).toBe(0);
    release();
    expect(codeOf(await listing)).toBe("ok");
  });

  test("a labelled route is cut", async () => {
    const [{ api, text, release, asked }, state] = [await held("/pages/slow"), folder()];
    const [key, proxy] = [await keyIn(state), await serveProxy(text, { state })];
    const reading = proxy.send(`${api.url}/pages/slow`, { key });
    await asked();
    await remit(["sessions", "clear", "k", "--state", state]);
    expect((await reading).status).toBe(403);
    release();
    expect((await proxy.send(`${api.url}/pages/slow`, { key })).status).toBe(200);
  });
});

test("the cache does not give a cleared session what a redirect fetched without that redirect's label", async () => {
  const api = await office(({ url }, response) =>
    url === "/docs/moved" ? response.writeHead(302, { location: "/docs/closed" }).end() : undefined,
  );
  const state = folder();
  const rules = `label private "read_doc" { unless name like "open" "moved" }\nafter private { refuse changes }\ncache "read_doc" ttl="5m"`;
  const { call } = await mcpStdio(["guard.kdl", "--session", "s", "--state", state], {
    cwd: folder({ "guard.kdl": api.wrap + rules }),
  });
  const afterReading = async (name) => (await call("read_doc", { name })).ok && codeOf(await call("send_mail", {}));
  expect([await afterReading("open"), await afterReading("open"), await afterReading("moved")]).toEqual([
    "ok",
    "ok",
    "flow.refused",
  ]);
  await remit(["sessions", "clear", "s", "--state", state]);
  expect([await afterReading("open"), await afterReading("moved")]).toEqual(["ok", "flow.refused"]);
  expect(api.seen.filter(({ url }) => url === "/docs/open")).toHaveLength(1);
});

test("a call is a session of its own, unless it names a stored one, which a stdio server can go on with", async () => {
  const api = await office();
  const cwd = folder({ "guard.kdl": api.wrap + REFUSE });
  const call = async (flags, tool, args) =>
    codeOf(await remit(["call", ...flags, "--args", JSON.stringify(args), "guard.kdl", tool], { cwd }));
  await call([], "get_issue", ISSUE);
  expect(await call([], "create_issue", NEW_ISSUE)).toBe("ok");
  expect((await remit(["sessions", "list", "--json"])).json).toEqual([]);
  await call(["--session", "s"], "get_issue", ISSUE);
  expect(await call(["--session", "s", "--dry-run"], "create_issue", NEW_ISSUE)).toBe("flow.refused");
  const client = await mcpStdio(["guard.kdl", "--session", "s"], { cwd });
  expect(codeOf(await client.call("create_issue", NEW_ISSUE))).toBe("flow.refused");
  expect((await remit(["serve", "guard.kdl", "--http", "0", "--session", "s"], { cwd })).error.code).toBe(
    "usage.invalid",
  );
  expect(api.writes()).toHaveLength(1);
});

test.each(ERAS)("a %s client's person is told why, and a waiver does not answer for a block", async (era) => {
  const api = await office();
  const cwd = folder({
    "guard.kdl": `${api.wrap}${UNTRUSTED}confirm "read_doc"\nafter untrusted { confirm changes "read_doc" }`,
  });
  const asked = [];
  let approve = true;
  const elicit = (question) => asked.push(question) && { action: "accept", content: { approve, waive: true } };
  const client = await mcpStdio(["guard.kdl"], { cwd, era, elicit });
  const read = async () => codeOf(await client.call("read_doc", { name: "a" }));
  expect([await read(), await read(), asked.length]).toEqual(["ok", "ok", 1]);
  await client.call("get_issue", ISSUE);
  expect([await read(), await read(), asked.length]).toEqual(["ok", "ok", 3]);
  expect(asked[2].message.split("\n")[0]).toMatch(/^Allow read_doc\? .* untrusted since get_issue \(record \d+\)/);
  expect(asked[2].requestedSchema.properties).not.toHaveProperty("waive");
  expect(codeOf(await client.call("create_issue", NEW_ISSUE))).toBe("ok");
  approve = false;
  const { error } = await client.call("create_issue", NEW_ISSUE);
  expect([error.code, error.details.labels[0].tool, api.writes().length]).toEqual(["approval.refused", "get_issue", 1]);
});

describe("at the proxy", () => {
  async function sink() {
    const got = [];
    const server = createServer((socket) => socket.on("error", () => {}).on("data", (chunk) => got.push(chunk)));
    await once(server.listen(0, "127.0.0.1"), "listening");
    atEnd(() => server.close());
    return { at: `127.0.0.1:${server.address().port}`, got: () => Buffer.concat(got).toString() };
  }

  async function proxied(text) {
    const [api, state] = [await office(), folder()];
    const key = (await remit(["keys", "create", "k", "--tools", "*", "--attended", "--state", state])).stdout.trim();
    const proxy = await serveProxy(api.wrap + REFUSE + text, { state });
    const headers = { "proxy-authorization": `Bearer ${key}` };
    return { proxy, key, headers, read: () => proxy.send(`${api.url}/repos/acme/web/issues/1`, { key }) };
  }

  test("an open tunnel closes before the content arrives", async () => {
    const { at, got } = await sink();
    const { proxy, headers, read } = await proxied(`agent { allow "${at}" }`);
    const { socket } = await tunnel(proxy.url, at, headers);
    socket
      .on("error", () => {})
      .resume()
      .write("before");
    await until(() => got() === "before");
    const closed = once(socket, "close").catch(() => {});
    expect((await read()).status).toBe(200);
    socket.write(" secret");
    await closed;
    expect([got(), (await tunnel(proxy.url, at, headers)).status]).toEqual(["before", 403]);
  });

  test("a tunnel is judged with the label that it gives", async () => {
    const { at } = await sink();
    const { proxy, headers } = await proxied(`agent { allow "${at}" }\nlabel untrusted "tunnel_*"`);
    expect((await tunnel(proxy.url, at, headers)).status).toBe(403);
  });

  test("an upload that is still open is cut, a GET route is held, and the model's is not", async () => {
    const [{ at, got }, model] = [await sink(), await office()];
    const { proxy, key, headers, read } = await proxied(`
      wrap files { base-url "http://${at}"; auth none; route upload { method POST; path "/up" } }
      wrap llm { base-url "${model.url}"; auth none; route model { method POST; path "/v1" }; route packages { method GET; path "/p/{+rest}" } }`);
    const upload = request(proxy.url, {
      method: "POST",
      path: `http://${at}/up`,
      headers: { ...headers, host: at },
      agent: false,
    });
    const answered = once(upload, "response");
    upload.write("before");
    await until(() => got().includes("before"));
    expect((await proxy.send(`${model.url}/p/x`, { key })).status).toBe(200);
    await read();
    upload.end("secret");
    expect([(await answered)[0].statusCode, got().includes("secret")]).toEqual([403, false]);
    expect((await proxy.send(`${model.url}/p/x`, { key })).error.code).toBe("flow.refused");
    expect((await proxy.send(`${model.url}/v1`, { key, body: {} })).status).toBe(200);
  });
});

test("a profile drops the tools of a file that has such rules, and does not serve them without", async () => {
  const files = 'wrap f { root "."; can read file { path "**" } }\n';
  const cwd = folder({ "plain.kdl": files, "ruled.kdl": `${files}budget "read_file" 1` });
  const check = async (file) => (await remit(["check", "--json", "--profile", "service", file], { cwd })).json;
  expect(await check("ruled.kdl")).toMatchObject({
    dropped: [{ grant: "read_file", reason: expect.stringContaining("budget") }],
    ignored: [{ key: "budget", reason: "only a trusted file has rules across calls" }],
  });
  expect((await check("plain.kdl")).ignored).toEqual([]);
});
