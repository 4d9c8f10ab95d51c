import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { AGENTS } from "../../src/author/init/agent/names.ts";
import { parseRemote } from "../../src/author/init/agent/remote.ts";
import { repository } from "../support/git.ts";
import { folder, remit } from "../support/remit.ts";

const SECRET = "s3cr3tValue";
const NOTHING = Object.fromEntries(Object.keys(process.env).map((name) => [name, undefined]));

/** Runs `init --agent` for a user who has only `home` and `env`. What it writes must pass a check, with no warning but of the trio, which is real. */
async function init({
  remote,
  files = {},
  home = {},
  env = {},
  args = [],
  agent = "claude-code",
  git = true,
  cwd = ".",
}) {
  const root = folder(files);
  const made = git && repository(root);
  if (remote !== undefined) made.git("remote", "add", "origin", remote);
  const own = { HOME: folder(home), npm_config_globalconfig: "/dev/null", PIP_INDEX_URL: "" };
  const options = { cwd: join(root, cwd), env: { ...NOTHING, PATH: process.env.PATH, ...own, ...env } };
  const ran = await remit(["init", "--agent", agent, ...args], options);
  expect(ran).toMatchObject({ code: 0, stdout: "agent.kdl\n" });
  const text = readFileSync(join(options.cwd, "agent.kdl"), "utf8");
  expect(text + ran.stderr).not.toContain(SECRET);
  const checked = await remit(["check", "--json", "agent.kdl"], options);
  expect([checked.code, checked.json.problems.filter(({ code }) => code !== "risk.trio")]).toEqual([0, []]);
  const bases = [...text.matchAll(/base-url "(.*)"/g)].map(([, url]) => url);
  return { text, told: ran.stderr, bases, options };
}

test("the command that it prints can be pasted, whatever the file's name", async () => {
  const options = { cwd: folder(), env: { ...NOTHING, PATH: process.env.PATH, HOME: folder() } };
  const { stderr } = await remit(["init", "--agent", "claude-code", "x y'.kdl"], options);
  expect(stderr).toContain(String.raw`remit run 'x y'\''.kdl' -- claude`);
});

describe("a remote", () => {
  test.each([
    ["https://github.com/acme/web.git", "https://github.com", "acme/web"],
    ["https://github.com/acme/web/", "https://github.com", "acme/web"],
    ["https://ann:pw@Git.Example:8443/acme/web.git", "https://git.example:8443", "acme/web"],
    ["http://127.0.0.1:3000/acme/web.js.git", "http://127.0.0.1:3000", "acme/web.js"],
    ["git@github.com:acme/web.git", "https://github.com", "acme/web"],
    ["git.example:/srv/web.git", "https://git.example", "srv/web"],
    ["git@git.example:2024/web.git", "https://git.example", "2024/web"],
    ["ssh://git@git.example:2222/a/b/web.git", "https://git.example", "a/b/web"],
    ["ssh://git@ssh.github.com:443/acme/web.git", "https://github.com", "acme/web"],
    ["git://git.example/web", "https://git.example", "web"],
  ])("%s is at %s, named %s", (url, origin, path) => {
    expect(parseRemote(url)).toMatchObject({ origin, pieces: path.split("/") });
  });

  test.each(["", "../web", "/srv/web.git", "file:///srv/web.git", "C:/web", "ext::helper web", "https://git.example/"])(
    "%j is on no server",
    (url) => expect(parseRemote(url)).toBeUndefined(),
  );

  test.each([
    ["git@github.com:acme/web.git", {}, ["api.github.com", "api.github.com", "github.com"], "GITHUB_TOKEN"],
    [
      "https://github.corp.example/acme/web",
      {},
      ["github.corp.example/api/v3", "github.corp.example/api", "github.corp.example"],
      "GITHUB_TOKEN",
    ],
    ["https://acme.ghe.com/acme/web", {}, ["api.acme.ghe.com", "api.acme.ghe.com", "acme.ghe.com"], "GITHUB_TOKEN"],
    ["https://github.example:8443/acme/web", {}, ["github.example:8443/api/v3", "github.example:8443"], "GITHUB_TOKEN"],
    ["https://codeberg.org/acme/web.git", {}, ["codeberg.org/api/v1", "codeberg.org"], "GITEA_TOKEN"],
    [
      "https://corp.example/code/acme/web.git",
      { ".forgejo/x": "" },
      ["corp.example/code/api/v1", "corp.example/code"],
      "GITEA_TOKEN",
    ],
    ["git@gitlab.com:acme/team/web.git", {}, ["gitlab.com/api/v4", "gitlab.com"], "GITLAB_TOKEN"],
    ["http://127.0.0.1:3000/acme/web.git", {}, ["http://127.0.0.1:3000"], "GIT_TOKEN"],
    ["https://corp.example/acme/site/_git/web", {}, ["corp.example"], "GIT_TOKEN"],
  ])("%s gets its forge's addresses and token", async (remote, files, expected, variable) => {
    const { bases, told } = await init({ remote, files });
    expect(bases).toEqual(expected);
    expect(told).toContain(`set ${variable} and ANTHROPIC_API_KEY`);
    expect(told).toContain("remit run agent.kdl -- claude");
  });

  test("an unknown host gets git alone, until --forge says what it is", async () => {
    const remote = "ssh://git@corp.example:2222/acme/web.git";
    const { text, told } = await init({ remote });
    expect(text).not.toContain("can create pull");
    expect(told).toMatch(/HTTPS in place of SSH[\s\S]*--forge/);
    expect((await init({ remote, args: ["--forge", "gitea"] })).text).toContain("can create pull");
  });

  test("GitHub's proposed rules know gh's tools, and with them the file passes --strict", async () => {
    const { text, options } = await init({ remote: "git@github.com:acme/web.git" });
    const ruled = text.replace(/^\/\/ (?=label |after | {4}|\}$)/gm, "");
    expect(ruled).toMatch(/^label untrusted .*"gh_query"/m);
    writeFileSync(join(options.cwd, "agent.kdl"), ruled);
    expect(await remit(["check", "--strict", "agent.kdl"], options)).toMatchObject({ code: 0 });
  });

  test("its credential is not copied, and the user is told of it", async () => {
    const { told } = await init({ remote: `https://ann:${SECRET}@github.com/acme/web.git` });
    expect(told).toContain("git remote set-url");
  });

  test("a GitLab project is one piece of the API's path", async () => {
    const { options } = await init({ remote: "git@gitlab.com:acme/team/web.git" });
    const call = ["call", "--dry-run", "agent.kdl", "get_issue", "--project", "acme/team/web", "--number", "1"];
    expect((await remit(call, options)).stdout).toContain("/api/v4/projects/acme%2Fteam%2Fweb/issues/1");
  });

  test.each([[true], [false]])(
    "with none (in a repository: %s), the agent still has its model and packages",
    async (git) => {
      const { text, told, bases } = await init({ git, files: { "package.json": "{}" } });
      expect(text).toContain('write "."');
      expect(bases).toEqual(["registry.npmjs.org"]);
      expect(told).toContain("neither fetch nor push");
    },
  );
});

