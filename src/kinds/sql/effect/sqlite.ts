import { blocked, failed, isRefusal, type Refusal } from "../../../base/failure.ts";
import { isNumber, type Json, parseJson } from "../../../base/json.ts";
import type { SqliteFile } from "../../../gate/database.ts";
import type { Outcome } from "../../../model/outcome.ts";
import type { SqliteAnswer, SqliteFault, SqliteValue } from "../../../system/sqlite-process.ts";
import { holdsState, notWritable, statementFailed, tooLarge } from "./faults.ts";
import type { Job } from "./index.ts";

/** A whole number is bound as an integer, or `5` would not equal the text '5', and `7 / ?` would have a fraction. */
function bound(value: Json): SqliteValue {
  if (typeof value === "boolean") return { integer: value ? "1" : "0" };
  if (!isNumber(value)) return typeof value === "string" ? value : null;
  const whole = typeof value === "bigint" ? value : Number.isInteger(Number(value)) ? BigInt(Number(value)) : undefined;
  return whole !== undefined && BigInt.asIntN(64, whole) === whole
    ? { integer: String(whole) }
    : { real: String(value) };
}

function faultOf({ code, message }: SqliteFault, { request, capability }: Job): Refusal {
  if (code === "STATE") return holdsState();
  if (code === "SQLITE_NOMEM" || code === "SQLITE_TOOBIG") return tooLarge(capability.limits.bodyBytes);
  if (code === "SQLITE_READONLY" && !request.writes) return notWritable(message, code);
  if (code === "SQLITE_READONLY_ROLLBACK") {
    const hint = "if a crash left it, open the database once for writing; if a program put it there, remove it";
    return blocked("sql.address", "a journal lies beside the database's file, and a read cannot apply it", hint, {
      cause: code,
    });
  }
  if (!/^SQLITE_(CANTOPEN|NOTADB)/.test(code)) return statementFailed(message, code);
  const hint = "check that the path names a SQLite database, and that remit may open it";
  return blocked("sql.address", `the database's file cannot be opened (${code})`, hint, { cause: code });
}

export async function runOnSqlite(file: SqliteFile, job: Job): Promise<Outcome> {
  const { request, capability, rows, signal } = job;
  const { statement, values, givesRows, maxRows } = request;
  const bounds = { maxRows: givesRows ? maxRows + 1 : 0, maxBytes: rows.maxBytes };
  const ran = await file.run({ statement, values: values.map(bound), ...bounds }, signal);
  if (isRefusal(ran)) return ran;
  if (ran.status === "launch-failed")
    return blocked("program.not-started", `SQLite's process could not be started (${ran.cause})`, "call again");
  const answer = ran.status === "ok" ? (parseJson(ran.stdout) as SqliteAnswer<Json> | undefined) : undefined;
  if (answer === undefined) {
    capability.markSent("unknown");
    if (signal.aborted) return signal.reason;
    const cause = ran.cause ?? `exit code ${ran.exitCode}`;
    const hint = "text that is not UTF-8 does this: select it with cast(… as blob)";
    return failed("sql.broken", `SQLite's process ended with no answer (${cause})`, hint, { cause });
  }
  if ("fault" in answer) {
    capability.markSent(answer.fault.began ? "yes" : "no");
    return faultOf(answer.fault, job);
  }
  capability.markSent("yes");
  rows.setColumns(answer.columns);
  for (const row of answer.rows) rows.add(row);
  if (answer.hugeRow) rows.skipHugeRow();
  return rows.reply(answer.affected);
}
