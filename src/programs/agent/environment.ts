import { hostname } from "node:os";
import { blocked, type Refusal } from "../../base/failure.ts";
import { quoted } from "../../base/text.ts";
import { classOf } from "../../decide/addresses.ts";
import {
  AGENT_HOME,
  type Agent,
  CERTIFICATE_VARIABLES,
  DECOY,
  MCP_PROGRAM,
  PROXY_VARIABLES,
} from "../../model/agent.ts";
import type { Redactor } from "../../secrets/redactor.ts";
import { gitQuoted } from "../../system/git-config.ts";
import { PLAIN_NODE } from "../../system/sandbox/handover.ts";
import { shellQuoted } from "../../system/shell.ts";
import { loopbackHosts, type Ports } from "./ports.ts";

// All that the agent is told: its variables, and the few files that programs will not work without.

export const CERTIFICATES = "/run/remit/ca.pem";
const USER = "agent";
const OF_THE_TERMINAL = ["COLORTERM", "NO_COLOR", "FORCE_COLOR", "TERM_PROGRAM", "TERM_PROGRAM_VERSION"];

function passed(names: readonly string[]): [string, string][] {
  return names.flatMap((name) => (process.env[name] === undefined ? [] : [[name, process.env[name]]]));
}

/** It is added to the small fixed environment of every program that remit starts. */
export function variablesFor(agent: Agent, ports: Ports, searchPath: string): Record<string, string> {
  const loopback = loopbackHosts(ports).join(",");
  return Object.fromEntries([
    ...Object.entries({
      PATH: searchPath,
      TMPDIR: "/tmp",
      USER,
      LOGNAME: USER,
      SHELL: "/bin/bash",
      NODE_USE_ENV_PROXY: "1",
    }),
    ...passed([...OF_THE_TERMINAL, ...agent.passEnv]),
    ...agent.env,
    ...agent.decoys.map((name) => [name, DECOY]),
    ...PROXY_VARIABLES.map((name) => [name, `http://${ports.proxy.host}:${ports.proxy.port}`]),
    ...CERTIFICATE_VARIABLES.map((name) => [name, CERTIFICATES]),
    ...Object.entries({ NO_PROXY: loopback, no_proxy: loopback, HOME: AGENT_HOME, REMIT_MCP: MCP_PROGRAM }),
  ]);
}

/** The compiler knows a credential by its variable's name. Here it is known by its text, under any name. */
export function checkNoSecret(given: Iterable<readonly [string, string]>, redactor: Redactor): Refusal | undefined {
  const [name] = [...given].find(([, text]) => redactor.finds(text)) ?? [];
  if (name === undefined) return undefined;
  const hint = "use `decoy` for it: remit adds the real one to each request";
  return blocked(
    "sandbox.secret-variable",
    `${quoted(name)} holds one of the guard's secrets, which the agent must not get`,
    hint,
  );
}

type GitSetup = {
  readonly name?: string;
  readonly email?: string;
  /** The base URL of each `git-remote`, and the URLs of the repository's own remotes. */
  readonly bases: readonly string[];
  readonly remotes: readonly string[];
};

const SSH_FORM = /^(?:(?:git\+)?ssh:\/\/(?:[^@/]+@)?(\[[^\]]+\]|[^:/]+)(?::\d+)?\/|(?:[^@/:]+@)?([^:/]+):(?!\/\/)\/?)/;

/** There is no SSH inside, so a remote in that form is pointed at the same host's HTTP. */
function gitConfig({ name = USER, email = `${USER}@localhost`, bases, remotes }: GitSetup): string {
  const rewrites = bases.flatMap((base) => {
    const { hostname } = new URL(base);
    const prefixes = [`git@${hostname}:`, `ssh://git@${hostname}/`, ...remotes].flatMap((url) => {
      const [prefix = "", inUrl, inShortForm] = SSH_FORM.exec(url) ?? [];
      return (inUrl ?? inShortForm)?.toLowerCase() === hostname ? prefix : [];
    });
    return [
      `[url ${gitQuoted(`${base}/`)}]`,
      ...[...new Set(prefixes)].map((prefix) => `\tinsteadOf = ${gitQuoted(prefix)}`),
    ];
  });
  const fixed = ["[safe]\n\tdirectory = *", "[push]\n\tautoSetupRemote = true"];
  return `${[`[user]\n\tname = ${gitQuoted(name)}\n\temail = ${gitQuoted(email)}`, ...fixed, ...rewrites].join("\n")}\n`;
}

function mcpProgram({ mcp: { host, port } }: Ports): string {
  const script = `const socket = require("node:net").connect({ host: "${host}", port: ${port}, noDelay: true, allowHalfOpen: true });
process.stdin.pipe(socket).on("end", () => process.stdout.write("", () => process.exit())).pipe(process.stdout);`;
  return `#!/bin/sh\n${PLAIN_NODE} exec ${shellQuoted(process.execPath)} -e ${shellQuoted(script)}\n`;
}

/** The read-only files, by their paths inside. */
export function filesFor(agent: Agent, ports: Ports, git: GitSetup): Map<string, string> {
  const [uid, gid] = [process.getuid?.(), process.getgid?.()];
  const names = loopbackHosts(ports).filter((host) => classOf(host) === undefined);
  return new Map([
    ["/etc/passwd", `${USER}:x:${uid}:${gid}::${AGENT_HOME}:/bin/bash\n`],
    ["/etc/group", `${USER}:x:${gid}:\n`],
    // Java and Python look up the machine's own name.
    ["/etc/hosts", `127.0.0.1 ${names.join(" ")} ${hostname()}\n`],
    ["/etc/gitconfig", gitConfig(git)],
    [MCP_PROGRAM, mcpProgram(ports)],
    ...agent.files.filter(([path]) => path.startsWith("/")),
  ]);
}

export function seedsFor({ files }: Agent): [string, string][] {
  // Gemini has git skip the system's settings, and with them the user's name and the way around SSH.
  const all = [...files, ["~/.config/git/config", "[include]\n\tpath = /etc/gitconfig\n"] as const];
  return all.flatMap(([path, text]) => (path.startsWith("~/") ? [[AGENT_HOME + path.slice(1), text]] : []));
}