describe("the agent", () => {
  test.each(Object.keys(AGENTS))("%s has a preset", async (agent) => {
    const { text, told } = await init({ agent, remote: "git@github.com:acme/web.git" });
    expect(text).toContain(`preset "${agent}"`);
    expect(told).toContain(`remit run agent.kdl -- ${AGENTS[agent].program}\n`);
  });

  test("may write the whole repository, from whichever folder", async () => {
    expect((await init({ files: { "a/b/c": "" }, cwd: "a/b" })).text).toContain('write "../.."');
  });

  test("keeps the user's gateway, and their proxy where they use it", async () => {
    const env = {
      OPENAI_BASE_URL: "https://llm.corp.example/v1/",
      HTTPS_PROXY: `http://ann:${SECRET}@proxy.example`,
      NO_PROXY: ".corp.example",
    };
    const { text, bases } = await init({ agent: "codex", env, files: { "package.json": "{}" } });
    expect(bases).toEqual(["llm.corp.example", "registry.npmjs.org"]);
    expect(text.match(/.*\n.*http-proxy.*/g)).toEqual([expect.stringMatching(/npmjs.*\n.*value env "HTTPS_PROXY"/)]);
  });
});

test("secret-looking files that are there are hidden by name, and their harmless likes are not", async () => {
  const files = {
    ".gitignore": "deploy\n",
    ".npmrc": `//registry.npmjs.org/:_authToken=${SECRET}\n`,
    "deploy/id_ed25519": "",
    "deploy/id_ed25519.pub": "",
    "deploy/[eu].env": "",
    "example.env": "",
    "node_modules/a/credentials.json": "",
    "web/.npmrc": `//registry.npmjs.org/:_authToken=$\{NPM_TOKEN}\n`,
  };
  const { text } = await init({ files });
  expect(text.match(/^hide "[^*].*/gm)).toEqual([
    'hide ".npmrc"',
    'hide "deploy/\\\\[eu].env"',
    'hide "deploy/id_ed25519"',
  ]);
});

