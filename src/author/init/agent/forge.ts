import { encode } from "../../../base/url.ts";
import { block, kdlString } from "../../../review/kdl.ts";
import { baseLines } from "./address.ts";
import { ghParts } from "./gh.ts";
import type { ForgeName } from "./names.ts";
import type { Project } from "./project.ts";
import type { Remote } from "./remote.ts";

const BRANCHES = '"agent/**"';

type Lines = readonly string[];

type Forge = {
  readonly variable: string;
  /** The name that goes with a token, for git. */
  readonly user: string;
  /** The API's address, from the site's. */
  readonly api: (site: string) => string;
  readonly grants: readonly string[];
  /** The input that names a pull request's own branch. */
  readonly head: string;
};

const hubGrants = (pageSize: string): string[] => [
  `can list issue { path "/repos/{owner}/{repo}/issues"; query "state" "labels" "page" "${pageSize}" }`,
  'can get issue { path "/repos/{owner}/{repo}/issues/{number}" }',
  'can list comment { path "/repos/{owner}/{repo}/issues/{number}/comments" }',
  'can get pull { path "/repos/{owner}/{repo}/pulls/{number}" }',
  'can create pull { path "/repos/{owner}/{repo}/pulls"; body "title" "body" "head" "base" }',
];

const KNOWN: Readonly<Record<ForgeName, Forge>> = {
  github: {
    variable: "GITHUB_TOKEN",
    user: "x-access-token",
    api: (site) => (/\/\/github\.com$|\.ghe\.com$/.test(site) ? site.replace("//", "//api.") : `${site}/api/v3`),
    grants: hubGrants("per_page"),
    head: "head",
  },
  gitea: {
    variable: "GITEA_TOKEN",
    user: "git",
    api: (site) => `${site}/api/v1`,
    grants: hubGrants("limit"),
    head: "head",
  },
  gitlab: {
    variable: "GITLAB_TOKEN",
    user: "oauth2",
    api: (site) => `${site}/api/v4`,
    grants: [
      'can list issue { path "/projects/{project}/issues"; query "state" "labels" "page" "per_page" }',
      'can get issue { path "/projects/{project}/issues/{number}" }',
      'can list comment { path "/projects/{project}/issues/{number}/notes" }',
      'can get pull { path "/projects/{project}/merge_requests/{number}" }',
      ...block("can create pull", [
        'path "/projects/{project}/merge_requests"',
        'body "title" "description" "source_branch" "target_branch"',
      ]),
    ],
    head: "source_branch",
  },
};

/** How a repository is named in paths, in the restriction and in an example. */
type Naming = {
  readonly site: string;
  readonly member: string;
  readonly path: string;
  readonly restrict: string;
  readonly inputs: (suffix: string) => string;
};

function namingOf({ origin, pieces }: Remote, forge: ForgeName | undefined): Naming {
  const [owner, repo] = pieces.slice(-2);
  // GitLab's groups nest, and an unknown host may have any layout.
  const isPair = forge === undefined ? pieces.length === 2 : forge !== "gitlab";
  if (isPair && owner !== undefined && repo !== undefined)
    return {
      site: [origin, ...pieces.slice(0, -2).map(encode)].join("/"),
      member: `${owner}/${repo}`,
      path: "/{owner}/{repo}",
      restrict: 'restrict "{owner}/{repo}" in repos',
      inputs: (suffix) => `owner=${kdlString(owner)} repo=${kdlString(repo + suffix)}`,
    };
  const member = pieces.join("/");
  const inputs = (suffix: string): string => `project=${kdlString(member + suffix)}`;
  return { site: origin, member, path: "/{+project}", restrict: "restrict project in repos", inputs };
}

function apiWrap(name: ForgeName, naming: Naming, { env }: Project): string[] {
  const { api, variable, grants, head } = KNOWN[name];
  return [
    "// The agent has these as MCP tools, such as create_pull. It may also send them itself, with curl and no token.",
    ...block(`wrap ${name}`, [
      ...baseLines(api(naming.site), env),
      `auth bearer { value env "${variable}" }`,
      naming.restrict,
      ...grants,
      `restrict ${head} like ${BRANCHES}`,
    ]),
  ];
}

function gitWrap(remote: Remote, forge: Forge | undefined, naming: Naming, { env }: Project): string[] {
  const suffix = forge !== undefined || remote.hasSuffix ? ".git" : "";
  return [
    "// The agent's own git. It can push only branches whose names begin with agent/.",
    ...block("wrap origin", [
      ...baseLines(naming.site, env),
      `auth basic { user "${forge?.user ?? "git"}"; value env "${forge?.variable ?? "GIT_TOKEN"}" }`,
      naming.restrict,
      `git-remote { path "${naming.path}${suffix}"; fetch; push ${BRANCHES} }`,
    ]),
  ];
}

function examples(forge: Forge | undefined, { inputs }: Naming, more: readonly string[] = []): string[] {
  const pull = (branch: string): string => `create_pull ${inputs("")} ${forge?.head}="${branch}"`;
  return [
    "// `remit check` tries these.",
    ...block("test", [
      `allows origin_push ${inputs("")} { refs "refs/heads/agent/fix" }`,
      `refuses origin_push ${inputs("")} { refs "refs/heads/main" }`,
      `refuses origin_fetch ${inputs("-other")}`,
      ...(forge === undefined ? [] : [`allows ${pull("agent/fix")}`, `refuses ${pull("main")}`]),
      ...more,
    ]),
  ];
}

/** The parts of a guardfile that are about one repository. */
export function repositoryParts(
  remote: Remote,
  name: ForgeName | undefined,
  project: Project,
): Readonly<Record<"set" | "agent" | "test" | "exceptions", Lines> & { wraps: readonly Lines[] }> {
  const naming = namingOf(remote, name);
  const forge = name && KNOWN[name];
  const hasApi = name === "gitlab" || (name !== undefined && remote.pieces.length > 1);
  const gh =
    name === "github" ? ghParts({ ...naming, api: KNOWN.github.api(naming.site) }, BRANCHES, project) : undefined;
  return {
    set: [
      `options repos { describe ${kdlString(`This project, ${naming.member}.`)}; member ${kdlString(naming.member)} }`,
    ],
    agent: gh?.agent ?? [],
    wraps: [
      ...(hasApi ? [apiWrap(name, naming, project)] : []),
      ...(gh ? [gh.wrap] : []),
      gitWrap(remote, forge, naming, project),
    ],
    test: examples(hasApi ? forge : undefined, naming, gh?.test),
    exceptions: [`except "origin_push" { ${naming.restrict.replace("restrict", "if")}; free refs }`],
  };
}
