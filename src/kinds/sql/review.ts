import { dirname } from "node:path";
import { globMatches } from "../../base/glob.ts";
import { isWithin, relativePath } from "../../base/paths.ts";
import { type Problem, warning } from "../../base/problem.ts";
import { counted, listed, printable } from "../../base/text.ts";
import { isHidden } from "../../decide/hiding.ts";
import { NO_AGENT } from "../../model/agent.ts";
import { databaseWords } from "../../model/database.ts";
import type { Guard } from "../../model/guard.ts";
import type { FilesystemNeed } from "../../model/sandbox.ts";
import { sampleCall } from "../../review/calls/witness.ts";
import { brief, byField, type Finding, narrower, shown, unknown, wider } from "../../review/diff/change.ts";
import { compareBound, insteadOf } from "../../review/diff/values.ts";
import { factsOf, NO_FLOWS, placeIn, said } from "../../review/facts.ts";
import { reached } from "../../review/reached.ts";
import type { Reviewer, Side } from "../reviewers.ts";

/** What tells one database from another. */
function identityOf({ tool }: Side<"sql">): object {
  const { driver, address, folder, file } = tool.effect.database;
  return { driver, address, place: driver === "sqlite" && (file ?? folder) };
}

/** The new statement, from a little before its first difference. */
function changedPart(before: string, after: string): string {
  const from = after.split("").findIndex((unit, at) => unit !== before[at]);
  const start = Math.max(0, (from < 0 ? after.length : from) - 100);
  return brief((start > 0 ? "…" : "") + after.slice(start).replace(/\s+/g, " "));
}

function compare(before: Side<"sql">, after: Side<"sql">): Finding[] {
  const comparable = (side: Side<"sql">) => ({ ...side.tool.effect, database: identityOf(side) });
  const [was, now] = [databaseWords(before.tool.effect.database), databaseWords(after.tool.effect.database)];
  return byField("its statement", comparable(before), comparable(after), {
    database: () => [wider("destination", `now goes to ${insteadOf(was.slice(4), now.slice(4))}`)],
    // Only the database knows what a statement reaches.
    statement: (a, b) => [unknown("scope", `now runs another statement: ${changedPart(a, b)}`)],
    parameters: (_, names) => [unknown("input", `now binds ${listed(names.map(shown), "and") || "no input"}`)],
    writes: (_, writes) => [writes ? wider("scope", "may now write") : narrower("scope", "may no longer write")],
    givesRows: (_, gives) => [gives ? wider("scope", "now gives rows") : narrower("scope", "no longer gives rows")],
    maxRows: compareBound("rows", String),
  });
}

type Sandboxed = Pick<FilesystemNeed, "read" | "write"> & { readonly who: string };

function sandboxesOf(guard: Guard): Sandboxed[] {
  const ofTools = reached(guard, "program").flatMap(({ tool, reach }) => {
    const { filesystem } = reach.program.sandbox ?? {};
    return filesystem === undefined ? [] : { ...filesystem, who: tool.name };
  });
  return [{ ...(guard.agent ?? NO_AGENT), who: "the agent under `remit run`" }, ...ofTools];
}

const shows = ({ hiding }: Guard, root: string, path: string): boolean =>
  isWithin(root, path) && !isHidden(hiding, root, path);

/** Who could open this file, and so go around the statements. */
function openerOf(guard: Guard, file: string): string | undefined {
  const sees = ({ read, write }: Sandboxed): boolean =>
    [...read, ...write].some(({ path }) => shows(guard, path, file));
  const fileTool = reached(guard, "folder").find(({ reach: { root, globs } }) => {
    return shows(guard, root, file) && globs.some((glob) => globMatches(glob, relativePath(root, file)));
  });
  return sandboxesOf(guard).find(sees)?.who ?? fileTool?.tool.name;
}

/** A mount cannot forbid a name that does not exist yet, and SQLite writes a journal that it finds into the database. */
function journalWriterOf(guard: Guard, file: string): string | undefined {
  const writesBeside = ({ write }: Sandboxed): boolean =>
    write.some(({ path }) => shows(guard, path, `${dirname(file)}/`));
  return sandboxesOf(guard).find(writesBeside)?.who;
}

function warnings({ guard, tool }: Side<"sql">): Problem[] {
  const { file, address } = tool.effect.database;
  const first = reached(guard, "database").find(({ reach }) => reach.file === file);
  if (file === undefined || first?.tool.name !== tool.name) return [];
  const writer = journalWriterOf(guard, file);
  if (writer !== undefined) {
    const message = `${writer} can put a journal beside this database, and so change it without its statements`;
    const hint = "move the database to a folder that is hidden whole, or that lies outside the paths to `write`";
    return [warning("sql.file-exposed", address.at, message, hint)];
  }
  // The latest changes lie in a file beside it.
  const opener = ["", "-wal", "-journal"].map((ending) => openerOf(guard, file + ending)).find(Boolean);
  if (opener === undefined) return [];
  const message = `${opener} can open this database's files, and so go around its statements`;
  const hint = `add \`hide "${placeIn(guard, file)}*"\`, which does not stop the statements`;
  return [warning("sql.file-exposed", address.at, message, hint)];
}

export const sqlReviewer: Reviewer<"sql"> = {
  describe: ({ tool: { effect } }) => ({
    kind: "sql",
    facts: factsOf(effect, {
      ...said("kind", "database", "writes"),
      statement: (text) => text.split("\n").map((line, at) => `${at === 0 ? "runs:" : "     "} ${printable(line)}`),
      parameters: (names) => names.length > 0 && `binds ${listed(names.map(shown), "and")}`,
      givesRows: () => `gives at most ${counted(effect.maxRows, "row")}`,
      maxRows: () => false,
    }),
  }),
  compare,
  rules: null,
  sample: sampleCall,
  // Whatever is written, the database's other readers can see.
  flows: ({ name, effect }) => ({ ...NO_FLOWS, readsPrivate: effect.givesRows, sends: effect.writes, topic: name }),
  warnings,
  restrictGroup: ({ effect }) => `sql ${databaseWords(effect.database)}`,
  argumentsIn: () => undefined,
  grantLine: () => undefined,
};
