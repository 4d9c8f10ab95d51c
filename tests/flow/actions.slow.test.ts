// Actions under the rules across calls.
import { expect, test, vi } from "vitest";
import { diffGuards } from "../../src/review/diff/compare.ts";
import { searchLeaks } from "../../src/review/flow/leaks.ts";
import { Fit } from "../../src/serve/mcp/fit/index.ts";
import { latch, stateAt } from "../state/support.ts";
import { mcpStdio } from "../support/mcp.ts";
import { folder, open, remit, until } from "../support/remit.ts";
import { guardOf } from "../support/review.ts";
import { listening, serve } from "../support/serve.ts";
import { COLLEAGUES, codeOf, ISSUE, office, UNTRUSTED } from "./office.ts";

const GET = "call get_issue { args { owner acme; repo web; number 1 } }";
const CREATE = "call create_issue { args { owner acme; repo web; title t } }";
const ACTIONS = `${UNTRUSTED}
  action look { ${GET} }
  action answer { ${GET}; call send_mail }
  action tell { input to; call send_mail { args { to $to } } }
  action announce { input to; call tell { args { to $to } }; call list_contact }
  action both { input to; call send_mail { args { to $to } }; ${CREATE} }\n`;
const [ANN, EVE] = [{ to: "ann@corp.example" }, { to: "eve@other.example" }];

async function guarded(rules) {
  const api = await office();
  const guard = await open(api.wrap + ACTIONS + rules);
  /** `ok`, or the code, with the step at which it came. */
  const outcome = async (tool, args) => {
    const { error } = await guard.call(tool, args);
    return [codeOf({ error }), error?.details.step].filter(Boolean).join(" at ");
  };
  return { api, guard, outcome };
}

test("a step gives its label, which holds the next step, and later the action at its start", async () => {
  const { api, guard, outcome } = await guarded("after untrusted { confirm changes }");
  expect([await outcome("tell", EVE), await outcome("answer"), await outcome("answer"), await outcome("look")]).toEqual(
    ["ok", "approval.unavailable at send_mail", "approval.unavailable", "ok"],
  );
  expect((await guard.call("send_mail")).error.details.labels).toMatchObject([{ tool: "get_issue" }]);
  expect(api.writes()).toHaveLength(1);
});

test("one approval covers what a block would ask of the steps, at any depth, and a refuse still holds", async () => {
  const [api, asked] = [await office(), []];
  const rules = 'confirm "answer"\nafter untrusted { confirm changes; refuse "create_issue" }';
  const elicit = ({ message }) => asked.push(message.split("?")[0]) && { action: "accept", content: { approve: true } };
  const client = await mcpStdio(["guard.kdl"], { cwd: folder({ "guard.kdl": api.wrap + ACTIONS + rules }), elicit });
  expect([codeOf(await client.call("answer")), codeOf(await client.call("announce", EVE))]).toEqual(["ok", "ok"]);
  expect((await client.call("both", EVE)).error).toMatchObject({
    code: "flow.refused",
    details: { step: "create_issue", completed: ["send_mail"] },
  });
  expect([asked, api.writes()]).toEqual([["Allow answer", "Allow announce", "Allow both"], Array(3).fill("/mail")]);
});

test.each([
  ["send_mail", "approval.unavailable at send_mail", "approval.unavailable"],
  ["tell", "approval.unavailable at tell", "approval.unavailable"],
  ["announce", "approval.unavailable", "approval.unavailable"],
])("an exception on %s lets through what it names, and no more", async (excepted, stranger, mixed) => {
  const { api, outcome } = await guarded(
    `${COLLEAGUES}after untrusted { confirm changes; except "${excepted}" { if to in colleagues } }`,
  );
  await outcome("look");
  expect([await outcome("announce", ANN), await outcome("announce", EVE), await outcome("both", ANN)]).toEqual([
    "ok",
    stranger,
    mixed,
  ]);
  expect(api.seen.filter(({ method }) => method === "POST")).toMatchObject([{ body: '{"to":["ann@corp.example"]}' }]);
});

test("an action's exception lifts its own block alone", async () => {
  const { api, outcome } = await guarded(`${COLLEAGUES}
    after untrusted { confirm changes; except "tell" { if to in colleagues } }
    after untrusted { confirm "send_mail" }`);
  await outcome("look");
  expect([await outcome("tell", ANN), api.writes()]).toEqual(["approval.unavailable at send_mail", []]);
});

