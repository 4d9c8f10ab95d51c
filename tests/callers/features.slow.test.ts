// Where callers and logins meet the other features: nothing outlasts the role or the login that allowed it.
import { expect, test } from "vitest";
import { latch } from "../state/support.ts";
import { browser, issuer, protectedServer } from "../support/issuer.ts";
import { mcpHttp } from "../support/mcp.ts";
import { mock } from "../support/mock.ts";
import { until } from "../support/remit.ts";
import { listening } from "../support/serve.ts";
import { serveCallers } from "./support.ts";

const [ENG, GUEST] = [{ groups: ["eng"] }, { groups: ["guest"] }];
const [company, theirs] = [await issuer({ claims: { ann: ENG, bo: ENG } }), await issuer()];
const upstream = await protectedServer(theirs);
const slow = latch();
const open = await mock(async ({ url }) => {
  if (url === "/slow") await slow.opened;
  return { text: url === "/long" ? "line ".repeat(40_000) : "the payment is overdue" };
});
const server = await serveCallers(
  company,
  `wrap api {
    base-url "${upstream.url}/api"
    auth oauth per-caller=#true
    can get profile { path "/profile" }
    can get me { path "/me" }
  }
  wrap open {
    base-url "${open.url}"
    auth none
    can get notice { path "/notices/{id}" }
    can get report { path "/long" }
    can get slow { path "/slow" }
    can get draft { path "/draft" }
  }
  review "get_draft"
  cache "get_profile" ttl="5m"
  action later { call get_slow { as first }; call get_me }
  action mine { call get_me }
  cache "mine" ttl="5m"`,
  'role eng { claim groups eng; tools "*"; attended }\nrole guest { claim groups guest; tools "get_notice" }',
  { args: ["--for", "claude-code"] },
);
const [ann, annAsGuest] = [await server.tokenOf("ann", ENG), await server.tokenOf("ann", GUEST)];
const link = `${server.url}/login/api`;

/** `sub` signs in at the company, and `account` at the upstream. */
async function signIn(sub, account) {
  const mine = browser(sub);
  const there = await mine(link, (url) => url.startsWith(theirs.url));
  const back = await browser(account)(there.url, (url) => url.startsWith(server.url));
  expect((await mine(back.url)).status).toBe(200);
}

test.each(["get_profile", "mine"])("the cache of %s ends with the login that filled it", async (tool) => {
  const seenAs = () => server.call(tool, {}, { key: ann }).then(({ json, error }) => error?.code ?? json.result.sub);
  upstream.served.length = 0;
  await signIn("ann", "work");
  expect([await seenAs(), await seenAs()]).toEqual(["work", "work"]);
  await signIn("ann", "home");
  expect([await seenAs(), await seenAs()]).toEqual(["home", "home"]);
  await server.cli("logout", server.file, "--caller", server.nameOf("ann"));
  expect([await seenAs(), upstream.served]).toEqual(["login.required", ["work", "home"]]);
});

test("a logout by a person's short name says how a person is named", async () => {
  const { stdout, stderr } = await server.cli("logout", server.file, "--caller", "ann");
  expect([stdout, stderr]).toEqual(["there was no login\n", expect.stringContaining("ISSUER#SUB")]);
});

test("a logout that names no caller says that theirs stay", async () => {
  expect((await server.cli("logout", server.file)).stderr).toContain("--caller");
});

test("what a stranger gives as the code of a sign-in is not masked in other people's results", async () => {
  for (const code of ["overdue", "get_notice"]) {
    const stranger = browser();
    const { url } = await stranger(`${server.url}/sign-in`, (next) => next.startsWith(company.url));
    const answer = new URLSearchParams({ code, state: new URL(url).searchParams.get("state"), iss: company.url });
    expect((await stranger(`${server.url}/sign-in/callback?${answer}`)).text).toContain("invalid_grant");
  }
  expect((await server.call("get_notice", { id: "1" }, { key: ann })).json.result.text).toBe("the payment is overdue");
  expect((await server.audit()).at(-1).tool).toBe("get_notice");
});

