import { block, kdlString } from "../../../review/kdl.ts";
import { baseLines } from "./address.ts";
import type { Project } from "./project.ts";

/** Lines for the `agent` block, for the file itself and for its `test`. */
type GhParts = Readonly<Record<"agent" | "wrap" | "test", readonly string[]>>;

const README = 'can get readme { name "gh_readme"; path "/v3/repos/{owner}/{name}/readme" }';

function example(owner: string, name: string): string {
  const [who, what] = [owner, name].map((text) => JSON.stringify(text));
  return `gh_query query=${kdlString(`{ repository(owner: ${who}, name: ${what}) { id } }`)}`;
}

/** `api` is the address of the REST API. Nothing, for a `site` that `gh` cannot speak to: it knows only a host's name. */
export function ghParts(
  { site, api, member }: Readonly<Record<"site" | "api" | "member", string>>,
  branches: string,
  { env }: Project,
): GhParts | undefined {
  const host = /^https:\/\/([^/:]+)$/.exec(site)?.[1];
  const [owner, name] = member.split("/");
  if (host === undefined || owner === undefined || name === undefined) return undefined;
  const isServer = api.endsWith("/api/v3");
  return {
    agent: [
      `decoy ${isServer ? "GH_ENTERPRISE_TOKEN" : "GH_TOKEN"}`,
      ...(host === "github.com" ? [] : [`env GH_HOST ${kdlString(host)}`]),
      // With several remotes, `gh` would prefer `upstream`.
      `env GH_REPO ${kdlString(`${host}/${member}`)}`,
      'env GH_NO_UPDATE_NOTIFIER "1"',
      'env GH_TELEMETRY "0"',
    ],
    wrap: [
      "// The agent's own gh. It can read issues and pull requests, comment, and open a pull request.",
      ...block("wrap gh", [
        'inherit "remit:gh"',
        ...baseLines(api.replace(/\/v3$/, ""), env),
        'auth bearer { value env "GITHUB_TOKEN" }',
        'restrict "{owner}/{name}" in repos',
        ...(isServer ? [README] : []),
      ]),
      `require "gh_create_pull" { if headRefName like ${branches} }`,
    ],
    test: [`allows ${example(owner, name)}`, `refuses ${example(owner, `${name}-other`)}`],
  };
}