describe("registries", () => {
  const NPMRC = `; ours\nregistry = https://npm.corp.example/all/\n@acme:registry="https://npm.acme.example"\n//npm.acme.example/:_authToken=${SECRET}\n`;

  test.each([
    ["none, for a project with no packages", {}, { ".npmrc": NPMRC }, {}, [], []],
    [
      "the public ones",
      { "web/package.json": "", "yarn.lock": "", "pyproject.toml": "", "Cargo.toml": "", "go.mod": "" },
      {},
      { PIP_INDEX_URL: "https://pypi.org/simple/" },
      [
        "registry.npmjs.org",
        "registry.yarnpkg.com",
        "pypi.org/simple",
        "files.pythonhosted.org",
        "index.crates.io",
        "static.crates.io",
        "proxy.golang.org",
        "sum.golang.org",
      ],
      ['env GOPROXY "https://proxy.golang.org"'],
    ],
    [
      "npm's, with a scope and its login",
      { "package.json": "" },
      { ".npmrc": NPMRC },
      {},
      ["npm.corp.example/all", "npm.acme.example"],
      [
        'env npm_config_registry "https://npm.corp.example/all/"',
        "@acme:registry=https://npm.acme.example/",
        'value env "NPM_2_TOKEN"',
      ],
    ],
    [
      "npm's variable before the project's file, and that before the user's",
      { "package.json": "", ".npmrc": "registry=https://project.example\n@acme:registry=https://scope.example" },
      { ".npmrc": NPMRC },
      { NPM_CONFIG_REGISTRY: `https://ann:${SECRET}@variable.example/` },
      ["variable.example", "scope.example"],
      [],
    ],
    [
      "none whose path may hold a token",
      {
        "package.json": "",
        ".npmrc": `registry=https://a.example/$\{MY_TOKEN}/\n@b:registry=https://b.example/${SECRET}0123456789/`,
      },
      {},
      { MY_TOKEN: SECRET },
      [],
      [],
    ],
    [
      "pip's, with a list over several lines",
      { "requirements.txt": "--extra-index-url https://c.example/simple\nrich\n" },
      {
        ".config/pip/pip.conf": `[global]\nindex-url = https://ann:${SECRET}@a.example/pypi/simple/\nextra-index-url =\n    https://b.example/x?a=b\n`,
      },
      { PIP_INDEX_URL: `https://ann:${SECRET}@a.example/pypi/simple/` },
      ["a.example/pypi", "b.example/x", "c.example"],
      ['env PIP_INDEX_URL "https://a.example/pypi/simple"', 'env PIP_EXTRA_INDEX_URL "https://b.example/x"'],
    ],
    [
      "uv's",
      {
        "pyproject.toml":
          '[project.urls]\nhome = "https://home.example"\n[[tool.uv.index]]\nurl = "https://c.example/simple"\n',
      },
      {
        ".config/uv/uv.toml":
          '[[index]]\nurl = "https://b.example/simple"\n[[index]]\nurl = "https://a.example/simple" # ours\ndefault = true\n',
      },
      { PIP_INDEX_URL: "https://a.example/simple" },
      ["a.example", "b.example", "c.example"],
      ['env UV_DEFAULT_INDEX "https://a.example/simple"', 'env UV_INDEX "https://b.example/simple"'],
    ],
    [
      "cargo's replacement for crates.io",
      { "Cargo.toml": "" },
      {
        ".cargo/config.toml":
          "[source.crates-io]\nreplace-with = 'ours'\n[source.ours]\nregistry = \"sparse+https://a.example/crates/index/\"\n",
      },
      {},
      ["a.example/crates"],
      ['file "~/.cargo/config.toml"', "source.crates-io.replace-with"],
    ],
    [
      "Go's, less `direct`",
      { "go.mod": "" },
      { ".config/go/env": "GOPROXY=https://a.example/go,direct\nGOSUMDB=off\n" },
      {},
      ["a.example/go"],
      ['env GOPROXY "https://a.example/go"', 'env GOSUMDB "off"'],
    ],
  ])("%s", async (_name, files, home, env, expected, lines) => {
    const { text, bases } = await init({ files, home, env });
    expect(bases).toEqual(expected);
    for (const line of lines) expect(text).toContain(line);
  });

  test("settings read the same with a BOM, with CRLF and in UTF-16", async () => {
    const saved = `\ufeff${NPMRC.replace("; ours\n", "").replaceAll("\n", "\r\n")}`;
    const texts = [];
    for (const npmrc of [NPMRC, saved, Buffer.from(saved, "utf16le")])
      texts.push((await init({ files: { "package.json": "{}", ".npmrc": npmrc } })).text);
    expect(new Set(texts).size).toBe(1);
  });
});

test.each([
  [["--forge", "gitea"], "usage.invalid"],
  [["--agent", "codex", "taken.kdl"], "init.exists"],
  [["--agent", "codex", "--exec", "git"], "usage.invalid"],
  [["--agent", "nobody"], "usage.invalid"],
])("init %j is refused", async (args, code) => {
  const ran = await remit(["init", ...args], { cwd: folder({ "taken.kdl": "" }) });
  expect(ran.stderr).toContain(code);
});
