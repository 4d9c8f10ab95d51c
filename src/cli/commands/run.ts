import type { Command } from "commander";
import { invalid, isRefusal } from "../../base/failure.ts";
import { printable, quoted } from "../../base/text.ts";
import { openGate } from "../../gate/gate.ts";
import type { Gate } from "../../gate/types.ts";
import { tokenSourcesOf } from "../../model/token.ts";
import { projectId } from "../../programs/agent/folders.ts";
import { type Announce, consoleConsent } from "../../serve/console/consent.ts";
import { surfacesInside } from "../../serve/proxy/inside.ts";
import { stateLocation } from "../../state/location.ts";
import { realPath } from "../../system/files.ts";
import { shellWord } from "../../system/shell.ts";
import { type GuardOptions, loadGuard, withGuardOptions } from "../load.ts";
import { loginCommand } from "../login/commands.ts";
import { fail, logToStderr, tell } from "../output.ts";
import { Tally } from "../run/tally.ts";
import { forwardSignals, reclaimTerminal } from "../run/terminal.ts";
import { unlockAtStart } from "../vault/unlock.ts";

type Options = GuardOptions & { readonly fresh?: boolean; readonly cleanUp?: boolean };

const MAX_NOTES = 20;

const say = (line: string): void => tell(`remit: ${line}`);

/** The agent has the terminal, so a question waits in the state, and the terminal rings. */
function ringing(stateOption: string): Announce {
  return (_gate, { tool }, id) => {
    const line = `remit: ${tool} waits for approval. In another terminal: remit approvals list${stateOption}  (${id})`;
    process.stderr.write(process.stderr.isTTY ? `\u0007\r\n${printable(line)}\r\n` : `${printable(line)}\n`);
  };
}

/** The run starts all the same: a login that is made meanwhile serves from the next call. */
async function tellMissingLogins({ guard, state }: Gate, options: Options): Promise<void> {
  if (tokenSourcesOf(guard.values).length === 0) return;
  const { tryLogins } = await import("../login/status.ts");
  const logins = await tryLogins(state, guard, (source) => loginCommand(source, options));
  if (isRefusal(logins)) return say(`the logins cannot be read: ${logins.error.message}`);
  for (const { name, words, fix } of logins)
    if (fix !== undefined) say(`${quoted(name)} needs a login, as ${words}. In another terminal: ${fix}`);
}

async function runUnder(gate: Gate, argv: readonly string[], options: Options, suggest: string): Promise<void> {
  const tally = new Tally();
  const run = {
    argv,
    fresh: options.fresh === true,
    tell: say,
    started: forwardSignals,
    ...surfacesInside(tally.counting(gate)),
  };
  const result = (await unlockAtStart(gate, true)) ?? (await gate.runAgent(run));
  await gate.close();
  if (isRefusal(result)) return fail(result);
  const { exitCode, stopped, notes } = result;
  await reclaimTerminal(stopped !== undefined || exitCode > 128);
  const more = notes.length > MAX_NOTES ? [`and ${notes.length - MAX_NOTES} more`] : [];
  for (const line of [...tally.lines(suggest), ...notes.slice(0, MAX_NOTES), ...more]) say(line);
  if (stopped === undefined) process.exitCode = exitCode;
  else fail(stopped);
}

async function run(operands: string[], options: Options): Promise<void> {
  const location = stateLocation(options.state);
  if (options.cleanUp) return (await import("../../programs/agent/run.ts")).cleanUp(location);
  const argv = process.argv.includes("--") ? process.argv.slice(process.argv.indexOf("--") + 1) : [];
  const files = operands.slice(0, operands.length - argv.length);
  if (argv.length === 0 || files.length === 0)
    return fail(
      invalid("usage.invalid", "name guardfiles, then --, then the program", "write: remit run agent.kdl -- claude"),
    );
  const guard = await loadGuard(files, options);
  if (guard === undefined) return;
  const stateOption = options.state === undefined || location.postgres ? "" : ` --state ${shellWord(location.folder)}`;
  const gate: Gate = openGate(guard, location, {
    log: logToStderr,
    // It lasts as long as the agent's HOME, in which a conversation can be resumed.
    session: { name: `run:${projectId(realPath("."))}` },
    consent: consoleConsent(() => gate, ringing(stateOption)),
  });
  await tellMissingLogins(gate, options);
  await runUnder(gate, argv, options, `remit suggest ${shellWord(files[0] ?? "")}${stateOption}`);
  // Once the output is written, whatever handle is still open.
  setTimeout(() => process.exit(), 250).unref();
}

export function define(command: Command): void {
  withGuardOptions(command)
    .usage("[options] FILE... -- PROGRAM [ARGUMENT...]")
    .argument("[operand...]", "guardfiles, then --, then the program and its arguments")
    .option("--fresh", "first clear the agent's HOME and its session, for this folder")
    .option("--clean-up", "run nothing, and finish what a killed run in this folder has left")
    .action(run);
}
