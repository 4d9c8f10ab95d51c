import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { mock } from "../support/mock.ts";
import { folder, library, open, problemsOf, remit } from "../support/remit.ts";
import { guardOf } from "../support/review.ts";
import { serve } from "../support/serve.ts";
import { grant, sqlite, TEXT, wrap } from "./support.ts";

const shop = (driver, ...lines) => `wrap db { database ${driver} { value env "SHOP" }\n${lines.join("\n")}\n}\n`;
const codesOf = async (text) => (await problemsOf(text)).map(({ code }) => code);

test.each([
  ["pgx", "/* delete /* nested */ ; */ SELECT 1; -- drop", "reads"],
  ["pgx", "(select 1) union (select 2)", "reads"],
  ["pgx", `with a as (select 'delete', "update", $x$ drop ; $1 $x$, E'\\' insert') table a`, "reads"],
  ["pgx", "select '{}'::jsonb ? 'a'", "reads"],
  ["pgx", "with a as (delete from t returning *) select * from a", "destroys"],
  ["pgx", "-- select\rupdate t set a = 1", "changes"],
  ["pgx", "truncate t", "destroys"],
  ["sqlite", "with a as (select [delete], `drop`, replace('a', 'b', 'c')) select * from a", "reads"],
  ["sqlite", "with a as (select 1) replace into t select * from a", "changes"],
  ["sqlite", "pragma table_info(t)", "reads"],
])("on %s, %j %s", async (driver, statement, trait) => {
  expect((await guardOf(shop(driver, grant("run", statement)))).tools.get("run_it").trait).toBe(trait);
});

test.each([
  ["a second statement", shop("pgx", grant("get", "select 1; delete from t")), "sql.statement"],
  ["an open quote", shop("pgx", grant("get", "select 'a")), "sql.statement"],
  ["only a comment", shop("pgx", grant("get", "-- select")), "sql.statement"],
  ...["commit", "set role x", "listen a", "copy t to stdout", "prepare transaction 'a'"].map((text) => [
    text,
    shop("pgx", grant("run", text)),
    "sql.statement",
  ]),
  ...[
    "attach 'a' as b",
    "vacuum into 'a'",
    "select WriteFile('a', 'b')",
    "select [readfile]('a')",
    "select * from 'fsdir'('.')",
    "select sha3_query('select 1')",
  ].map((text) => [text, shop("sqlite", grant("run", text)), "sql.statement"]),
  ["a gap", shop("pgx", grant("get", "select $2", TEXT)), "sql.placeholders"],
  ["a param too many", shop("pgx", grant("get", "select '$1'", TEXT)), "sql.placeholders"],
  ["a param too few", shop("sqlite", grant("get", "select ?, ?", TEXT)), "sql.placeholders"],
  ["a named placeholder", shop("sqlite", grant("get", "select :a", TEXT)), "sql.placeholders"],
  ["a write under a reading verb", shop("pgx", grant("list", "delete from t")), "sql.not-a-read"],
  ["`writes` under a reading verb", shop("pgx", grant("get", "select f()", "writes")), "sql.not-a-read"],
  ["a path too", shop("pgx", grant("get", "select 1", "", 'path "/a"')), "grant.conflict"],
  ["`returns` of a bare column", shop("pgx", grant("get", "select 1", "", 'returns "id"')), "grant.conflict"],
  ["a list", shop("pgx", grant("get", "select $1", 'param "a" type="array"')), "input.type"],
  ["too many rows", shop("pgx", grant("get", "select 1", "max-rows 10001")), "value.type"],
  ["another driver", shop("mysql", grant("get", "select 1")), "value.unknown"],
  ["no database", `wrap db { ${grant("get", "select 1")} }`, "node.missing"],
  ["no statement", shop("pgx", 'base-url "a.example"; auth none; can get a { path "/" }'), "sql.unused"],
  [
    "a database as a value",
    `wrap db { database sqlite { value file "a.db" }; ${grant("get", "select 1")} }`,
    "sql.address",
  ],
])("%s is an error", async (_name, text, code) => {
  expect(await codesOf(text)).toEqual([code]);
});

test("a wrap mixes statements, requests and actions, under one restriction", async () => {
  const [api, path] = [await mock(), join(folder(), "a.db")];
  sqlite(path, "create table t (a, id); insert into t values ('acme', 7), ('rival', 8)");
  const guard = await open(
    wrap(
      "sqlite",
      path,
      `base-url "${api.url}"; auth none; restrict a matches "ac*"`,
      grant("get", "select id from t where a = ?", TEXT, 'select "rows[0]"'),
      'can get note { path "/{a}/{id}" }',
      "action look { input a { flag; required }; call get it { args { a $a }; as row }; call get note { args { a $a; id $row.id } } }",
    ),
  );
  for (const tool of ["get_it", "look"])
    expect((await guard.call(tool, { a: "rival" })).error.code).toBe("value.no-match");
  expect((await guard.call("get_it", {})).error.code).toBe("argument.missing");
  expect((await guard.call("look", { a: "acme" })).error).toBeUndefined();
  expect(api.seen.map(({ url }) => url)).toEqual(["/acme/7"]);
});

