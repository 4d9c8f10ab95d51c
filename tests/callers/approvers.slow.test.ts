// People whose role approves: they answer others' questions, and can do nothing else of the operator's.
import { get } from "node:http";
import { chromium } from "playwright-core";
import { describe, expect, test } from "vitest";
import { createKey, forged, notes, notesUpstream } from "../service/support.ts";
import { browser, issuer } from "../support/issuer.ts";
import { CHROMIUM } from "../support/needs.ts";
import { atEnd } from "../support/remit.ts";
import { serveCallers } from "./support.ts";

const CALLERS = 'role eng { claim groups eng; claim scope read; tools "*"; attended }';
const ROLES = `${CALLERS}\nrole approver { claim groups security; claim scope approve; approves }`;
const [ENG, SECURITY] = [
  { groups: ["eng"], scope: "read" },
  { groups: ["security"], scope: "approve" },
];
const claims = { sam: { groups: ["security"] }, ann: { groups: ["eng"] } };
const [company, upstream] = [await issuer({ claims, scopes: ["read", "approve"] }), await notesUpstream()];
const guard = notes(upstream.url, { beside: 'confirm "create_note" message="File this note?"\nreview "get_note"' });
const server = await serveCallers(company, guard, CALLERS, { scope: "" });
const { tokenOf, nameOf } = server;
const [ann, sam] = [await tokenOf("ann", ENG), await tokenOf("sam", SECURITY)];
const create = (key) => server.call("create_note", { shelf: "red", text: "The sum is off." }, { key });
const waitingFor = async (key) => (await server.request("/admin/approvals", { key })).json;

test("questions wait, and the page opens to other hosts, only once a role approves", async () => {
  const page = () => forged(`${server.url}/console`, { headers: { "x-forwarded-for": "192.0.2.1" } });
  expect([(await create(ann)).error.code, (await page()).code]).toEqual([
    "approval.unavailable",
    "operator.not-loopback",
  ]);
  expect(await server.reload(ROLES)).toBe("reloaded");
  expect((await page()).status).toBe(200);
  const call = create(ann);
  await server.answer((await server.questionOf("ann")).id, false);
  expect((await call).error.code).toBe("approval.refused");
});

test("an agent's client is not told to ask for the scope that approves", async () => {
  expect((await server.request("/.well-known/oauth-protected-resource")).json.scopes_supported).toEqual(["read"]);
  expect((await create()).headers.get("www-authenticate")).toMatch(/scope="read"$/);
});

test("an approver signs in, and answers under their own name", async () => {
  const { url } = await browser("sam")(`${server.url}/sign-in`, (next) => next.includes("/console"));
  const [key, sent] = [new URL(url).hash.replace("#token=", ""), upstream.seen.length];
  for (const approve of [false, true]) {
    const call = create(ann);
    const { id } = await server.questionOf("ann");
    expect(await waitingFor(key)).toMatchObject([{ id, principal: nameOf("ann") }]);
    expect(upstream.seen).toHaveLength(sent);
    await server.answer(id, approve, key);
    expect((await call).error?.code).toBe(approve ? undefined : "approval.refused");
  }
  expect(upstream.seen).toHaveLength(sent + 1);
  expect((await server.audit("--tool", "create_note")).slice(-2)).toMatchObject([
    { principal: nameOf("ann"), decision: "deny", note: `refused: ${nameOf("sam")}` },
    { principal: nameOf("ann"), decision: "allow", approval: nameOf("sam") },
  ]);
});

test.each([
  ["call", create],
  ["held result", (key) => server.call("get_note", { id: "1" }, { key })],
])("an approver neither sees nor answers their own %s", async (_name, make) => {
  // The agent's token and the browser's are two, of one person.
  const [call, key] = [make(await tokenOf("tia", ENG)), await tokenOf("tia", SECURITY)];
  const { id } = await server.questionOf("tia");
  expect([await waitingFor(key), (await server.request("/admin/status", { key })).json.waiting]).toEqual([[], 0]);
  for (const approve of [true, false]) expect((await server.answer(id, approve, key)).error.code).toBe("approval.own");
  expect((await server.answer(id, true, sam)).status).toBe(200);
  expect((await call).status).toBe(200);
});

