import { setTimeout as sleep } from "node:timers/promises";
import { type Command, InvalidArgumentError, Option } from "commander";
import { isRefusal, type Refusal } from "../../base/failure.ts";
import { stringifyJson } from "../../base/json.ts";
import { counted, listed, printable } from "../../base/text.ts";
import { boundWords } from "../../review/words.ts";
import type { Audit } from "../../state/audit/audit.ts";
import { OUTCOMES } from "../../state/audit/chain.ts";
import type { AuditRecord, Filter } from "../../state/audit/list.ts";
import { ACT_TOOL, STATUSES } from "../../state/audit/status.ts";
import { type ExportOptions, exportLog } from "../audit/export.ts";
import { makeCheckpoint, report, type VerifyOptions, verify } from "../audit/verify.ts";
import { missingState, usingState, withState } from "../load.ts";
import { print, printJson, printLines, tell } from "../output.ts";
import { timeAgo } from "../time.ts";

type Options = { readonly state?: string; readonly json?: boolean };
type ListOptions = Options & Filter & { readonly limit?: number; readonly follow?: boolean };

const PAGE = 2000;
const POLL_MS = 200;

function asLine(record: AuditRecord): string {
  const { seq, time, principal, surface, decision, tool, event, outcome, code, rule, target, approval } = record;
  const bound = record.bound && boundWords(record.bound);
  const remarks = [
    code,
    target,
    bound,
    decision === "deny" && rule && `by ${rule}`,
    approval && `approved: ${approval}`,
    record.tool === ACT_TOOL && record.note,
    record.user && `by ${record.user}`,
    record.session && `session ${record.session}`,
    record.labels && `now labelled ${listed(record.labels, "and")}`,
  ];
  const cells = [String(seq).padStart(5), time, principal, surface, String(decision).padEnd(5), tool, event, outcome];
  return printable([...cells, ...remarks].filter(Boolean).join("  "));
}

const show = (records: readonly AuditRecord[], json: boolean | undefined): Promise<boolean> =>
  printLines(records.map((record) => (json ? stringifyJson(record) : asLine(record))));

/** The `seq` after which the last `limit` matching records begin. */
async function startOf(audit: Audit, filter: Filter, end: number, limit: number): Promise<number | Refusal> {
  let before = end + 1;
  for (let left = limit; left > 0; left -= PAGE) {
    const page = await audit.list({ ...filter, before, limit: Math.min(left, PAGE) });
    if (isRefusal(page)) return page;
    if (page.length === 0) break;
    before = page.at(-1)?.seq ?? before;
  }
  return before - 1;
}

async function follow(audit: Audit, from: number, options: ListOptions): Promise<Refusal | undefined> {
  for (let cursor = from; ; ) {
    const changes = await audit.changes(cursor, options);
    if (isRefusal(changes)) return changes;
    if (!(await show(changes.records, options.json))) return undefined;
    cursor = changes.cursor;
    if (!changes.more) await sleep(POLL_MS);
  }
}

const list = (options: ListOptions): Promise<void> =>
  usingState(options.state, async (state) => {
    const { audit } = state;
    if (!options.follow && missingState(state)) return void tell("Nothing has been recorded in that state folder.");
    const end = await audit.cursor();
    if (isRefusal(end)) return end;
    let after = options.limit === undefined ? 0 : await startOf(audit, options, end, options.limit);
    while (!isRefusal(after)) {
      const page = await audit.list({ ...options, after, before: end + 1, limit: PAGE });
      if (isRefusal(page)) return page;
      if (!(await show(page, options.json))) return undefined;
      if (page.length < PAGE) return options.follow ? follow(audit, end, options) : undefined;
      after = page.at(-1)?.seq ?? end;
    }
    return after;
  });

const prune = (options: Options & { readonly before: number }): Promise<void> =>
  usingState(options.state, async (state) => {
    const verdict = missingState(state) ?? (await state.audit.verify());
    if (isRefusal(verdict)) return verdict;
    if (!verdict.intact) {
      tell("Nothing was pruned: that would destroy the evidence of a broken chain.");
      return report(verdict, options);
    }
    const removed = await state.audit.prune(options.before);
    if (isRefusal(removed)) return removed;
    return void (options.json ? printJson({ removed }) : print(`removed ${counted(removed, "record")}`));
  });

function wholeNumber(text: string): number {
  if (!/^\d{1,15}$/.test(text)) throw new InvalidArgumentError("give a whole number");
  return Number(text);
}

function hash(text: string): string {
  if (!/^[0-9a-f]{64}$/i.test(text)) throw new InvalidArgumentError("give the 64 digits that `audit verify` printed");
  return text.toLowerCase();
}

export function define(command: Command): void {
  const sub = (name: string, summary: string): Command => withState(command.command(name).description(summary));
  sub("list", "print the records, oldest first")
    .option("--tool <name>", "only this tool")
    .option("--principal <name>", "only this caller")
    .option("--session <name>", "only this session, as `remit sessions list` names it")
    .addOption(new Option("--decision <decision>", "only this decision").choices(["allow", "deny"]))
    .addOption(new Option("--outcome <outcome>", "only this outcome").choices([...OUTCOMES, "unknown"]))
    .addOption(new Option("--status <status>", "only the calls that came to this").choices(STATUSES))
    .option("--since <when>", "from this date, or this long ago: 2h, 7d", timeAgo)
    .option("--until <when>", "before this date, or this long ago", timeAgo)
    .option("--limit <count>", "only the newest so many", wholeNumber)
    .option("--follow", "keep printing; a call in flight is printed again when it ends")
    .option("--json", "print one JSON object a line")
    .action(list);
  sub("verify", "check the hash chain, and print its head")
    .option("--head <hash>", "a head noted earlier, which must still be in the chain", hash)
    .option("--checkpoint <file>", "signed heads, one a line, which must still be in the chain")
    .option("--key <file>", "the public key, in PEM, that they must be signed with")
    .option("--copy <file>", "check what `audit export` printed, and not the state; - is stdin")
    .option("--json", "print JSON")
    .action((options: Options & VerifyOptions) => usingState(options.state, (state) => verify(state, options)));
  sub("export", "print the chain's entries with their hashes, each once, for a SIEM or as a copy")
    .option("--after <seq>", "the seq of the last entry that you have", wholeNumber)
    .addOption(
      new Option("--format <format>", "one JSON object a line, in this shape")
        .choices(["jsonl", "ocsf"])
        .default("jsonl"),
    )
    .option("--follow", "keep printing, also through an outage of the store")
    .action((options: Options & ExportOptions) => usingState(options.state, (state) => exportLog(state, options)));
  sub("checkpoint", "check the chain, and print its head, signed")
    .requiredOption("--key <file>", "a private key in PEM, as from: openssl genpkey -algorithm ed25519")
    .action((options: Options & { key: string }) =>
      usingState(options.state, (state) => makeCheckpoint(state, options.key)),
    );
  sub("prune", "remove old records, and keep the chain verifiable")
    .requiredOption("--before <when>", "a date, or how long ago: 90d", timeAgo)
    .option("--json", "print JSON")
    .action(prune);
}
