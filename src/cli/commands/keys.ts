import type { Command } from "commander";
import { isRefusal } from "../../base/failure.ts";
import type { JsonObject } from "../../base/json.ts";
import type { Key } from "../../state/keys.ts";
import { missingState, usingState, withState } from "../load.ts";
import { print, printJson, tell } from "../output.ts";
import { timeAhead } from "../time.ts";

type Options = Readonly<{ state?: string; json?: boolean; tools: string[]; attended?: boolean; expires?: number }>;

const EXPIRES = "when the key stops working: a span such as 30d, or a date";

const when = (time: number | undefined): string | undefined => (time ? new Date(time).toISOString() : undefined);

function asJson({ name, status, tools, attended, created, expires, rotated, revoked }: Key): JsonObject {
  const times = { created: when(created), expires: when(expires), rotated: when(rotated), revoked: when(revoked) };
  return { name, status, tools, attended, ...times };
}

function asTable(keys: readonly Key[]): string {
  const rows = [
    ["NAME", "STATUS", "ATTENDED", "EXPIRES", "TOOLS"],
    ...keys.map((key) => [
      ...[key.name, key.status, key.attended ? "yes" : "no"],
      ...[when(key.expires) ?? "never", key.tools.join(" ")],
    ]),
  ];
  const width = (column: number): number => Math.max(...rows.map((row) => row[column]?.length ?? 0));
  const line = (row: string[]): string => row.map((cell, column) => cell.padEnd(width(column))).join("  ");
  return rows.map((row) => line(row).trimEnd()).join("\n");
}

function reveal(name: string, key: string, { json }: Options): undefined {
  if (json) printJson({ name, key });
  else print(key);
  tell(`This is the only time that the key of ${name} is shown. Send it as "Authorization: Bearer KEY".`);
}

const create = (name: string, options: Options): Promise<void> =>
  usingState(options.state, async ({ keys }) => {
    const { tools, attended = false, expires } = options;
    const key = await keys.create(name, { tools, attended, expires });
    return isRefusal(key) ? key : reveal(name, key, options);
  });

const rotate = (name: string, options: Options): Promise<void> =>
  usingState(options.state, async ({ keys }) => {
    const key = await keys.rotate(name, options.expires);
    return isRefusal(key) ? key : reveal(name, key, options);
  });

const revoke = (name: string, options: Options): Promise<void> =>
  usingState(options.state, async ({ keys }) => {
    const key = await keys.revoke(name);
    if (isRefusal(key)) return key;
    return void (options.json ? printJson(asJson(key)) : tell(`The key of ${name} is revoked.`));
  });

const list = (options: Options): Promise<void> =>
  usingState(options.state, async (state) => {
    const all = missingState(state) ? [] : await state.keys.list();
    if (isRefusal(all)) return all;
    if (options.json) printJson(all.map(asJson));
    else if (all.length > 0) print(asTable(all));
    else tell("There are no keys. Make one with: remit keys create NAME --tools GLOB...");
    return undefined;
  });

export function define(command: Command): void {
  const sub = (words: string, summary: string): Command =>
    withState(command.command(words).description(summary)).option("--json", "print JSON");
  sub("create <name>", "make a key, and print it once")
    .requiredOption("--tools <glob...>", 'the tools that it may see and call, such as "get_*"')
    .option("--attended", "a person watches its calls, and may answer questions")
    .option("--expires <when>", EXPIRES, timeAhead)
    .action(create);
  sub("list", "list the keys, without their secrets").action(list);
  sub("rotate <name>", "give a key a new secret; the old one stops at once")
    .option("--expires <when>", EXPIRES, timeAhead)
    .action(rotate);
  sub("revoke <name>", "stop a key for good").action(revoke);
}
