import { dirname, relative, resolve } from "node:path";
import { type Command, Option } from "commander";
import { type Config, readConfig } from "../../author/import/config.ts";
import { canBeGranted, grantsOf, guardfileOf, type Naming, probeText } from "../../author/import/guardfile.ts";
import { type Rules, readRules } from "../../author/import/rules.ts";
import { readServers, type Server } from "../../author/import/server.ts";
import { TELLING_LENGTH, type Variables } from "../../author/import/variables.ts";
import { type AnyClient, addressesOf } from "../../author/init/client/launch.ts";
import { draftToolLock } from "../../author/tool-lock.ts";
import { invalid, isRefusal, type Log, type Refusal } from "../../base/failure.ts";
import { stringifyJson } from "../../base/json.ts";
import { counted, listed, printable, quoted } from "../../base/text.ts";
import { CLIENT_NAMES, CLIENTS, type Client } from "../../model/client.ts";
import type { Guard } from "../../model/guard.ts";
import { Redactor } from "../../secrets/redactor.ts";
import { pathExists, realPath } from "../../system/files.ts";
import { createFile, notWritten } from "../../system/write.ts";
import { printEntry, serverName } from "../client-entry.ts";
import { compileFiles, withState } from "../load.ts";
import { asOperand, stepsLeft } from "../login/commands.ts";
import { fail, sayNo, tell, tellProblems } from "../output.ts";
import { compileDraft, discover } from "../upstreams.ts";
import { proposeRules } from "./init.ts";

type Options = Readonly<{ client?: AnyClient; output: string; state?: string; addTools?: boolean }>;

const LAST_LINES = 3;

const exists = (file: string): Refusal =>
  invalid("import.exists", `${quoted(file)} exists, and import never overwrites`, "name another file with --output");

function write(path: string, text: string): Refusal | undefined {
  const [fault, file] = [createFile(path, text, { folderMode: 0o777 }), relative(".", path)];
  if (fault?.code === "EEXIST") return exists(file);
  return fault && notWritten("import.unwritable", file, fault);
}

function whyNot({ error }: Refusal, said: readonly string[], { lines = [] }: Server): string {
  const command = lines.map((line) => line.trim()).find((line) => line.startsWith("command "));
  if (error.code === "upstream.cannot-start" && command) return `${error.message}, with the ${command}; ${error.hint}`;
  const status = Number(error.details.status);
  if (status === 401 || status === 403)
    return `it answered ${status}. A login that the client made stays with the client; give remit a token in \`auth\``;
  if (status === 404 || status === 405) return `it answered ${status}; check its url`;
  return said.length === 0 ? error.message : `${error.message}; it said: ${said.slice(-LAST_LINES).join(" | ")}`;
}

/** The server with `auth oauth`, if its 401 turns out to ask for that. */
async function asLogin(server: Server, refusal: Refusal, options: Options): Promise<Server | undefined> {
  if (refusal.error.details.status !== 401 || server.withLogin === undefined) return undefined;
  const other = { ...server, lines: server.withLogin, withLogin: undefined };
  const { guard } = await compileDraft(resolve(options.output), probeText(other));
  const { offersLogin } = await import("../login/offered.ts");
  return guard && (await offersLogin(guard, refusal, options)) ? other : undefined;
}

/** Starts or contacts a server, through the gate and on record, and asks it for its tools. */
async function withTools(server: Server, options: Options, redactor: Redactor): Promise<Server> {
  if (server.fault !== undefined) return server;
  const unserved = (fault: string): Server => ({ ...server, fault: redactor.text(fault) });
  const { guard, problems } = await compileDraft(resolve(options.output), probeText(server));
  const upstream = guard?.upstreams[0];
  if (guard === undefined || upstream === undefined) return unserved(problems[0]?.message ?? "it is no server");
  const said: string[] = [];
  const log: Log = (level, message) => void (level === "info" && said.push(message.trim()));
  const found = await discover(guard, upstream, options, log);
  if (isRefusal(found)) {
    if (found.error.code === "login.required") return { ...server, waits: true };
    const other = await asLogin(server, found, options);
    return other ? withTools(other, options, redactor) : unserved(whyNot(found, said, server));
  }
  if (redactor.finds(stringifyJson(found.offered)))
    return unserved("it repeats a secret in its tools' definitions, which its lock would hold");
  return { ...server, tools: new Map(Object.entries(found.offered)) };
}

