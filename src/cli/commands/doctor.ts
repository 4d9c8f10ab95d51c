import type { Command } from "commander";
import { type Diagnosis, diagnose, type MechanismReport } from "../../author/doctor.ts";
import { isRefusal } from "../../base/failure.ts";
import { listed } from "../../base/text.ts";
import { settingsWords } from "../../state/settings.ts";
import { type GuardOptions, loadGuard, withGuardOptions, withOpenState } from "../load.ts";
import { loginCommand } from "../login/commands.ts";
import { type LoginReport, tryLogins } from "../login/status.ts";
import { fail, print, printJson, sayNo } from "../output.ts";
import { asTable } from "../table.ts";

type Options = GuardOptions & { readonly json?: boolean };
type Report = Diagnosis & { readonly logins: readonly LoginReport[] };
type Row = { readonly name: string; readonly state: string; readonly words: string; readonly fix?: string };

function rowOf({ name, maturity, enforces, serves, reason, fix }: MechanismReport): Row {
  const abilities = enforces.map((ability) => (ability === "egress" ? "allowed hosts" : ability));
  const can = serves ? "enforces" : "with previews on, would enforce";
  const words = [...(abilities.length > 0 ? [`${can} ${listed(abilities, "and")}`] : []), ...(reason ? [reason] : [])];
  return { name, state: maturity, words: words.join("; "), fix };
}

function table(rows: readonly Row[]): string {
  return asTable(
    rows.flatMap(({ name, state, words, fix }) => [[name, state, words], ...(fix ? [["", "", `fix: ${fix}`]] : [])]),
  );
}

function wordsOf({ settings, mechanisms, run, variables, logins, tools }: Report, hasFiles: boolean): string {
  const ofTools = tools.length === 0 ? "no tool starts a program" : table(tools);
  const ofRun = table([{ name: "remit run", ...run }, ...variables]);
  const ofLogins = logins.length === 0 ? [] : [table(logins.map((one) => ({ ...one, name: `login ${one.name}` })))];
  return [
    settingsWords(settings),
    table(mechanisms.map(rowOf)),
    ofRun,
    ...ofLogins,
    ...(hasFiles ? [ofTools] : []),
  ].join("\n\n");
}

async function doctor(files: string[], options: Options): Promise<void> {
  const guard = files.length === 0 ? undefined : await loadGuard(files, options, { quiet: true });
  if (files.length > 0 && guard === undefined) return;
  const diagnosis = await withOpenState(options.state, async (state) => {
    const logins = guard ? await tryLogins(state, guard, (source) => loginCommand(source, options)) : [];
    if (isRefusal(logins)) return logins;
    const ofHost = await diagnose(state, guard);
    return isRefusal(ofHost) ? ofHost : { ...ofHost, logins };
  });
  if (isRefusal(diagnosis)) return fail(diagnosis);
  const needed = [...diagnosis.tools, ...(guard?.agent ? [diagnosis.run] : [])];
  if (needed.some(({ state }) => state === "blocked")) sayNo();
  if (options.json) printJson(diagnosis);
  else print(wordsOf(diagnosis, guard !== undefined));
}

export function define(command: Command): void {
  withGuardOptions(command)
    .argument(
      "[file...]",
      "also say how their agent and each of their programs would be confined, and which logins there are; exits 1 if one is blocked",
    )
    .option("--json", "print JSON")
    .action(doctor);
}
