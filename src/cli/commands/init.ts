import { type Command, Option } from "commander";
import { AGENTS, type AgentName, FORGES, type ForgeName } from "../../author/init/agent/names.ts";
import { PROJECT_FILES } from "../../author/init/client/entry.ts";
import { addressesOf } from "../../author/init/client/launch.ts";
import { lockDownText } from "../../author/init/client/lock-down.ts";
import { proposedRules } from "../../author/init/labels.ts";
import { execStarter, filesStarter, HEADING, HIDE } from "../../author/init/starters.ts";
import { invalid, isRefusal, type Refusal } from "../../base/failure.ts";
import { listed, printable, quoted } from "../../base/text.ts";
import { CLIENT_NAMES, type ClientName } from "../../model/client.ts";
import type { Guard } from "../../model/guard.ts";
import { pathExists, readWhole } from "../../system/files.ts";
import { appendText, createFile, notWritten } from "../../system/write.ts";
import { printEntry, serverName } from "../client-entry.ts";
import { compileFiles, type GuardOptions, repeated, withGuardOptions } from "../load.ts";
import { asOperand, nextCommand, stepsLeft } from "../login/commands.ts";
import { fail, print, tell, tellProblems } from "../output.ts";
import type { Starter } from "../upstreams.ts";

type Options = GuardOptions & {
  readonly agent?: AgentName;
  readonly forge?: ForgeName;
  readonly openapi?: string;
  readonly match?: string;
  readonly exec?: string;
  readonly files?: string;
  readonly mcp?: boolean;
  readonly env?: readonly string[];
  readonly header?: readonly string[];
  readonly browser?: boolean;
  readonly addTools?: boolean;
  readonly client?: ClientName;
  readonly output?: string;
};

const usage = (message: string): Refusal => invalid("usage.invalid", message, "see: remit init --help");
const exists = (file: string): Refusal =>
  invalid("init.exists", `${quoted(file)} exists, and init never overwrites`, "name another file with --output");

async function starter(file: string, operands: readonly string[], options: Options): Promise<Starter | Refusal> {
  const { openapi, match, exec, mcp } = options;
  if (pathExists(file)) return exists(file);
  if (mcp) return (await import("../upstreams.ts")).starterForMcp(operands, file, options);
  const files = options.files ?? (openapi === undefined && exec === undefined ? "." : undefined);
  if (files !== undefined && readWhole(files, 0) !== "not-a-file") return usage(`${quoted(files)} is not a folder`);
  if (exec === "") return usage("--exec needs a program");
  const api =
    openapi === undefined
      ? undefined
      : await (await import("../../author/init/openapi.ts")).openapiStarter(openapi, file, match);
  if (isRefusal(api)) return api;
  const ignored = files === undefined ? [] : await (await import("../project.ts")).ignoredFolders(files);
  const hides = files !== undefined || exec === "git";
  const parts = [
    HEADING,
    hides && HIDE,
    api,
    exec && execStarter(exec, file),
    files && filesStarter(files, file, ignored),
  ];
  return { text: parts.filter(Boolean).join("\n") };
}

function write(file: string, text: string): Refusal | undefined {
  const fault = createFile(file, text, { folderMode: 0o777 });
  if (fault === undefined) return undefined;
  if (fault.code === "EEXIST") return exists(file);
  return notWritten("init.unwritable", file, fault);
}

/** Ends a guardfile that remit has just written with rules across calls, as comments. */
export function proposeRules(file: string, guard: Guard | undefined, exceptions?: readonly string[]): void {
  const text = guard === undefined ? "" : proposedRules(guard, exceptions);
  if (text === "") return;
  const fault = appendText(file, text);
  if (fault === undefined) tell(`note: the end of ${file} proposes rules across calls, as comments`);
  else tell(`note: the proposed rules across calls could not be added to ${file} (${fault.code})`);
}

/** Writes the starter, and says what it grants. */
async function start(file: string, operands: readonly string[], options: Options): Promise<Refusal | undefined> {
  const made = await starter(file, operands, options);
  if (isRefusal(made)) return made;
  const refusal = write(file, made.text);
  if (refusal !== undefined) return refusal;
  if (made.waits !== undefined) {
    const steps = stepsLeft(file, [made.waits], ["init", "--add-tools", asOperand(file)], options);
    tell(`wrote ${file}, which grants nothing yet: the server shows its tools only after a login\nnext:\n${steps}`);
    return made.failure;
  }
  const { guard, problems } = await compileFiles([file], options);
  tellProblems(problems);
  proposeRules(file, guard);
  const next = nextCommand(["describe", asOperand(file)], options);
  if (guard === undefined) tell(`wrote ${file}, which does not compile until the above is mended`);
  else tell(`wrote ${file}, which grants ${[...guard.tools.keys()].join(", ")}\nnext: ${next}`);
  return undefined;
}