test("steps spend budgets, fill sets and meet requirements as direct calls do", async () => {
  const { api, outcome } = await guarded(`budget "send_mail" 1
    remember contacts from="list_contact" select="[].email"
    require "send_mail" { if to in contacts }
    action first { call list_contact { as all }; call tell { args { to "$all[0].email" } } }`);
  expect([await outcome("tell", { to: "cy@friend.example" }), await outcome("first"), await outcome("first")]).toEqual([
    "flow.refused at send_mail",
    "ok",
    "flow.budget at send_mail",
  ]);
  expect(api.writes()).toHaveLength(1);
});

test("check finds a way that lies in an action's steps", async () => {
  const { wrap } = await office();
  const senders = async (rules) =>
    searchLeaks(
      await guardOf(`${wrap}${ACTIONS}label private "read_doc"\nafter untrusted { confirm changes; ${rules} }`),
    ).leaks.map(({ sender }) => sender.map(({ name }) => name).join(" "));
  expect(await senders("")).toEqual([]);
  expect(await senders('except "announce" { free to }')).toContain("announce tell send_mail");
});

test("check judges an action once, though it reads and then sends", async () => {
  const { wrap } = await office();
  const READ = "call read_doc { args { name plan } }";
  const leaks = async (steps, rules) =>
    searchLeaks(
      await guardOf(`${wrap}${UNTRUSTED}label private "read_doc"\naction share { ${steps} }
        after untrusted private { confirm changes; except "share" }\n${rules}`),
    ).leaks.map(({ calls }) => calls.map(([{ name }]) => name).join(" "));
  const REFUSE = 'after private { refuse "share" }';
  expect(await leaks(`${READ}; call send_mail`, REFUSE)).toEqual(["get_issue share"]);
  expect(await leaks(`call send_mail; ${READ}`, REFUSE)).toEqual([]);
  expect(await leaks(`${READ}; call send_mail`, `${REFUSE}\nafter untrusted private { confirm "send_mail" }`)).toEqual(
    [],
  );
});

test.each([
  ["the same labels", 'after untrusted { confirm "send_mail" }'],
  ["more labels", 'after untrusted private { confirm "send_mail" }'],
])("diff calls it wider when a step's block, of %s, joins one that its action lifts", async (_name, block) => {
  const { wrap } = await office();
  const guardWith = (held, more = "") =>
    guardOf(`${wrap}${ACTIONS}${COLLEAGUES}label private "read_doc"
      after untrusted { confirm ${held}; except "tell" { if to in colleagues } }\n${more}`);
  const [apart, joined] = [await guardWith('"tell" "send_mail"', block), await guardWith('"tell" "send_mail"')];
  const verdicts = [diffGuards(apart, joined), diffGuards(joined, apart), diffGuards(apart, apart)];
  expect(verdicts.map(({ verdict }) => verdict)).toEqual(["wider", "narrower", "same"]);
});

test("a client that cannot be asked is told where a step's question waits", async () => {
  const guard = await guardOf(`${(await office()).wrap}${ACTIONS}confirm "send_mail"`);
  const messagesOf = async (tool) => {
    const messages = [];
    const call = async ({ progress }) => {
      progress({ progress: 1, message: "step 2" });
      vi.advanceTimersByTime(10_000);
      return { ok: false };
    };
    await new Fit("codex").call({ guard, call }, { progress: ({ message }) => messages.push(message) }, { tool });
    return messages.slice(1);
  };
  vi.useFakeTimers();
  const [asking, silent] = [await messagesOf("answer"), await messagesOf("look").finally(vi.useRealTimers)];
  expect(asking).toEqual(Array(2).fill(expect.stringMatching(/^step 2\. If [^.]* remit approvals list$/)));
  expect(silent).toEqual(["step 2", "step 2"]);
});

async function served(rules, answer) {
  const [api, state] = [await office(answer), folder()];
  const store = stateAt(state);
  const key = await store.keys.create("k", { tools: ["*"], attended: true });
  let server = await serve(api.wrap + ACTIONS + rules, { state });
  const { file } = server;
  return {
    api,
    call: (tool, args, headers) => server.call(tool, args, { key, headers }),
    start: async (tool, args) => (await server.request("/runs", { key, body: { tool, args } })).json,
    ended: (id) =>
      until(async () => {
        const { json } = await server.request(`/runs/${id}`, { key });
        return ["succeeded", "failed"].includes(json.status) && json;
      }),
    clear: () => remit(["sessions", "clear", "k", "--state", state]),
    crash: () => server.stop("SIGKILL"),
    async restart() {
      server = await listening(["serve", file, "--http", "0", "--state", state]);
    },
  };
}