test("a code that the issuer repeats in its refusal is not shown", async () => {
  const [mine, { handle }] = [browser("ann"), company];
  const { url } = await mine(link, (next) => next.includes("/sign-in/callback"));
  const code = new URL(url).searchParams.get("code");
  company.handle = (_request, response) =>
    response.writeHead(400).end(JSON.stringify({ error: "invalid_grant", error_description: `no code ${code}` }));
  const { text } = await mine(url).finally(() => Object.assign(company, { handle }));
  expect([text.includes("no code"), text.includes(code.slice(0, 12))]).toEqual([true, false]);
});

test("a run is not shown to, or cancelled by, a token of its person that lacks its tool", async () => {
  const path = (await server.request("/runs", { key: ann, body: { tool: "get_report" } })).headers.get("location");
  await until(async () => (await server.request(path, { key: ann })).json.status === "succeeded");
  expect((await server.request(path, { key: annAsGuest })).status).toBe(404);
  expect((await server.request(`${path}/cancel`, { key: annAsGuest, body: {} })).status).toBe(404);
});

test("nor is a later page, which a renewed token gets", async () => {
  const call = async (token, name, args) =>
    (await (await mcpHttp(server.url, { token })).callTool({ name, arguments: args })).content[0].text;
  const { tool, ...next } = JSON.parse(await call(ann, "get_report", {})).coverage.next;
  expect(await call(await server.tokenOf("ann", { ...ENG, jti: "new" }), tool, next)).toContain('"page":2');
  for (const token of [annAsGuest, await server.tokenOf("bo", ENG)])
    expect(await call(token, tool, next)).toContain("page.unknown");
});

test("nor a result that waits for the client's answer", async () => {
  const _meta = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": { elicitation: { form: {} } },
  };
  const headers = { "mcp-protocol-version": "2026-07-28", "mcp-method": "tools/call", "mcp-name": "get_draft" };
  const call = (key, more) => {
    const body = { jsonrpc: "2.0", id: 1, method: "tools/call", params: { name: "get_draft", _meta, ...more } };
    return server.request("/mcp", { key, headers, body });
  };
  const { requestState } = (await call(ann)).json.result;
  const round = { requestState, inputResponses: { approval: { action: "accept", content: { approve: true } } } };
  expect((await call(annAsGuest, round)).text).toContain("no call waits");
  expect((await call(await server.tokenOf("ann", { ...ENG, jti: "new" }), round)).text).toContain("overdue");
});

test("a caller's token that its agent puts in a call is not in the audit log", async () => {
  await server.call("get_notice", { id: ann }, { key: ann });
  await server.call("get_notice", { id: `Bearer ${ann}` }, { key: ann });
  const records = (await server.audit("--tool", "get_notice")).slice(-2);
  expect(records.map(({ target }) => target)).toEqual(Array(2).fill(expect.stringContaining("/notices/")));
  expect(JSON.stringify(records)).not.toContain(ann.split(".")[2]);
});

test("a run that another process takes up has its own person's login, or else their link", async () => {
  await signIn("bo", "bo");
  const keys = [ann, await server.tokenOf("bo", ENG)];
  const runs = await Promise.all(keys.map((key) => server.request("/runs", { key, body: { tool: "later" } })));
  await until(() => open.seen.filter(({ url }) => url === "/slow").length === 2);
  await server.stop();
  slow.open();
  const flags = ["--http", "0", "--state", server.state, "--callers", "callers.kdl"];
  const next = await listening(["serve", server.file, ...flags], { cwd: server.root });
  const endOf = (n) =>
    until(async () => {
      const { json } = await next.request(runs[n].headers.get("location"), { key: keys[n] });
      return json.result ?? json.error;
    });
  expect([(await endOf(0)).hint, (await endOf(1)).sub]).toEqual([expect.stringContaining(link), "bo"]);
});
