import { homedir } from "node:os";
import { relative } from "node:path";
import { isWithin } from "../../base/paths.ts";
import { errorAt } from "../../base/problem.ts";
import { quoted } from "../../base/text.ts";
import { liesInObeyed } from "../../decide/obeyed.ts";
import { openedOrigins, proxiedTools, tunnelEndpoints } from "../../decide/proxied.ts";
import { goesAround } from "../../kinds/tunnel/policy.ts";
import { AGENT_HOME, type Agent, CERTIFICATE_VARIABLES, MCP_PROGRAM, PROXY_VARIABLES } from "../../model/agent.ts";
import type { SandboxPath } from "../../model/sandbox.ts";
import type { Node } from "../node.ts";
import { variable } from "../program.ts";
import { readPaths } from "../sandbox.ts";
import { credentialsOf } from "../values.ts";
import type { Shared } from "../wrap.ts";

/** remit sets these itself. */
const OWN_VARIABLES: readonly string[] = [
  ...[...PROXY_VARIABLES, ...CERTIFICATE_VARIABLES],
  ...["NO_PROXY", "no_proxy", "HOME", "REMIT_MCP", "NODE_CHANNEL_FD"],
];
/** The files that remit writes itself. */
const OWN_FILES = ["/etc/passwd", "/etc/group", "/etc/hosts", "/etc/gitconfig"] as const;

type Setting = { readonly name: string; readonly text: string; readonly node: Node };

/** One setting a name. A file's own wins over what it inherits, and over a preset's. */
function nearest(settings: readonly Setting[]): Setting[] {
  const found = new Map<string, Setting>();
  for (const setting of settings.toSorted((a, b) => a.node.file.depth - b.node.file.depth)) {
    const { name, node, text } = setting;
    const first = found.get(name);
    if (first === undefined) found.set(name, setting);
    else if (first.node.file.depth === node.file.depth && (first.text !== text || first.node.name !== node.name))
      node.error(
        "node.repeated",
        `${quoted(name)} is given to the agent in two ways`,
        "keep one of them",
        first.node.at,
      );
  }
  return [...found.values()];
}

function readVariables(node: Node): Setting[] {
  if (node.name === "env" && node.has("value")) {
    const hint = "the agent could read it: write the text itself, or put the value in a wrap's `auth`";
    return node.reject("sandbox.secret-variable", "an agent's variable cannot come from a value", hint) ?? [];
  }
  const [first, text = ""] = node.name === "env" ? (node.texts(2, 2, true) ?? []) : [];
  const names = node.name === "env" ? (first === undefined ? [] : [first]) : (node.texts(1) ?? []);
  for (const name of names.filter((one) => OWN_VARIABLES.includes(one)))
    node.error("env.name", `remit sets ${name} itself`, "remove it");
  return names.map((name) => ({ name: variable(node, name), text, node }));
}

function readFile(node: Node): Setting[] {
  const [name, text = ""] = node.texts(2, 2, true) ?? [];
  if (name === undefined) return [];
  const isPlain = /^(\/etc|~)(\/[\w.@+-]+)+$/.test(name) && !/\/\.\.?(\/|$)/.test(name);
  if (isPlain && !OWN_FILES.some((own) => own === name)) return [{ name, text, node }];
  const hint = 'name a file below /etc/ that remit does not write itself, or below ~/: file "~/.npmrc" "…"';
  return node.error("agent.bad-file", `${quoted(name)} cannot be given to the agent`, hint) ?? [];
}

function readWritable(shared: Shared, block: Node): SandboxPath[] {
  const paths = readPaths(shared, block, "write");
  for (const { path, text } of paths) {
    if (isWithin(path, shared.loader.sources.real(homedir()))) {
      const message = `${quoted(text)} holds your home folder, whose settings every shell obeys`;
      block.error("sandbox.bad-path", message, "keep the guardfile in a project, and name that");
    } else if (liesInObeyed(relative(block.file.folder, path)))
      block.error("sandbox.bad-path", `a client, an editor or git obeys ${quoted(text)}`, "declare it with read");
  }
  return paths;
}

/** The sandbox has its own of these, and the host's `/run` holds sockets that lead out of any. */
function readReadable(shared: Shared, block: Node): SandboxPath[] {
  const paths = readPaths(shared, block, "read");
  for (const { text } of paths.filter(({ path }) =>
    [MCP_PROGRAM, AGENT_HOME, ...OWN_FILES].some((own) => isWithin(path, own)),
  ))
    block.error(
      "sandbox.bad-path",
      `${quoted(text)} holds files that the sandbox has of its own`,
      "name the folders in it that are needed",
    );
  return paths;
}

/** The checks that need every wrap. */
function checkLater(shared: Shared, passed: readonly Setting[]): void {
  shared.laterChecks.push((all) => {
    const credentials = [...credentialsOf(shared.profile), ...shared.values.all.filter(({ credential }) => credential)];
    for (const { name, node } of passed) {
      const value = credentials.find(({ sources }) =>
        sources.some((one) => one.provider === "env" && one.address === name),
      );
      const hint = `write \`decoy ${name}\`: remit adds the real one to each request`;
      if (value) node.error("sandbox.secret-variable", `${name} holds a credential of this guard`, hint, value.at);
    }
    for (const endpoint of tunnelEndpoints(all)) {
      const [tool] = proxiedTools(all).get(endpoint) ?? [];
      const origin = openedOrigins(all).find((one) => goesAround(endpoint, one));
      if (origin === undefined || tool === undefined) continue;
      const message = `${quoted(endpoint)} has grants, which a tunnel would go around`;
      const related = proxiedTools(all).get(origin)?.[0]?.at;
      shared.loader.problems.push(
        errorAt("route.tunnel", tool.at, message, "give its wrap a `route` instead", related),
      );
    }
  });
}

/** All the `agent` blocks, as one. */
export function readAgent(shared: Shared, blocks: readonly Node[]): Agent | undefined {
  const [first] = blocks;
  if (first === undefined) return undefined;
  const all = (...names: string[]): Node[] => blocks.flatMap((block) => block.children(...names));
  const variables = nearest(all("env", "pass-env", "decoy").flatMap(readVariables));
  const given = (by: string): Setting[] => variables.filter(({ node }) => node.name === by);
  checkLater(shared, given("pass-env"));
  return {
    read: blocks.flatMap((block) => readReadable(shared, block)),
    write: blocks.flatMap((block) => readWritable(shared, block)),
    env: given("env").map(({ name, text }) => [name, text]),
    passEnv: given("pass-env").map(({ name }) => name),
    decoys: given("decoy").map(({ name }) => name),
    files: nearest(all("file").flatMap(readFile)).map(({ name, text }) => [name, text]),
    presets: all("preset").flatMap((node) => node.text() ?? []),
    at: first.at,
  };
}
