import { createRequire } from "node:module";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type Libsql from "libsql";
import { inodeOf } from "../../system/files.ts";
import { ensurePrivateFile } from "../../system/write.ts";
import { StoreFault, type StoreReason, storeUnavailable } from "../blocked.ts";
import { type Driver, type Durability, one, type Row, type Statement, type Work } from "./work.ts";

/** SQLite's own wait stops the event loop, so it is short, and the long wait is ours. */
const BUSY_MS = 20;
const MAX_WAIT_MS = 10_000;
const NO_ROWS: readonly Row[] = [];
const COMMIT: Statement = { sql: "COMMIT", values: [], gives: "nothing" };

const REASONS: readonly (readonly [RegExp, StoreReason])[] = [
  [/^SQLITE_(BUSY|LOCKED|PROTOCOL)/, "busy"],
  [/^(SQLITE_FULL|SQLITE_IOERR_SHMSIZE|ENOSPC|EDQUOT)/, "full"],
  [/^(SQLITE_(READONLY|CANTOPEN|PERM)|EROFS|EACCES|EPERM|ENOTDIR|EEXIST)/, "read-only"],
  [/^SQLITE_(CORRUPT|NOTADB|ERROR|CONSTRAINT|MISMATCH)/, "corrupt"],
];

function faultOf(code: string): StoreFault {
  return new StoreFault(storeUnavailable(REASONS.find(([pattern]) => pattern.test(code))?.[1] ?? "failing", code));
}

/** Whatever the library throws is a fault of the database. Some of its errors carry no code. */
function guarded<T>(use: () => T, otherwise = "SQLITE_IOERR"): T {
  try {
    return use();
  } catch (error) {
    const { code } = error as { code?: unknown };
    throw faultOf(typeof code === "string" && code.startsWith("SQLITE_") ? code : otherwise);
  }
}

// libsql picks its binary by a diagnostic report, for which Node would ask DNS for the name of every socket's peer.
function loadLibsql(): typeof Libsql {
  const report = process.report as { excludeNetwork?: boolean };
  const { excludeNetwork } = report;
  report.excludeNetwork = true;
  try {
    // Importing a CommonJS package would parse it twice.
    return createRequire(import.meta.url)("libsql");
  } finally {
    report.excludeNetwork = excludeNetwork;
  }
}

export function openSqlite(folder: string): Driver {
  const path = join(folder, "state.db");
  const unmade = ensurePrivateFile(path);
  if (unmade !== undefined) throw faultOf(unmade);
  const Database = loadLibsql();
  const database = guarded(() => new Database(path), "SQLITE_CANTOPEN");
  const inode = inodeOf(path);
  const prepared = new Map<string, Libsql.Statement>();
  let durability: Durability | undefined;

  function execute({ sql, values, gives }: Statement): readonly Row[] {
    let statement = prepared.get(sql);
    if (statement === undefined) {
      statement = database.prepare(sql);
      prepared.set(sql, statement);
    }
    if (gives === "all") return statement.all(values) as Row[];
    if (gives === "nothing") return statement.run(values) && NO_ROWS;
    const row = statement.get(values) as Row | undefined;
    return row === undefined ? NO_ROWS : [row];
  }

  function drive<T>(steps: Work<T>): T {
    let step = steps.next();
    while (!step.done) {
      const statement = step.value;
      step = steps.next(guarded(() => execute(statement)));
    }
    return step.value;
  }

  // Not prepared: a prepared BEGIN that found the lock taken would stay active, and pin later reads to the past.
  const command = (sql: string): unknown => guarded(() => database.exec(sql));

  function prepareToWrite(wanted: Durability): void {
    // On macOS a plain fsync stops at the drive's cache.
    if (durability === undefined)
      database.exec("PRAGMA journal_mode = WAL; PRAGMA secure_delete = ON; PRAGMA fullfsync = ON");
    database.exec(`PRAGMA synchronous = ${wanted === "synced" ? "FULL" : "NORMAL"}`);
    durability = wanted;
  }

  function attempt<T>(work: () => Work<T>, mode: "read" | Durability): T {
    // The library aborts the process when it is used after its close.
    if (!database.open) throw faultOf("closed");
    if (mode === "read") return drive(work());
    // SQLite would go on writing to a file that nobody can find.
    if (inodeOf(path) !== inode) throw new StoreFault(storeUnavailable("moved", "ENOENT"));
    if (mode !== durability) guarded(() => prepareToWrite(mode));
    command("BEGIN IMMEDIATE");
    try {
      const result = drive(work());
      guarded(() => execute(COMMIT));
      return result;
    } catch (error) {
      if (database.inTransaction) command("ROLLBACK");
      throw error;
    }
  }

  function transact<T>(work: () => Work<T>, mode: "read" | Durability, deadline?: number): T | Promise<T> {
    try {
      return attempt(work, mode);
    } catch (error) {
      const until = deadline ?? Date.now() + MAX_WAIT_MS;
      if (!(error instanceof StoreFault && error.is("busy")) || Date.now() > until) throw error;
      return sleep(Math.random() * 5).then(() => transact(work, mode, until));
    }
  }

  guarded(() => database.exec(`PRAGMA busy_timeout = ${BUSY_MS}`));
  return {
    transact,
    *hasFormat() {
      return (yield* one("SELECT name FROM sqlite_master WHERE name = 'format'")) !== undefined;
    },
    define: (sql) => sql,
    close: () => void database.close(),
  };
}