function namingFor(client: AnyClient, name: string): Naming {
  const { prefix, maxName, builtIn = [] }: Client = CLIENTS[client === "claude-desktop" ? "claude-code" : client];
  return { room: maxName - prefix.replace("NAME", name).length, reserved: builtIn };
}

/** The locks and then the guardfile, once it is clear that none of them exists. */
async function writeAll(file: string, text: string, servers: readonly Server[]): Promise<Refusal | undefined> {
  const { guard, problems } = await compileDraft(file, text);
  if (guard === undefined) throw new Error(`bug: the imported guardfile does not compile (${problems[0]?.code})`);
  const files = new Map<string, string>();
  for (const upstream of guard.upstreams) {
    const tools = servers.find(({ word }) => word === upstream.name)?.tools;
    if (tools === undefined) continue;
    const lock = draftToolLock(upstream, tools, new Map());
    if (isRefusal(lock)) return lock;
    if (pathExists(lock.path)) return exists(relative(".", lock.path));
    files.set(lock.path, `${stringifyJson(lock.content, 2)}\n`);
  }
  for (const [path, content] of files.set(file, text)) {
    const refusal = write(path, content);
    if (refusal !== undefined) return refusal;
  }
  return undefined;
}

function tellUnserved(servers: readonly Server[], { elsewhere }: Config): void {
  for (const { name, fault } of servers) if (fault) tell(`not carried over: ${quoted(name)}: ${printable(fault)}`);
  for (const [name, project] of elsewhere)
    tell(`not carried over: ${quoted(name)}: it belongs to the project ${quoted(project)}; run the import there`);
}

const lostWords = (ignored: readonly string[]): string[] =>
  ignored.length === 0 ? [] : [`its ${listed(ignored.map(quoted), "and")} had no place to go`];

function tellServed(server: Server, guard: Guard, prefix: string | undefined): void {
  const { name, word, tools = new Map(), ignored } = server;
  const granted = guard.upstreams.find((upstream) => upstream.name === word)?.lock.named.length ?? 0;
  const remarks = [
    `${granted} of ${counted(tools.size, "tool")}`,
    prefix && `they now begin with ${prefix}, as a name clashed`,
    ![...tools.keys()].every(canBeGranted) && "a tool named * or nothing cannot be granted",
    ...lostWords(ignored),
  ];
  tell(`carried over: ${quoted(name)}: ${remarks.filter(Boolean).join("; ")}`);
}

function tellVariables({ needed }: Variables, text: string, guard: Guard, { client }: Config): void {
  const lines = [...needed]
    .filter(([name]) => text.includes(`"${name}"`))
    .map(([name, { server, where }]) => `  ${name}: from ${quoted(server)}, ${printable(where)}`);
  const place = client === "claude-desktop" ? "in the entry's env" : "in the environment that the client starts in";
  if (lines.length > 0) tell(`\nThe secrets stay out of these files. Set each of them ${place}:\n${lines.join("\n")}`);
  const others = addressesOf(guard, "env").filter((name) => !needed.has(name));
  if (others.length > 0) tell(`As before, the servers need ${listed(others, "and")}.`);
}

function tellWaiting(waiting: readonly Server[], path: string, options: Options): void {
  const { output, client } = options;
  const adding = [
    "import",
    "--add-tools",
    asOperand(path),
    "--output",
    asOperand(output),
    ...(client ? ["--client", client] : []),
  ];
  const names = listed(
    waiting.map(({ name }) => quoted(name)),
    "and",
  );
  const steps = stepsLeft(
    output,
    waiting.map(({ word }) => word),
    adding,
    options,
  );
  tell(`\nA login is still needed for ${names}. Run these, and only then take ${names} out of ${path}:\n${steps}`);
}

