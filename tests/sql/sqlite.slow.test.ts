import { copyFileSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { folder, open, remit, until } from "../support/remit.ts";
import { grant, once, sqlite, TEXT, wrap } from "./support.ts";

const COUNTING = "with recursive n(i) as (select 1 union all select i + 1 from n)";

function made() {
  const root = folder();
  const path = join(root, "a ?#%.db");
  sqlite(path, "create table t (id integer primary key, a text unique); insert into t values (1, 'one'), (2, 'two')");
  return { root, path, run: (...rest) => once("sqlite", path, ...rest) };
}

test("values keep their digits and their columns", async () => {
  const { path } = made();
  const statement = "select 9007199254740993 id, 0.1 id, x'00ff' id_2, 1e999 __proto__, $2 b, $1 a, typeof($3) c";
  const inside = 'param "a" type="integer"; param "b" type="boolean"; param "c" type="string"';
  const file = join(folder({ "g.kdl": wrap("sqlite", path, grant("get", statement, inside)) }), "g.kdl");
  const { stdout } = await remit(["call", "--args", '{"a":9007199254740995,"b":true}', file, "get_it"]);
  expect(stdout.replace(/\s/g, "")).toContain(
    '{"id":9007199254740993,"id_3":0.1,"id_2":"AP8=","__proto__":"Infinity","b":1,"a":9007199254740995,"c":"null"}',
  );
});

test("a parameter is a value, and the usual controls hold", async () => {
  const { path } = made();
  const find = (name, beside) => grant(name, "select * from t where a = ?", TEXT, beside);
  const guard = await open(
    `options words { member "one" }\ncache "get_it" ttl="1h"\nconfirm "add_it"\n${wrap(
      "sqlite",
      path,
      find("get"),
      find("view", 'returns { object "rows" { field "id" type="integer" } }; fail-when "length(rows) == `0`"'),
      grant("list", "select ? a", 'param "a" options=words required=#true'),
      grant("add", "insert into t (a) values ('asked')"),
    )}`,
  );
  expect((await guard.call("get_it", { a: "' or 1; delete from t --" })).result).toEqual({
    columns: ["id", "a"],
    rows: [],
    truncated: false,
  });
  expect((await guard.call("get_it", { a: "one\0" })).error.code).toBe("argument.encoding");
  expect((await guard.call("view_it", { a: "two" })).result).toEqual({ rows: [{ id: 2 }] });
  expect((await guard.call("view_it", { a: "ten" })).error.code).toBe("result.fail-when");
  expect((await guard.call("list_it", { a: "two" })).error.code).toBe("value.not-in-set");
  expect((await guard.call("add_it", {})).error.code).toBe("approval.unavailable");
  await guard.call("get_it", { a: "one" });
  sqlite(path, "delete from t where id = 1");
  expect((await guard.call("get_it", { a: "one" })).result.rows).toEqual([{ id: 1, a: "one" }]);
  expect(sqlite(path, "select a from t")).toEqual([["two"]]);
});

test("no read changes the file, or makes another", async () => {
  const { root, path, run } = made();
  const before = readFileSync(path);
  for (const text of ["pragma user_version = 3", "pragma journal_mode = wal", "pragma incremental_vacuum"])
    expect([text, (await run(text)).error?.code]).toEqual([text, "sql.read-only"]);
  for (const text of [
    "pragma query_only = 0",
    "pragma writable_schema = 1",
    "explain delete from t",
    "pragma optimize",
  ])
    await run(text);
  expect([readFileSync(path).equals(before), readdirSync(root).length]).toEqual([true, 1]);
});

test("a write counts its rows, gives those of RETURNING, and is whole or nothing", async () => {
  const { path, run } = made();
  expect((await run("update t set a = a || '!' returning id", { inside: "max-rows 1" })).result).toEqual({
    rows_affected: 2,
    columns: ["id"],
    rows: [{ id: 1 }],
    truncated: true,
  });
  for (const end of ["", " returning id"]) {
    const { error } = await run(`insert or fail into t (a) values ('new'), ('one!')${end}`);
    expect(error).toMatchObject({ code: "sql.failed", sent: "yes", message: expect.stringContaining("UNIQUE") });
  }
  expect(sqlite(path, "select a from t order by id")).toEqual([["one!"], ["two!"]]);
});

test("rows are bounded by number and by bytes, and a fault midway is no short result", async () => {
  const { run } = made();
  const many = await run(`${COUNTING} select i from n`);
  expect([many.result.rows.length, many.result.truncated, many.coverage.cut.limit]).toEqual([200, true, "max-rows"]);
  const wide = await run(`${COUNTING} select hex(zeroblob(20000)) from n`);
  expect([wide.result.rows.length, wide.result.truncated, wide.coverage.cut.limit]).toEqual([2, true, "result-bytes"]);
  for (const size of [2e7, 9e8]) expect((await run(`select randomblob(${size})`)).error.code).toBe("sql.too-large");
  expect((await run(`${COUNTING} select json(iif(i < 3, i, 'x')) from n`)).error.code).toBe("sql.failed");
});

test("a crash or an endless statement ends only its own process", async () => {
  const { path, run } = made();
  expect((await run("select cast(x'ff' as text)")).error.code).toBe("sql.broken");
  const beside = 'limits { timeout "1s" }';
  const { error } = await run(`${COUNTING} insert into t (a) select i || hex(zeroblob(500)) from n`, { beside });
  expect(error).toMatchObject({ code: "sql.timeout", sent: "unknown" });
  expect((await run("select count(*) n from t")).result.rows).toEqual([{ n: 2 }]);

  const guard = await open(wrap("sqlite", path, grant("run", `${COUNTING} insert into t (a) select i from n`)));
  const stop = new AbortController();
  const calling = guard.call("run_it", {}, { signal: stop.signal });
  await until(() => readdirSync(join(path, "..")).length > 1, "the journal");
  stop.abort();
  expect((await calling).error.code).toBe("call.cancelled");
  expect(sqlite(path, "select count(*) from t")).toEqual([[2]]);
});

test("a journal that a read cannot apply is named as the cause", async () => {
  const { path, run } = made();
  expect((await run("select * from t")).error).toBeUndefined();
  writeFileSync(`${path}-journal`, "left by someone".repeat(50));
  expect((await run("select * from t")).error).toMatchObject({
    code: "sql.address",
    message: expect.stringContaining("journal"),
  });
});

test("a missing file is not created, and remit's state is no database", async () => {
  const root = folder({ "text.db": "no database ".repeat(100) });
  for (const name of ["none.db", "text.db"]) {
    const { error } = await once("sqlite", join(root, name), "create table t (a)");
    expect(error).toMatchObject({ code: "sql.address", sent: "no" });
  }
  expect(readdirSync(root)).toEqual(["text.db"]);

  const state = folder();
  const call = async (path) => {
    const file = join(folder({ "g.kdl": wrap("sqlite", path, grant("get", "select * from keys")) }), "g.kdl");
    return (await remit(["call", "--state", state, file, "get_it"])).error;
  };
  expect(await call(join(state, "state.db"))).toMatchObject({ code: "sql.own-state", sent: "no" });
  sqlite(join(state, "state.db"), "pragma wal_checkpoint");
  copyFileSync(join(state, "state.db"), join(root, "copy.db"));
  expect(await call(join(root, "copy.db"))).toMatchObject({ code: "sql.own-state", sent: "no" });
});
