import { expect, test } from "vitest";
import { mock } from "../support/mock.ts";
import { folder, open, problemsOf, remit } from "../support/remit.ts";

let reply = null;
const api = await mock(() => reply ?? { data: { ok: 1 } });
const wrap = (grant, more = "", top = "") =>
  `${top}\nwrap a { base-url "${api.url}"; auth none\n${more}\ncan ${grant} }`;
const grant = (document, more = "", verb = "search") =>
  `${verb} thing { path "/graphql"; graphql { document ${JSON.stringify(document)}; ${more} } }`;
const REPOS = ['restrict "{owner}/{name}" in repos', 'options repos { member "acme/web" }'];

test("a query is a read, whose variables are typed and bounded", async () => {
  const document =
    "query Find($q: String!, $n: Int = 3, $tags: [ID!], $state: State) { find(q: $q, n: $n, tags: $tags, state: $state) @cached { id } }";
  const guard = await open(
    wrap(grant(document, 'variable n minimum=1 maximum=5; variable tags max-items=1; variable state type="string"')),
  );
  const [tool] = guard.tools;
  expect([tool.annotations.readOnlyHint, tool.inputSchema.required]).toEqual([true, ["q"]]);
  api.seen.length = 0;
  for (const args of [{}, { q: "a", n: 6 }, { q: "a", tags: ["1", "2"] }, { q: "a", query: "{ other }" }])
    expect((await guard.call("search_thing", args)).error.class).toBe("invalid");
  expect(api.seen).toEqual([]);
  expect((await guard.call("search_thing", { q: '") { secret } #', n: 5 })).result).toEqual({ data: { ok: 1 } });
  expect(api.seen.map(({ method, body }) => [method, JSON.parse(body)])).toEqual([
    ["POST", { query: document, operationName: "Find", variables: { q: '") { secret } #', n: 5 } }],
  ]);
});

test("a reply with errors, or with no data, is a failure", async () => {
  const guard = await open(
    wrap(`${grant("{ a }")}\ncan get part { path "/graphql"; graphql { document "{ a b }" }; select "data.a" }`),
  );
  const failure = async (tool, value) => {
    reply = value;
    const { error } = await guard.call(tool);
    reply = null;
    return error && [error.code, error.details];
  };
  const errors = [{ message: "no b" }];
  expect(await failure("search_thing", { data: { a: 1 }, errors })).toEqual([
    "graphql.errors",
    { errors, data: { a: 1 } },
  ]);
  expect(await failure("get_part", { data: { a: 1, b: 2 }, errors })).toEqual(["graphql.errors", { errors }]);
  for (const value of [{ data: null }, "a page", { errors: "down" }])
    expect((await failure("search_thing", value))[0]).toBe("graphql.errors");
  expect(await failure("search_thing", { data: { a: null }, errors: [] })).toBeUndefined();
});

test("a restriction binds the variables that fill its arguments, under any name", async () => {
  const guard = await open(
    wrap(
      grant(
        'query ($o: String!, $r: String = "vault", $l: String) { repository(owner: $o, name: $r) { label(name: $l) { id } } }',
      ),
      ...REPOS,
    ),
  );
  const codeOf = async (args) => (await guard.call("search_thing", args)).error?.code;
  expect([
    await codeOf({ o: "acme", r: "web", l: "bug" }),
    await codeOf({ o: "acme", r: "vault" }),
    await codeOf({ o: "acme" }),
  ]).toEqual([undefined, "value.not-in-set", "argument.missing"]);
});

async function codesOf(guard, tool, calls) {
  const codes = [];
  for (const args of calls) {
    const before = api.seen.length;
    const { error } = await guard.call(tool, args);
    expect(api.seen.length - before).toBe(error === undefined ? 1 : 0);
    codes.push(error?.code);
  }
  return codes;
}

const TWO = `query ($a: String!, $b: String!, $c: String!, $d: String!) {
  one: repository(owner: $a, name: $c) { id } two: repository(owner: $b, name: $d) { id } }`;
const MOVE = 'add move { path "/{owner}/{name}"; query "to" upstream="owner"; query "as" upstream="name" }';

test.each([
  ["a document", grant(TWO), "search_thing", (b, d) => ({ a: "acme", c: "web", b, d })],
  ["a path and a query", MOVE, "add_move", (to, as) => ({ owner: "acme", name: "web", to, as })],
])("a tuple that %s gives twice is held at both places", async (_what, text, tool, second) => {
  const members = 'options repos { member "acme/web"; member "acme/vault"; member "eve/web" }';
  const guard = await open(wrap(text, REPOS[0], members));
  expect(await codesOf(guard, tool, [second("eve", "web"), second("eve", "vault")])).toEqual([
    undefined,
    "value.not-in-set",
  ]);
});