test("an approver has no Try, no route of the operator's, and no tool", async () => {
  const sent = upstream.seen.length;
  const gets = ["access", "activity", "sessions", "chart", "chain", "sets/shelves", "actions", "describe"];
  const posts = ["dry-run/list_note", "send/list_note", "runs/any", "unlock"];
  for (const path of [...gets, ...posts]) {
    const body = posts.includes(path) ? { shelf: "red" } : undefined;
    expect([path, (await server.request(`/admin/${path}`, { key: sam, body })).status]).toEqual([path, 401]);
    expect((await server.request(`/admin/${path}`, { key: server.token, body: body && {} })).status).not.toBe(401);
  }
  expect((await server.request("/metrics", { key: sam })).error.code).toBe("role.none");
  for (const path of ["/mcp", "/api/list_note"])
    expect((await server.request(path, { key: sam, body: {} })).error.code).toBe("role.none");
  expect(upstream.seen).toHaveLength(sent);
});

test("nobody else sees or answers a question, and from another host only an approver does", async () => {
  const [call, sent] = [create(ann), upstream.seen.length];
  const { id } = await server.questionOf("ann");
  const others = [
    [await tokenOf("bo", ENG), "role.none"],
    [await tokenOf("sam", { ...SECURITY, scope: "read" }), "role.none"],
    [await tokenOf("sam", { ...SECURITY, exp: 1 }), "token.invalid"],
    [await createKey(server.state, "ci", "--tools", "*", "--attended"), "operator.token"],
    ["", "operator.token"],
  ];
  for (const [key, code] of others)
    expect([(await waitingFor(key)).error.code, (await server.answer(id, true, key)).error.code]).toEqual([code, code]);
  expect(await browser("ann")(`${server.url}/sign-in`)).toMatchObject({
    status: 403,
    text: expect.stringContaining("no role"),
  });
  const fromAfar = (key) =>
    forged(`${server.url}/admin/approvals/${id}`, {
      headers: { "x-forwarded-for": "192.0.2.1", authorization: `Bearer ${key}` },
      body: '{"approve":true}',
    });
  expect((await fromAfar(server.token)).status).toBe(401);
  expect(upstream.seen).toHaveLength(sent);
  expect([(await fromAfar(sam)).status, (await call).status]).toEqual([200, 200]);
});

describe.skipIf(!CHROMIUM)("the page (needs Chromium)", () => {
  test("an approver signs in, answers, and is signed out when the role is gone", async () => {
    // The browser can find no host but this one.
    const args = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"];
    const program = await chromium.launch({ executablePath: CHROMIUM, args });
    atEnd(() => program.close());
    const [page, complaints] = [await program.newPage({ viewport: { width: 1000, height: 520 } }), []];
    page.on("pageerror", (error) => complaints.push(error.message));
    await page.context().addCookies([{ name: "account", value: "sam", url: company.url }]);
    const signIn = page.getByRole("link", { name: "Sign in" });
    await page.goto(`${server.url}/console#try`);
    await signIn.waitFor();
    await signIn.click();
    await page.getByText("Your own calls go to another approver").waitFor();
    await page.getByText(`Signed in as ${nameOf("sam")}`).waitFor();
    expect([page.url(), await page.getByRole("link").count()]).toEqual([`${server.url}/console`, 0]);

    const call = create(ann);
    await page.getByText("File this note?", { exact: true }).waitFor();
    await page.getByRole("button", { name: "Approve" }).click();
    expect((await call).status).toBe(200);

    await page.getByRole("button", { name: "Sign out" }).click();
    await signIn.click();
    await page.getByText("Nothing is waiting").waitFor();
    await server.reload(ROLES.replace("groups security", "groups audit"));
    await page.getByText("Your account has no role that approves").waitFor();
    expect([await page.getByText("Waiting for you").count(), complaints]).toEqual([0, []]);
  });
});

test("one address that floods the sign-in is turned away, and keeps nobody else out", async () => {
  const own = await serveCallers(company, guard, ROLES, { scope: "" });
  const ask = (path, headers) =>
    new Promise((resolve) =>
      get(own.url + path, { localAddress: "127.0.0.2", headers }, (reply) => resolve(reply.resume())),
    );
  const {
    location,
    "set-cookie": [cookie],
  } = (await ask("/sign-in")).headers;
  const answer = new URLSearchParams({ state: new URL(location).searchParams.get("state"), error: "access_denied" });
  const statuses = [];
  for (let step = 0; step < 300; step++)
    statuses.push((await ask(`/sign-in/callback?${answer}`, { cookie: cookie.split(";")[0] })).statusCode);
  expect(statuses.slice(-2)).toEqual([409, 429]);
  const { url } = await browser("sam")(`${own.url}/sign-in`, (next) => next.includes("/console"));
  expect(url).toContain("/console#token=");
});