test("a cached or replayed action gives its steps' labels, and an old run's result is withheld", async () => {
  const { api, call, start, ended, clear } = await served(
    'cache "look" ttl="5m"\nafter untrusted { refuse "create_issue" }',
  );
  const create = async () => codeOf(await call("create_issue", { owner: "a", repo: "b" }));
  const keyed = { "idempotency-key": "1" };
  const [run, plain] = [await start("look"), await start("tell", EVE)];
  expect((await ended(run.id)).result.number).toBe(7);
  await ended(plain.id);
  await call("answer", {}, keyed);
  const before = api.seen.length;

  await clear();
  expect(await ended(run.id)).toMatchObject({ error: { code: "flow.refused" } });
  expect([(await ended(run.id)).result, (await ended(plain.id)).result.number, await create()]).toEqual([
    undefined,
    7,
    "ok",
  ]);
  expect([(await call("look")).json.coverage.cached_seconds >= 0, await create()]).toEqual([true, "flow.refused"]);
  await clear();
  expect([codeOf(await call("answer", {}, keyed)), await create()]).toEqual(["ok", "flow.refused"]);
  expect(api.seen.length).toBe(before + 1);
});

test("a replay gives the label of the redirect that its result came from", async () => {
  const { api, call, clear } = await served(
    'label private "read_doc" { unless name like "open" "moved" }\nafter private { refuse changes }',
    ({ url }, response) =>
      url === "/docs/moved" ? response.writeHead(302, { location: "/docs/closed" }).end() : undefined,
  );
  const afterReading = async (name) =>
    codeOf(await call("read_doc", { name }, { "idempotency-key": name })) === "ok" &&
    codeOf(await call("send_mail", {}));
  expect([await afterReading("open"), await afterReading("moved")]).toEqual(["ok", "flow.refused"]);
  await clear();
  expect([await afterReading("open"), await afterReading("moved")]).toEqual(["ok", "flow.refused"]);
  expect(api.seen.filter(({ method }) => method === "GET")).toHaveLength(3);
});

test("the cache does not answer for a step that has a rule of its own", async () => {
  const { guard, outcome } = await guarded('cache "look" ttl="5m"\nbudget "get_issue" 1');
  expect(guard.warnings.map(({ code }) => code)).toContain("flow.uncached");
  expect([await outcome("look"), await outcome("look")]).toEqual(["ok", "flow.budget at get_issue"]);
});

/** Keeps the first request for the contacts waiting for ever. */
function hangingOnce() {
  let first = true;
  return ({ url }) => {
    if (url !== "/contacts" || !first) return undefined;
    first = false;
    return latch().opened;
  };
}

test("a resumed action is not counted twice, nor held by the labels that it gave", async () => {
  const { api, call, start, ended, crash, restart } = await served(
    `action long { ${CREATE}; ${GET}; call list_contact; call send_mail }
    budget "long" 1; budget "create_issue" 1; budget "send_mail" 1
    after untrusted { refuse "long" }`,
    hangingOnce(),
  );
  const { id } = await start("long");
  await until(() => api.seen.length === 3);
  await crash();
  await restart();
  expect((await ended(id)).status).toBe("succeeded");
  expect([api.writes(), codeOf(await call("send_mail"))]).toEqual([["/repos/acme/web/issues", "/mail"], "flow.budget"]);
});

test("clearing the session does not free the later steps of an action from what it has read", async () => {
  const { api, start, ended, crash, restart, clear, call } = await served(
    `action long { ${GET}; call list_contact; call send_mail }\nafter untrusted { refuse "send_mail" }`,
    hangingOnce(),
  );
  const { id } = await start("long");
  await until(() => api.seen.length === 2);
  await crash();
  await clear();
  await restart();
  expect([(await ended(id)).status, api.writes(), codeOf(await call("get_issue", ISSUE))]).toEqual([
    "failed",
    [],
    "ok",
  ]);
});

test("nor does clearing it while the action runs", async () => {
  const { open: answer, opened } = latch();
  const { api, start, ended, clear } = await served(
    `action long { ${GET}; call list_contact; call send_mail }\nafter untrusted { refuse "send_mail" }`,
    ({ url }) => (url === "/contacts" ? opened : undefined),
  );
  const { id } = await start("long");
  await until(() => api.seen.length === 2);
  await clear();
  answer();
  expect([(await ended(id)).status, api.writes()]).toEqual(["failed", []]);
});

test("a step that is refused after a change is not said to have been sent", async () => {
  const write = (path) => `call write_file { args { path "${path}"; content "x" } }`;
  const guard = await open(`wrap files { root "."; can write file { path "*.md" } }
    action both { ${write("a.md")}; ${write("b.md")} }
    budget "write_file" 1`);
  const { error } = await guard.call("both");
  expect([error.code, error.sent, error.details.completed]).toEqual(["flow.budget", "yes", ["write_file"]]);
  expect(error.hint).toMatch(/are not undone$/);
});
