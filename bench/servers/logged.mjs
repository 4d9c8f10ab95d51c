// The floor, and before each request a record in a chained log on SQLite, as remit keeps it. It still checks nothing.
import { hash } from "node:crypto";
import { join } from "node:path";
import Database from "libsql";
import { serveArticles } from "./articles.mjs";

const database = new Database(join(process.argv[3], "..", `log-${process.pid}.db`));
database.exec(`PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
  CREATE TABLE log (seq INTEGER PRIMARY KEY, ends INTEGER, facts TEXT, hash TEXT);
  CREATE INDEX log_ends ON log (ends) WHERE ends IS NOT NULL`);
const head = database.prepare("SELECT seq, hash FROM log ORDER BY seq DESC LIMIT 1");
const insert = database.prepare("INSERT INTO log VALUES (?, ?, ?, ?)");
const entries = [];
let storing;

function store() {
  storing = undefined;
  database.exec("BEGIN IMMEDIATE");
  let { seq = 0, hash: last = "" } = head.get([]) ?? {};
  for (const entry of entries.splice(0)) {
    const facts = JSON.stringify(entry);
    entry.seq = ++seq;
    last = hash("sha256", last + facts);
    insert.run([seq, entry.ends ?? null, facts, last]);
  }
  database.exec("COMMIT");
}

serveArticles(async (target, send) => {
  const record = { time: Date.now(), target };
  entries.push(record);
  storing ??= new Promise((stored) => setImmediate(() => stored(store())));
  await storing;
  const text = await send();
  // An outcome goes in with the next record.
  entries.push({ time: Date.now(), ends: record.seq });
  return text;
});