test("an untrusted file has no database", async () => {
  const path = join(folder(), "a.db");
  sqlite(path, "create table t (a)");
  const text = wrap("sqlite", path, grant("add", "insert into t values (1)"));
  const guard = await open(text, { profile: (await library()).profiles.service });
  expect((await guard.call("add_it", {})).error.code).toBe("tool.not-granted");
  expect(sqlite(path, "select * from t")).toEqual([]);
  expect((await (await open(text)).call("add_it", {})).result).toEqual({ rows_affected: 1 });
});

describe("review", () => {
  const read = grant("list", "select * from t where a = $1", TEXT);
  const write = grant("add", "insert into t values (1)");
  const on = (command, ...texts) => {
    const root = folder(Object.fromEntries(texts.map((text, at) => [`${at}/guard.kdl`, text])));
    return remit([...command.split(" "), ...texts.map((_, at) => join(root, `${at}/guard.kdl`))]);
  };

  test("describe and capabilities show the statement and the database, and no literal URL", async () => {
    const text = wrap("postgres", "postgres://u:hunter22@db.example/a", read) + shop("sqlite", write);
    const [described, declared] = [await on("describe", text), await on("capabilities", text)];
    expect(described.stdout).toContain("select * from t where a = $1");
    expect(described.stdout).toContain("changes the SQLite database <env SHOP>");
    const { network, filesystem, subprocess } = declared.json.capabilities;
    expect(network.egress).toMatchObject([{ source: "list_it", to: "<literal>" }]);
    expect(filesystem.writes.map(({ tree }) => tree)).toContain("<env SHOP>*");
    expect(subprocess.spawns).toMatchObject([{ bin: "node" }]);
    expect(described.stdout + declared.stdout).not.toMatch(/hunter22|db\.example/);
  });

  test("the console shows the database as what a tool reaches", async () => {
    const server = await serve(shop("postgres", read));
    const { json } = await server.request("/admin/access", { key: server.token });
    expect(json.tools[0].targets).toEqual([{ kind: "database", name: "postgres <env SHOP>" }]);
  });

  test.each([
    ["another statement", shop("pgx", read.replace("a = ", "b = ")), /another statement: select \* from t where b/],
    ["more rows", shop("pgx", read.replace("param", "max-rows 500; param")), /500 as its limit on rows/],
    ["another database", shop("pgx", read).replace("SHOP", "BANK"), /<env BANK>, not .*<env SHOP>/],
    [
      "a read that may write",
      shop("pgx", read.replace("param", "writes; param").replace("sql", 'method "POST"; sql')),
      /may now write/,
    ],
  ])("diff reports %s", async (_name, after, words) => {
    const { code, stdout } = await on("diff", shop("pgx", read), after);
    expect([code > 0, stdout]).toEqual([true, expect.stringMatching(words)]);
  });

  test("diff finds nothing in another spelling of the driver", async () => {
    expect((await on("diff", shop("pgx", read), shop("postgres", read))).code).toBe(0);
  });

  test.each([wrap("sqlite", "a.db", read), shop("sqlite", read)])(
    "diff takes a moved guardfile to another SQLite file, and a copy to the same (%#)",
    async (text) => {
      const cwd = folder({ "old/guard.kdl": text, "new/guard.kdl": text });
      for (const line of ["init -q", "add .", "-c user.name=t -c user.email=t@example.com commit -qm first"])
        execFileSync("git", line.split(" "), { cwd });
      const diff = async (old) => (await remit(["diff", old, "new/guard.kdl"], { cwd })).stdout;
      expect(await diff("HEAD:old/guard.kdl")).toMatch(/now goes to another SQLite database/);
      for (const old of ["HEAD:new/guard.kdl", "old/guard.kdl"]) expect(await diff(old)).toMatch(/^same/);
    },
  );

  test("a database is private data, and a write sends", async () => {
    const web = 'wrap web { can fetch page { url-prefix "https://docs.example" } }';
    expect((await on("check", shop("pgx", read, write) + web)).stderr).toMatch(
      /list_it reads private data.*add_it can send/,
    );
    expect((await on("check", shop("pgx", read) + web)).stderr).not.toContain("risk.trio");
  });

  test("check warns of a SQLite file that a file tool can open, until it is hidden", async () => {
    const text = `${wrap("sqlite", "a.db", read)}wrap files { root "."; can read file { path "**" } }\n`;
    for (const beside of ["", 'hide "a.db"', 'hide "a.db" "a.db-wal"'])
      expect((await on("check", text + beside)).stderr).toContain("sql.file-exposed");
    expect((await on("check", `${text}hide "a.db*"`)).stderr).toBe("");
  });

  const sandboxed = (paths) =>
    `wrap job { exec git; cwd "."; sandbox { require filesystem { ${paths} } }; can run it { argv "x"; sealed } }`;
  test.each([
    [sandboxed('read "."'), "", /job_it can open/],
    [sandboxed('read "."'), 'hide "data/a.db*"', undefined],
    [sandboxed('write "."'), 'hide "data/a.db*"', /job_it can put a journal/],
    [sandboxed('write "."'), 'hide "data/**"', undefined],
    ['agent { write "." }', 'hide "data/a.db*"', /the agent under `remit run` can put a journal/],
    ['agent { write "." }', 'hide "data/**"', undefined],
  ])("check on a SQLite file beside %s with %s", async (other, hide, words) => {
    const { code, stderr } = await on("check", `${wrap("sqlite", "data/a.db", read)}${other}\n${hide}`);
    expect([code, stderr.includes("sql.file-exposed")]).toEqual([0, words !== undefined]);
    if (words) expect(stderr).toMatch(words);
  });
});