test("a tuple with too many pairings to check is an error", async () => {
  const each = (make) => Array.from({ length: 65 }, (_, at) => make(at)).join(" ");
  const document = `query ($o: ID ${each((at) => `$n${at}: ID`)}) { ${each((at) => `r${at}: repository(owner: $o, name: $n${at})`)} }`;
  expect(await problemsOf(wrap(grant(document), ...REPOS))).toMatchObject([{ code: "restrict.partial-tuple" }]);
});

test("keep-to-one goes by the arguments, whatever fills them", async () => {
  const other = `can get readme { path "/{owner}/{name}" }
    can ${grant('{ repository(owner: "acme", name: "vault") { id } }', "", "view")}`;
  const document = 'query ($o: String, $r: String = "vault") { repository(owner: $o, name: $r) { id } }';
  const guard = await open(wrap(grant(document), other, 'keep-to-one "{owner}/{name}"'));
  expect((await guard.call("get_readme", { owner: "acme", name: "web" })).error).toBeUndefined();
  const calls = [{ o: "acme", r: "vault" }, { o: "acme" }, { r: "web" }, { o: "acme", r: "web" }];
  expect(await codesOf(guard, "search_thing", calls)).toEqual([...Array(3).fill("flow.other-value"), undefined]);
  expect(await codesOf(guard, "view_thing", [{}])).toEqual(["flow.other-value"]);
});

const WEB = 'options open { member "web" }';

test("a condition holds for each argument of its name, whatever fills it", async () => {
  const document = "mutation ($name: String!, $other: String) { a: zap(name: $name) b: zap(name: $other) c: ping }";
  const guard = await open(wrap(grant(document, "", "add"), "", `${WEB}\nrequire add_thing { if name in open }`));
  const calls = [{ name: "web", other: "vault" }, { name: "web" }, { name: "web", other: "web" }];
  expect(await codesOf(guard, "add_thing", calls)).toEqual(["flow.refused", "flow.refused", undefined]);
});

test.each([
  ["vault", "flow.refused"],
  ["web", undefined],
])("`unless` sees the value %s in the document", async (name, code) => {
  const document = `query ($name: String!) { a: repository(name: $name) { id } b: repository(name: "${name}") { id } }`;
  const rules = `${WEB}\nlabel private search_thing { unless name in open }\nafter private { refuse add_thing }`;
  const guard = await open(wrap(grant(document), `can ${grant("mutation { zap }", "", "add")}`, rules));
  expect(await codesOf(guard, "search_thing", [{ name: "web" }])).toEqual([undefined]);
  expect(await codesOf(guard, "add_thing", [{}])).toEqual([code]);
});

test("a condition on a variable that no argument is named after holds for the variable", async () => {
  const document = 'query ($repo: String!) { repository(name: $repo) { label(name: "bug") { id } } }';
  const guard = await open(wrap(grant(document), "", `${WEB}\nrequire search_thing { if repo in open }`));
  const calls = [{ repo: "vault" }, { repo: "web" }];
  expect(await codesOf(guard, "search_thing", calls)).toEqual(["flow.refused", undefined]);
});

test("a document escapes a restriction only if it lacks the arguments", async () => {
  const first = grant("query ($o: String!, $n: String!) { repository(owner: $o, name: $n) { id } }");
  const warnings = async (document) => {
    const root = folder({ "a.kdl": wrap(`${first}\ncan ${grant(document, "", "view")}`, ...REPOS) });
    return (await remit(["check", "a.kdl"], { cwd: root })).stderr;
  };
  expect(await warnings('{ repository(owner: "acme", name: "web") { id } }')).toBe("");
  expect(await warnings("{ search { id } }")).toContain('view_thing has no input "owner" or "name"');
});

test.each([
  ["graphql.form", 'get a { path "/g"; graphql {} }'],
  ["graphql.document", grant("query A { a } query B { b }")],
  ["graphql.document", grant("{ a ")],
  ["graphql.document", grant("subscription { a }")],
  ["graphql.document", grant("{ a(x: $x) }")],
  ["input.type", grant("query ($s: State) { a(s: $s) }")],
  ["input.type", grant("query ($s: Int) { a(s: $s) }", 'variable s type="integer"')],
  ["input.unknown", grant("{ a }", "variable x")],
  ["node.repeated", grant("query ($s: Int) { a(s: $s) }", "variable s; variable s")],
  ["grant.conflict", grant("mutation { a }", "", "get")],
  ["grant.conflict", 'get a { path "/g"; method GET; graphql { document "{ a }" } }'],
  ["grant.conflict", 'get a { path "/g"; body "x"; graphql { document "{ a }" } }'],
  [
    "restrict.fixed-value",
    `${grant('{ repository(owner: "acme", name: "vault") { id } }')}\ncan get b { path "/{owner}/{name}" }`,
    ...REPOS,
  ],
])("%s (%#)", async (code, ...parts) => {
  expect((await problemsOf(wrap(...parts))).map((one) => one.code)).toEqual([code]);
});