/** Ends an import that was made before there was a login. The client's lists of tools hold as they would have then. */
async function finish(config: Config, rules: Rules, servers: readonly Server[], options: Options): Promise<void> {
  const { addTools } = await import("../add-tools.ts");
  const naming = namingFor(config.client, serverName(resolve(options.output), config.client));
  const taken = new Set(naming.reserved);
  await addTools(options.output, options, (wrap, { offered }, guard) => {
    for (const name of guard.tools.keys()) taken.add(name);
    const server = servers.find(({ word }) => word === wrap);
    if (server) return grantsOf({ ...server, tools: new Map(Object.entries(offered)) }, "", rules, naming, taken);
    const hint = "put it back, or grant only its read-only tools with `remit init --add-tools`";
    return invalid("import.nothing", `the configuration has no server for the wrap ${quoted(wrap)}`, hint);
  });
}

async function importConfig(path: string, options: Options): Promise<void> {
  const file = resolve(options.output);
  if (!options.addTools && pathExists(file)) return fail(exists(options.output));
  const config = readConfig(path, options.client);
  if (isRefusal(config)) return fail(config);
  const rules = readRules(config);
  if (isRefusal(rules)) return fail(rules);
  const { servers: read, variables } = readServers(config, rules, realPath(dirname(file)));
  const redactor = new Redactor();
  for (const secret of variables.secrets) if (secret.length >= TELLING_LENGTH) redactor.add(secret);
  // The servers start as they will once the user has set these.
  for (const [name, { value }] of variables.needed) if (value !== undefined) process.env[name] = value;
  if (options.addTools) return finish(config, rules, read, options);

  const servers: Server[] = [];
  for (const server of read) {
    if (server.fault === undefined) tell(`asking ${quoted(server.name)} for its tools`);
    servers.push(await withTools(server, options, redactor));
  }
  const waiting = servers.filter(({ waits }) => waits);
  const served = servers.filter(({ tools }) => tools !== undefined);
  if (served.length + waiting.length === 0) {
    tellUnserved(servers, config);
    return fail(
      invalid("import.nothing", "no server could be carried over", "mend what is said of each, and try again"),
    );
  }
  let name = serverName(file, config.client);
  while (servers.some((server) => server.name === name && !server.tools)) name += "-new";
  const { text, prefixes } = guardfileOf(servers, rules, namingFor(config.client, name));
  const refusal = await writeAll(file, text, served);
  if (refusal !== undefined) return fail(refusal);

  const { guard, problems } = await compileFiles([options.output], options);
  tellProblems(problems);
  tell(`wrote ${options.output} and ${counted(served.length, "lock")}`);
  if (guard === undefined) return sayNo();
  for (const server of served) tellServed(server, guard, prefixes.get(server));
  for (const { name, ignored } of waiting)
    tell(`carried over: ${quoted(name)}: ${["no tools until a login", ...lostWords(ignored)].join("; ")}`);
  tellUnserved(servers, config);
  tell(
    "note: only tools are granted, not resources or prompts, and a server gets only the variables that its wrap names",
  );
  proposeRules(options.output, guard);
  tellVariables(variables, text, guard, config);
  const project = config.isProjects ? config.folder : undefined;
  const replaced = listed(
    served.map((server) => quoted(server.name)),
    "and",
  );
  const wanted = { client: config.client, file, guard, project, state: options.state };
  printEntry(name, wanted, () => `\nin ${path}, ${served.length === 0 ? "add" : `replace ${replaced} with`} this:`);
  if (waiting.length > 0) tellWaiting(waiting, path, options);
}

export function define(command: Command): void {
  withState(command)
    .argument("<config>", "a client's MCP configuration. Its servers are started, to ask for their tools")
    .addOption(
      new Option("--client <name>", "whose it is, if the file does not show").choices([
        ...CLIENT_NAMES,
        "claude-desktop",
      ]),
    )
    .option("-o, --output <file>", "the guardfile to write", "agent.kdl")
    .option("--add-tools", "after `remit login`: grant the tools of the servers that waited for it")
    .action(importConfig);
}
