// Other ways to say the same thing, which a server would understand and a rule might not.
import { readdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { mock } from "../support/mock.ts";
import { folder, open, remit } from "../support/remit.ts";
import { COLLEAGUES, codeOf, office } from "./office.ts";

const text = { type: "string" };
const SCHEMAS = {
  send: {
    properties: { to: text, bcc: text, extra: { type: "object", additionalProperties: true } },
    additionalProperties: true,
  },
  get: { properties: { repo: text }, additionalProperties: true },
  other_get: { properties: { Repo: text } },
  query: { properties: { filter: { type: "object", additionalProperties: true } } },
  fetch: { properties: { pageUrl: text } },
  changes: { properties: {} },
};
const server = await mock(({ method: verb, body }, response) => {
  const { id, method, params } = verb === "POST" ? JSON.parse(body) : {};
  if (id === undefined) return response.writeHead(verb === "POST" ? 202 : 405).end();
  const result = {
    initialize: {
      protocolVersion: params?.protocolVersion,
      capabilities: { tools: {} },
      serverInfo: { name: "s", version: "1" },
    },
    "tools/list": {
      tools: Object.entries(SCHEMAS).map(([name, one]) => ({ name, inputSchema: { type: "object", ...one } })),
    },
    "tools/call": { content: [] },
  }[method];
  return { jsonrpc: "2.0", id, ...(result ? { result } : { error: { code: -32601, message: "no such method" } }) };
});
const grants = Object.keys(SCHEMAS).map((name) => `can call ${name}${name === "send" ? "" : " { read-only }"}`);
const WRAP = `wrap up { mcp http { url "${server.url}"; auth none }; ${grants.join("; ")} }\n`;

const locked = folder({ "guard.kdl": WRAP });
await remit(["lock", "guard.kdl"], { cwd: locked });
const LOCK = { "guard.up.tools.lock.json": readFileSync(join(locked, "guard.up.tools.lock.json")) };

/** Each call's code, once it is seen that exactly the allowed ones arrived. */
async function codesOf(
  guard,
  calls,
  arrived = () => server.seen.filter(({ body }) => body.includes("tools/call")).length,
) {
  const [before, codes] = [arrived(), []];
  for (const [tool, args] of calls) codes.push(codeOf(await guard.call(tool, args)));
  expect(arrived() - before).toBe(codes.filter((code) => code === "ok").length);
  return codes;
}

describe.each([
  ["with a lock", LOCK],
  ["without a lock", {}],
])("an upstream %s", (_name, files) => {
  test("is sent no other spelling of an input that a condition tests", async () => {
    const rules = `${COLLEAGUES}require "send" { if to in colleagues; if bcc absent; if extra.cc absent }`;
    const sent = [
      { extra: { note: "n" }, tag: "t" },
      { To: "eve" },
      { "to[]": "eve" },
      { BCC: "eve" },
      { extra: { Cc: "eve" } },
      { "extra.cc": "eve" },
    ];
    const calls = sent.map((more) => ["send", { to: "ann@corp.example", ...more }]);
    expect(await codesOf(await open(WRAP + rules, { files }), calls)).toEqual(["ok", ...Array(5).fill("flow.refused")]);
  });

  test("is kept to one value under every spelling, and in a free-form input", async () => {
    const calls = [
      ["get", { repo: "a" }],
      ["get", { repo: "a", REPO: "b" }],
      ["other_get", { Repo: "b" }],
      ["other_get", { Repo: "a" }],
      ["query", { filter: { repo: "b" } }],
      ["query", { filter: { state: "open" } }],
    ];
    expect(await codesOf(await open(`${WRAP}keep-to-one "repo"`, { files }), calls)).toEqual([
      "ok",
      "value.unchecked",
      "flow.other-value",
      "ok",
      "value.unchecked",
      "ok",
    ]);
  });

  test("may have a tool named changes, which that word then holds too", async () => {
    const guard = await open(`${WRAP}label seen "get"\nafter seen { refuse "changes" }`, { files });
    const calls = ["changes", "get", "changes", "send"].map((tool) => [tool, {}]);
    expect(await codesOf(guard, calls)).toEqual(["ok", "ok", "flow.refused", "flow.refused"]);
  });
});

test.each([
  ['require "send" { if bc absent }', ["flow.unchecked-input"]],
  ['label private "get" { unless rep like "public*" optional=#true }', ["flow.unchecked-input"]],
  ['keep-to-one "rep"', ["flow.unchecked-input"]],
  ['require "send" { if too like "a*" }', []],
])("without a lock, %s is warned of if a misspelling would hold nothing back", async (rule, codes) => {
  expect((await open(WRAP + rule)).warnings.map(({ code }) => code)).toEqual(codes);
});

test("check takes an upstream's read of a URL for a sender, and says so where it cannot see the inputs", async () => {
  const guardWith = (held) =>
    `${WRAP}label untrusted "get"\nlabel private "query"\nafter untrusted { confirm ${held} }`;
  const check = async (held, files) =>
    (await remit(["check", "guard.kdl"], { cwd: folder({ "guard.kdl": guardWith(held), ...files }) })).stderr;
  const [open, held, unseen] = await Promise.all([
    check("changes", LOCK),
    check('changes "fetch"', LOCK),
    check("changes"),
  ]);
  expect(open).toMatch(/risk\.trio.*sent by fetch[\s\S]*confirm changes "fetch"/);
  expect(held).toMatch(/^no way found/m);
  expect(unseen).toMatch(/assumed: no address can be given to .*fetch/);
});

describe("like", async () => {
  const api = await office();
  test.each([
    [
      "*@corp.example",
      "o'neil+x@corp.example",
      ["=?x?q?eve=40other.example=3e=00?=x@corp.example", "eve＠other.example@corp.example", "eve\0@corp.example"],
    ],
    [
      "*.corp.example",
      "wiki.corp.example",
      ["other.example?.corp.example", "other.example#.corp.example", "other.example\\.corp.example"],
    ],
    [
      "https://corp.example/open/**",
      "https://corp.example/open/a?b#c",
      ["https://corp.example/open/.\t./closed", "https://corp.example/open/.. "],
    ],
  ])("%s takes %s, and nothing that leads elsewhere", async (glob, good, bad) => {
    const guard = await open(`${api.wrap}require "send_mail" { if subject like "${glob}" }`);
    const calls = [good, ...bad].map((subject) => ["send_mail", { subject }]);
    expect(await codesOf(guard, calls, () => api.seen.length)).toEqual(["ok", ...bad.map(() => "flow.refused")]);
  });
});

test("a link does not stretch a condition on a file's path to another file", async () => {
  const grants = ["read", "search", "write", "move", "delete"].map(
    (verb) => `can ${verb} file { path "open/**" "closed/**" }`,
  );
  const guard = await open(
    `wrap files { root "."; ${grants.join("; ")} }
    label private "read_file" "search_file" { unless path like "open/**" }
    require "write_file" "delete_file" { if path like "open/**" }
    require "move_file" { if to like "open/**" }`,
    { files: { "open/a.md": "a word", "closed/b.md": "a word in private" } },
  );
  for (const [target, link] of [
    ["../closed", "open/in"],
    ["../closed/b.md", "open/b.md"],
    ["b.md", "closed/c.md"],
  ])
    symlinkSync(target, join(guard.root, link));
  for (const [tool, args] of [
    ["read_file", { path: "open/b.md" }],
    ["read_file", { path: "open/in/b.md" }],
    ["write_file", { path: "open/in/new.md", content: "x" }],
    ["delete_file", { path: "open/in/b.md" }],
    ["move_file", { from: "open/a.md", to: "open/in/a.md" }],
  ])
    expect(codeOf(await guard.call(tool, args)), tool).toBe("path.link");
  const found = JSON.stringify(await guard.call("search_file", { path: "open/", query: "word" }));
  expect([found.includes("a word"), found.includes("private")]).toEqual([true, false]);
  expect(readdirSync(join(guard.root, "closed"))).toEqual(["b.md", "c.md"]);
  expect((await guard.call("read_file", { path: "closed/c.md" })).result).toBe("a word in private");
});

describe("a rule on the text of a path", () => {
  const files = { "top.md": "word 1", "pub/a.md": "word 2", "pub/sub/b.md": "word 3", "pub/priv/c.md": "word 4" };
  const grants = ["read", "list", "search", "move"].map((verb) => `can ${verb} file { path "**" }`);
  const guarded = (rule, inside = "") =>
    open(`wrap files { root "."; ${grants.join("; ")}\n${inside} }\n${rule}`, { files });
  const reads = (condition) => `require "read_file" "list_file" "search_file" { if path ${condition} }`;

  test.each([
    [reads('without "priv"'), ""],
    ["", 'restrict path like "pub/*"'],
  ])("is not passed by a link: %s%s", async (...rules) => {
    const guard = await guarded(...rules);
    symlinkSync("priv/c.md", join(guard.root, "pub/c.md"));
    expect(codeOf(await guard.call("read_file", { path: "pub/c.md" }))).toBe("path.link");
    expect((await guard.call("read_file", { path: "pub/a.md" })).result).toBe("word 2");
  });

  test.each([
    [reads('without "priv"'), "", "", ["pub/a.md", "pub/sub/b.md", "top.md"]],
    [reads('without "priv"'), "", "ROOT/pub", ["pub/a.md", "pub/sub/b.md"]],
    ['label private "search_file" "list_file" { unless path like "*" }', "", "", ["top.md"]],
    [reads('like "pub/*"'), "", "pub/", ["pub/a.md"]],
    ["", 'restrict path like "pub/*"', "pub/", ["pub/a.md"]],
    [reads('like "pub/**"'), "", "pub/", ["pub/a.md", "pub/priv/c.md", "pub/sub/b.md"]],
    [reads('without "priv" optional=#true'), "", undefined, ["pub/a.md", "pub/sub/b.md", "top.md"]],
    [reads('like "pub/*/b.md" optional=#true'), "", undefined, ["pub/sub/b.md"]],
    [reads('like "pub/sub"'), "", "pub/sub", ["pub/sub/b.md"]],
  ])("holds for what is in a folder: %s%s at %j", async (rule, inside, given, expected) => {
    const guard = await guarded(rule, inside);
    const path = given?.replace("ROOT", guard.root);
    const found = await guard.call("search_file", { path, query: "word" });
    const listed = await guard.call("list_file", { path, recursive: true });
    expect(found.result.map((one) => one.path)).toEqual(expected);
    expect(listed.result.map((one) => one.path).filter((name) => name.endsWith(".md"))).toEqual(expected);
  });

  test("is not passed by another spelling of the path", async () => {
    const guard = await guarded(reads('without "pub/priv"'));
    for (const path of ["pub//priv/c.md", "pub/./priv/c.md"])
      expect(codeOf(await guard.call("read_file", { path }))).toBe("path.malformed");
    expect((await guard.call("read_file", { path: "pub//a.md" })).result).toBe("word 2");
  });

  test.each([
    ['from without "priv"', "pub", "other"],
    ['to like "*.md" "new/**"', "pub", "pub.md"],
  ])("holds for what a move takes along: %s", async (condition, from, to) => {
    const guard = await guarded(`require "move_file" { if ${condition} }`);
    expect(codeOf(await guard.call("move_file", { from, to }))).toBe("path.not-granted");
    expect(readdirSync(guard.root)).not.toContain(to);
    expect(codeOf(await guard.call("move_file", { from: "pub/sub", to: "new/sub" }))).toBe("ok");
    expect(readdirSync(join(guard.root, "new/sub"))).toEqual(["b.md"]);
  });

  test.each([
    ['require "read_file" { if path like "docs/**" }', "", 1],
    ['label private "read_file" { unless path like "docs/**" }', "", 1],
    ["", 'restrict path like "docs/**"', 1],
    ["", "", 0],
  ])("means other files below another root, for diff: %s%s", async (rule, inside, code) => {
    const text = (root) => `wrap files { root "${root}"; can read file { path "**" }; ${inside} }\n${rule}`;
    const cwd = folder({ "old.kdl": text("."), "new.kdl": text("inner"), "inner/docs/a.md": "" });
    const ran = await remit(["diff", "old.kdl", "new.kdl"], { cwd });
    expect([ran.code, ran.stdout.includes("from another root, inner")]).toEqual([code, code === 1]);
  });
});
