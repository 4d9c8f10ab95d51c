import { block, kdlString } from "../../../review/kdl.ts";
import { fromFile } from "../starters.ts";
import { addressOf, baseLines, proxyLines } from "./address.ts";
import { repositoryParts } from "./forge.ts";
import { type AgentName, agentNamed, FORGES, type ForgeName } from "./names.ts";
import type { Project } from "./project.ts";
import { registryParts } from "./registries.ts";
import { guessForge, parseRemote, type Remote } from "./remote.ts";
import { hideLines } from "./secrets.ts";

const HEADING = [
  "// Under `remit run`, the agent and all that it starts can reach only what this file grants.",
  "// `remit describe` says that in plain words, and `remit suggest` offers the line for what was refused.",
];

function presetLines(name: AgentName, { env }: Project): string[] {
  const { model, variable } = agentNamed(name);
  // A key for a gateway must not go to the model's maker. The presets' routes spell /v1 themselves.
  const gateway = addressOf((variable && env[variable]) ?? "", env)?.url.replace(/\/v1$/, "");
  const lines = gateway === undefined ? proxyLines(model, env) : baseLines(gateway, env);
  return lines.length === 0 ? [`preset "${name}"`] : block(`preset "${name}"`, lines);
}

function remoteNotes(remote: Remote | undefined, forge: ForgeName | undefined): string[] {
  if (remote === undefined) return ["no remote on a server was found, so the agent can neither fetch nor push"];
  const { origin, isSsh, hadCredential } = remote;
  const isGuess = isSsh && !/\/\/(github\.com|gitlab\.com|codeberg\.org|bitbucket\.org)$/.test(origin);
  return [
    hadCredential && "the remote's URL holds a credential, which was not copied; take it out with `git remote set-url`",
    isGuess && `the agent's git uses HTTPS in place of SSH; if that is not at ${origin}, change base-url`,
    forge === undefined &&
      `only git is granted at ${origin}; for issues and pull requests, add --forge ${FORGES.join("|")}`,
  ].filter((note) => note !== false);
}

/** A guardfile for `remit run`, to be saved as `file`, what the user should know of it, and what need never ask. */
export function agentStarter(
  name: AgentName,
  project: Project,
  file: string,
  namedForge: ForgeName | undefined,
): { readonly text: string; readonly notes: readonly string[]; readonly exceptions: readonly string[] } {
  const remote = parseRemote(project.remote ?? "");
  const forge = namedForge ?? (remote && guessForge(remote, project));
  const repository = remote && repositoryParts(remote, forge, project);
  const registries = registryParts(project);
  const agent = block("agent", [
    ...presetLines(name, project),
    `write ${kdlString(fromFile(file, project.root))}`,
    ...(repository?.agent ?? []),
    ...registries.agent,
  ]);
  const parts = [
    HEADING,
    hideLines(project),
    repository?.set,
    agent,
    ...(repository?.wraps ?? []),
    ...registries.wraps,
    repository?.test,
  ];
  return {
    text: parts.flatMap((lines) => (lines === undefined ? [] : `${lines.join("\n")}\n`)).join("\n"),
    notes: [...remoteNotes(remote, forge), ...new Set(registries.notes)],
    exceptions: repository?.exceptions ?? [],
  };
}