/** Writes a guardfile for `remit run`, and says how to start the agent in it. */
async function startAgent(agent: AgentName, file: string, options: Options): Promise<void> {
  const { findProject } = await import("../project.ts");
  const { agentStarter } = await import("../../author/init/agent/starter.ts");
  const { text, notes, exceptions } = agentStarter(agent, await findProject(), file, options.forge);
  const refusal = write(file, text);
  if (refusal !== undefined) return fail(refusal);
  const { guard, problems } = await compileFiles([file], options);
  tellProblems(problems);
  if (guard === undefined) tell(`wrote ${file}, which does not compile until the above is mended`);
  else tell(`wrote ${file}, which grants ${[...guard.tools.keys()].join(", ")}`);
  proposeRules(file, guard, exceptions);
  for (const note of notes) tell(`note: ${printable(note)}`);
  const unset = addressesOf(guard, "env").filter((name) => !process.env[name]);
  const first = unset.length === 0 ? "" : `set ${listed(unset, "and")}, which the agent never sees; then\n      `;
  const run = nextCommand(["run", asOperand(file)], options);
  if (agent === "codex-login") tell(`sign in once: ${run} -- codex login --device-auth`);
  tell(`next: ${first}${run} -- ${AGENTS[agent].program}`);
  print(file);
}

async function connect(client: ClientName, file: string, options: Options): Promise<void> {
  const { guard } = await compileFiles([file], options);
  const [name, { state, profile }] = [serverName(file, client), options];
  if (guard === undefined)
    tell(`note: ${file} is missing or does not compile; see \`${nextCommand(["check", asOperand(file)], options)}\``);
  printEntry(name, { client, file, guard, project: process.cwd(), state, profile }, ({ isShared }) => {
    const place = client === "codex" && !isShared ? "~/.codex/config.toml" : PROJECT_FILES[client];
    return `add this to ${place}:`;
  });
  tell(`\n${lockDownText(client, name)}`);
}

/** Ends what `--mcp` began before there was a login. */
async function finish(file: string, options: Options): Promise<void> {
  const [{ addTools }, { toolLines }] = [await import("../add-tools.ts"), await import("../../author/mcp-starter.ts")];
  const [before, after] = (await addTools(file, options, (_wrap, found) => ({ inside: toolLines(found) }))) ?? [];
  if (before?.tools.size === 0) proposeRules(file, after);
  if (after !== undefined) print(file);
}

async function init(operands: string[], options: Options): Promise<void> {
  const { agent, forge, openapi, match, exec, files, mcp, client, output } = options;
  const [named, ...more] = mcp ? [] : operands;
  if (more.length > 0 || (named !== undefined && output !== undefined)) return fail(usage("init writes one file"));
  if (match !== undefined && openapi === undefined) return fail(usage("--match needs --openapi"));
  if ((options.env ?? options.header) && !mcp) return fail(usage("--env and --header need --mcp"));
  if (options.browser === false && !mcp) return fail(usage("--no-browser needs --mcp"));
  if (forge !== undefined && agent === undefined) return fail(usage("--forge needs --agent"));
  const file = output ?? named ?? "agent.kdl";
  if (options.addTools) return finish(file, options);
  if (agent !== undefined) return startAgent(agent, file, options);
  const writes = client === undefined || (openapi ?? exec ?? files ?? mcp) !== undefined;
  const refusal = writes ? await start(file, operands, options) : undefined;
  if (refusal !== undefined) return fail(refusal);
  return client === undefined ? print(file) : connect(client, file, options);
}

export function define(command: Command): void {
  withGuardOptions(command)
    .usage("[options] [FILE]\n       remit init [--output FILE] --mcp URL | --mcp -- COMMAND [ARGUMENT...]")
    .argument("[operand...]", "the guardfile (default: agent.kdl); with --mcp, the server")
    .addOption(
      new Option("--agent <name>", "write a guardfile for `remit run`, from this repository")
        .choices(Object.keys(AGENTS))
        .conflicts(["openapi", "exec", "files", "mcp", "client"]),
    )
    .addOption(
      new Option("--forge <kind>", "with --agent: what serves the remote, if its name does not say").choices(FORGES),
    )
    .option("--openapi <document>", "grant a few reads of a Swagger or OpenAPI document, and list the rest")
    .option("--match <words>", "choose the reads whose path, id, summary or tag has these words")
    .option("--exec <program>", "start from a program")
    .option("--files <folder>", "start from a folder (the default, with the current one)")
    .addOption(
      new Option("--mcp", "start from an MCP server, which is asked for its tools").conflicts([
        "openapi",
        "exec",
        "files",
      ]),
    )
    .option("--env <name>", "with --mcp: a variable for the command, or with the URL's bearer token", repeated)
    .option("--header <header=name>", "with --mcp URL: a header, and the variable that holds it", repeated)
    .option("--no-browser", "with --mcp URL: if the server wants a login, only print the address to open")
    .addOption(
      new Option("--add-tools", "after `remit login`: list the server's tools in the file that --mcp wrote").conflicts([
        "agent",
        "openapi",
        "exec",
        "files",
        "mcp",
        "client",
      ]),
    )
    .addOption(
      new Option("--client <name>", "print a client's entry, and how to turn its own tools off").choices(CLIENT_NAMES),
    )
    .option("-o, --output <file>", "the guardfile to write")
    .action(init);
}
