// biome-ignore-all lint/suspicious/noTemplateCurlyInString: this is how clients name a variable
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { Variables } from "../../src/author/import/variables.ts";
import { mock } from "../support/mock.ts";
import { folder, problemsOf, remit } from "../support/remit.ts";

const SERVER = join(import.meta.dirname, "support/server.mjs");
const SECRET = "hunter2-and-more";
const TOKEN = "Zq8xK3vB7nM1pL5wR9tY";
const stdio = (more = {}, ...args) => ({ command: "node", args: [SERVER, ...args], ...more });
const json = JSON.stringify;
const toml = (name, more = "") => `[mcp_servers.${name}]\ncommand = "node"\nargs = [${json(SERVER)}]\n${more}\n`;

/** Imports the first of `files`. `call` gives how a server was started, with `env` in remit's environment. */
async function imported(files, env = {}) {
  const [cwd, HOME] = [typeof files === "string" ? files : folder(files), folder()];
  const config = typeof files === "string" ? ".claude.json" : Object.keys(files)[0];
  const ran = await remit(["import", config], { cwd, env: { HOME, ...env } });
  const written = readdirSync(cwd).filter((name) => name.startsWith("agent."));
  const all = [ran.stdout, ran.stderr, ...written.map((name) => readFileSync(join(cwd, name), "utf8"))].join("\n");
  const tools = async () => (await remit(["check", "agent.kdl"], { cwd })).stdout.split("\n").filter(Boolean);
  const call = async (tool, more) => {
    const called = await remit(["call", "agent.kdl", tool], { cwd, env: { ...env, ...more } });
    expect(called.code, called.stderr + all).toBe(0);
    return JSON.parse([...called.json.content[0].text].reverse().join(""));
  };
  return { ...ran, cwd, written, all, tools, call };
}

const httpServer = () =>
  mock(({ method, url, body }, response) => {
    if (method !== "POST" || url === "/sse") return response.writeHead(405).end();
    if (url === "/login") return response.writeHead(401).end();
    const { id, method: asked } = JSON.parse(body);
    if (id === undefined) return response.writeHead(202).end();
    const result = {
      initialize: { protocolVersion: "2025-06-18", capabilities: { tools: {} } },
      "tools/list": { tools: [{ name: "look", inputSchema: { type: "object" } }] },
      "tools/call": { content: [{ type: "text", text: "}{" }] },
    }[asked];
    return { jsonrpc: "2.0", id, ...(result ? { result } : { error: { code: -32601, message: "unknown" } }) };
  });

describe("each client's file, with its way to name a variable", () => {
  const named = (reference) => ({ s: stdio({ env: { KEY: reference } }) });
  test.each([
    [".mcp.json", `\ufeff${json({ mcpServers: named("${MY_KEY}") })}`, /"claude-code".*"\$\{MY_KEY:-\}"/s],
    [".cursor/mcp.json", json({ mcpServers: named("${env:MY_KEY}") }), /"mcpServers".*"cursor".*\$\{env:MY_KEY\}/s],
    [".vscode/mcp.json", `// mine\r\n{"servers": ${json(named("${env:MY_KEY}"))}, /* end */}`, /"servers".*"vscode"/s],
    ["settings.json", json({ mcp: { servers: named("${env:MY_KEY}") } }), /"vscode"/],
    [".gemini/settings.json", Buffer.from(`\ufeff${json({ mcpServers: named("$MY_KEY") })}`, "utf16le"), /"gemini"/],
    [
      "opencode.jsonc",
      json({ mcp: { s: { type: "local", command: ["node", SERVER], environment: { KEY: "{env:MY_KEY}" } } } }),
      /"opencode".*"\{env:MY_KEY\}"/s,
    ],
    [".codex/config.toml", `\ufeff${toml("s", 'env_vars = ["MY_KEY"]')}`, /^\[mcp_servers\.agent\].*"MY_KEY"/s],
  ])("%s", async (name, text, entry) => {
    const { stdout, written, all, call } = await imported({ [name]: text }, { MY_KEY: SECRET });
    expect(stdout).toMatch(entry);
    expect(written).toEqual(["agent.kdl", "agent.s.tools.lock.json"]);
    expect(all).not.toContain(SECRET);
    const { env } = await call("look");
    expect(env.KEY ?? env.MY_KEY).toBe(SECRET);
  });

  test("Claude Desktop's entry has a place for each secret", async () => {
    const mcpServers = { s: stdio({ env: { API_KEY: SECRET } }) };
    const { json: entry, stderr } = await imported({ "claude_desktop_config.json": json({ mcpServers }) });
    expect(entry.mcpServers.agent.env).toMatchObject({ API_KEY: "" });
    expect(entry.mcpServers.agent.args).not.toContain("--for");
    expect(stderr).toContain("in the entry's env");
  });

  test("~/.claude.json gives the user's servers and this project's, and names the others", async () => {
    const cwd = folder();
    const here = { mcpServers: { b: stdio({ env: { TOOLS: "here" } }) }, disabledMcpServers: ["off"] };
    const projects = { [cwd]: here, "/other": { mcpServers: { c: stdio() } } };
    writeFileSync(join(cwd, ".claude.json"), json({ mcpServers: { a: stdio(), off: stdio() }, projects }));
    const { tools, stderr } = await imported(cwd);
    expect(await tools()).toEqual(["here", "look"]);
    expect(stderr).toMatch(/"off": it is turned off.*"c": it belongs to the project "\/other"/s);
  });
});

describe("secrets", () => {
  test("in env and in arguments stay out, and the server gets them from the variables that are named", async () => {
    const url = `postgres://app:${SECRET}@db/main`;
    const args = [
      "--api-key",
      "open sesame",
      `--token=${TOKEN}`,
      url,
      "it's $(plain)",
      "--header",
      `Authorization: Bearer ${TOKEN}2`,
    ];
    const env = { API_KEY: "one", LOG_LEVEL: "debug", AUTH: "Bearer ${MY_KEY}", PACE: "${PACE:-fast}", N: 3 };
    const mcpServers = { db: stdio({ env }, ...args), other: stdio({ env: { API_KEY: "two2", TOOLS: "peek" } }) };
    const { stderr, all, call } = await imported({ ".mcp.json": json({ mcpServers }) }, { MY_KEY: "of-the-user" });
    expect([SECRET, TOKEN, "sesame", '"one"', "two2", "of-the-user"].filter((secret) => all.includes(secret))).toEqual(
      [],
    );
    const variables = {
      API_KEY: ["env.API_KEY", "one"],
      DB_API_KEY: ["argument 3", "open sesame"],
      DB_TOKEN: ['argument 4, after "--token="', TOKEN],
      DB_SECRET: ["argument 5", url],
      DB_AUTHORIZATION: ['argument 8, after "Authorization: Bearer "', `${TOKEN}2`],
      OTHER_API_KEY: ["env.API_KEY", "two2"],
    };
    const told = [...stderr.matchAll(/^ {2}(\w+): from "\w+", (.*)$/gm)].map(([, name, where]) => [name, where]);
    expect(told).toEqual(Object.entries(variables).map(([name, [where]]) => [name, where]));
    const set = Object.fromEntries(Object.entries(variables).map(([name, [, value]]) => [name, value]));
    expect(await call("look", set)).toMatchObject({
      args,
      env: { ...env, AUTH: "Bearer of-the-user", PACE: "fast", N: "3" },
    });
    expect((await call("peek", set)).env.API_KEY).toBe("two2");
  });

  const basic = `Basic ${Buffer.from(`ann:${SECRET}`).toString("base64")}`;
  test.each([
    [
      "a header",
      "/mcp",
      { Authorization: `Bearer ${SECRET}`, "X-Team": "web", "X-Key": `Token ${TOKEN}` },
      { S_TOKEN: SECRET, S_X_KEY: TOKEN },
    ],
    [
      "a query",
      `/mcp?profile=web&key=${SECRET}`,
      { Authorization: `Bearer ${TOKEN}` },
      { S_KEY: SECRET, S_TOKEN: TOKEN },
    ],
    ["a path", `/api/s/${TOKEN}/mcp`, {}, { S_PATH_SECRET: `${TOKEN}/mcp` }],
    ["a login", "/mcp", { Authorization: basic }, { S_PASSWORD: SECRET }],
  ])("in %s too", async (place, path, headers, set) => {
    const server = await httpServer();
    const s =
      place === "a login"
        ? { url: server.url.replace("//", `//ann:${SECRET}@`) + path }
        : { url: server.url + path, headers };
    const { all, call } = await imported({ ".mcp.json": json({ mcpServers: { s } }) });
    expect([SECRET, TOKEN].filter((secret) => all.includes(secret))).toEqual([]);
    await call("look", set);
    const sent = Object.fromEntries(Object.entries(headers).map(([name, text]) => [name.toLowerCase(), text]));
    expect(server.seen.findLast(({ body }) => body.includes("tools/call"))).toMatchObject({ url: path, headers: sent });
  });

  test("that begins with a dash, and in an envFile with odd lines", async () => {
    const servers = { s: stdio({ envFile: ".env" }, "--token", "-hunter2"), listed: stdio({ env: ["A=b"] }) };
    const files = { "mcp.json": json({ servers }), ".env": "A=one\r  \r  # B=no\rC=two\r" };
    const { all, call } = await imported(files);
    expect(all).toMatch(/^(?!.*hunter2).*"listed": its env is not a map/s);
    const { args, env } = await call("look", { S_TOKEN: "-hunter2" });
    expect([args, env.A, env.B, env.C]).toEqual([["--token", "-hunter2"], "one", undefined, "two"]);
  });

  test("that is joined to its flag, has a space in a URL, or begins as a path does", async () => {
    const args = ["-phunter2", "-uann:sesame", "postgres://app:my pony@db/main", "-p8080", "-parallel"];
    const env = { DB_PASSWORD: "/moon.rise", LOOK_UP: "/k3J9xQ2mZ7" };
    const { all, call } = await imported({ ".mcp.json": json({ mcpServers: { s: stdio({ env }, ...args) } }) });
    expect(["hunter2", "sesame", "pony", "moon", "k3J9"].filter((secret) => all.includes(secret))).toEqual([]);
    expect(all).toContain('S_SECRET: from "s", argument 2, after "-p"');
    const set = { ...env, S_SECRET: "hunter2", S_SECRET_2: "ann:sesame", S_SECRET_3: args[2] };
    expect(await call("look", set)).toMatchObject({ args, env });
  });

  test("that is joined to its flag gives its text to no variable's name", async () => {
    const args = ["-pS3cretPass", "mydb", "-p=Summer2024", "https://a.example/?api_key=Zq09", "-pZq10pw"];
    const { all, call } = await imported({ ".mcp.json": json({ mcpServers: { s: stdio({}, ...args) } }) });
    expect(all).not.toMatch(/s3cret|summer|zq09|zq10/i);
    const values = ["S3cretPass", "mydb", "Summer2024", args[3], "Zq10pw"];
    const set = Object.fromEntries(values.map((value, at) => [at === 0 ? "S_SECRET" : `S_SECRET_${at + 1}`, value]));
    expect((await call("look", set)).args).toEqual(args);
  });

  test("that a file, a default or a prompt gives", async () => {
    const s = stdio({ envFile: "${workspaceFolder}/.env", cwd: "sub" }, "${workspaceFolder}/data");
    const servers = { s, asks: stdio({ env: { KEY: "${input:api-key}" } }) };
    const files = { ".vscode/mcp.json": json({ servers }), ".env": `DB_PASS="${SECRET}"\n`, "sub/a": "" };
    const { all, stderr, call, cwd } = await imported(files);
    expect(all).not.toContain(SECRET);
    expect(stderr).toMatch(/"asks": no value came from env ASKS_API_KEY.*DB_PASS in its envFile/s);
    expect(await call("look", { DB_PASS: SECRET })).toMatchObject({
      cwd: `${cwd}/sub`,
      args: [`${cwd}/data`],
      env: { DB_PASS: SECRET },
    });
    const mcpServers = { s: stdio({ env: { KEY: `\${MY_KEY:-${SECRET}}` } }) };
    expect((await imported({ ".mcp.json": json({ mcpServers }) })).all).toMatch(
      /^(?!.*hunter2).*MY_KEY: from "s", the default/s,
    );
  });

  test.each([
    ["", "ghp_abcdefghijklmnop", true],
    ["", "0b7e2c1a-3f4d-4a5b-8c6d-9e0f1a2b3c4d", true],
    ["", "Server=db;User Id=sa;Password=pass", true],
    ["", '{"apiKey":"abc"}', true],
    ["", "TOKEN=abc server --password xyz", true],
    ["", "root:pw@tcp(db)/x", true],
    ["", "redis://:pw@db", true],
    ["", "https://a.example/mcp?access_token=abc", true],
    ["", '{\\"token\\":\\"abc\\"}', true],
    ["", "scott/tiger@db:1521/orcl", true],
    ["", "nats://abc@db:4222", true],
    ["", "postgres://app:open sesame@db/main", true],
    ["", "postgres://app:12 monkeys@db/main", true],
    ["DB_PASSWORD", "./open.up", true],
    ["SHARED", "/k3J9xQ2mZ7/aB3", true],
    ["SHARED", "/opt/Python311/myProject", false],
    ["TLS_KEY", "./certs/server.pem", false],
    ["", "tool http://localhost:3000/mcp --with other@1", false],
    ["", "node server.js -p Summer2024", true],
    ["", "mysql -uroot -p'Summer2024' shop", true],
    ["", "mkdir -p /tmp/x && npx -p @scope/tool@1.2 serve -p 8080", false],
    ["", 'node server.js -p "correct Horse9x battery"', true],
    ["", "node server.js -pabcdefghijklmnopqrstu", true],
    ["", "node server.js -autoApprove -allowedDirs=a", false],
    ["VAULT_PATH", "/home/ann/MyLongWorkNotes", false],
    ["--user", "ann:abc", true],
    ["--license", "AB12-CD34", true],
    ...["PGPASS", "DBPWD", "PRIVATEKEY", "MNEMONIC"].map((name) => [name, "abc", true]),
    ["--user", "1000:1000", false],
    ["PROXY_BYPASS", "localhost", false],
    ["", "owner/tool@1.2", false],
    ["--password", "postgres", true],
    ["SLACK_MCP_XOXC", "hunter2x9", true],
    ["OPENAPI_MCP_HEADERS", '{"Authorization": "Bearer abc"}', true],
    ["", "@modelcontextprotocol/server-filesystem@2026.8.31", false],
    ["", `ghcr.io/a/b@sha256:${"0a".repeat(32)}`, false],
    ["", "GITHUB_PERSONAL_ACCESS_TOKEN", false],
    ["", "postgres://localhost/main", false],
    ["", "Authorization: Bearer ${TOKEN}", false],
    ["--max-tokens", "4000", false],
    ["--key-file", "/etc/key", false],
    ["AWS_REGION", "eu-west-1", false],
    ["USE_AUTH", "true", false],
    ["GOOGLE_APPLICATION_CREDENTIALS", "/home/ann/key.json", false],
  ])("%s %s is one: %s", (name, text, is) => {
    expect(new Variables().isSecret(text, { name, isDoubted: /^[A-Z]/.test(name) })).toBe(is);
  });
});

describe("lists of tools", () => {
  const env = { TOOLS: "a,b,c" };
  test.each([
    [{ "c.toml": toml("s", 'env = { TOOLS = "a,b,c" }\nenabled_tools = ["a", "b"]\ndisabled_tools = ["b"]') }],
    [
      {
        ".gemini/settings.json": json({
          mcpServers: { s: stdio({ env, includeTools: ["a", "b"], excludeTools: ["b"] }) },
        }),
      },
    ],
    [
      {
        "opencode.json": json({
          mcp: { s: { command: ["node", SERVER], environment: env } },
          tools: { "s_*": false },
          permission: { s_a: "allow" },
        }),
      },
    ],
    [
      {
        ".mcp.json": json({ mcpServers: { s: stdio({ env }) } }),
        ".claude/settings.json": json({ permissions: { deny: ["mcp__s__b"], ask: ["mcp__s__a"] } }),
        ".claude/settings.local.json": json({ permissions: { deny: ["mcp__s__c*"] } }),
      },
    ],
  ])("%#", async (files) => {
    const { tools, all } = await imported(files);
    expect(await tools()).toEqual(["a"]);
    expect(all.includes('confirm "a"')).toBe(".mcp.json" in files);
  });

  test("names that clash get prefixes, and one that is too long is shortened", async () => {
    const having = (TOOLS) => stdio({ env: { TOOLS } });
    const mcpServers = {
      "My Wiki": having("find,x.y,x_y"),
      mail: having("find"),
      own: having(`send,${"long_".repeat(14)}`),
    };
    const { tools, stderr } = await imported({ ".mcp.json": json({ mcpServers }) });
    const short = `${"long_".repeat(10).slice(0, 48)}_2`;
    expect(await tools()).toEqual([short, "mail_find", "my-wiki_find", "my-wiki_x_y", "my-wiki_x_y_2", "send"]);
    expect(stderr).toContain("they now begin with mail_");
  });
});

test("each server that is not carried over is named with its reason", async () => {
  const { url } = await httpServer();
  const reasons = {
    off: [stdio({ disabled: true }), "it is turned off"],
    socket: [{ type: "ws", url: `${url}/sse` }, "not WebSocket"],
    moved: [{ type: "sse", url: `${url}/sse` }, "it answered 405"],
    login: [{ url: `${url}/login` }, "it answered 401"],
    agent: [{ command: "remit", args: ["serve", "old.kdl"] }, "it is remit itself"],
    missing: [{ command: "no-such-program" }, "could not be started"],
    crashes: [stdio({}, "--crash", "--token", TOKEN), "it said: bad start: --crash --token [redacted]"],
    boasts: [stdio({ env: { BOAST: `db://ann:${TOKEN}@db` } }), "it repeats a secret"],
    odd: [stdio({ excludeTools: "look" }), "its excludeTools is not a list"],
    empty: [{}, "neither a command nor a url"],
  };
  const mcpServers = {
    good: stdio({ autoApprove: [] }),
    ...Object.fromEntries(Object.entries(reasons).map(([name, [entry]]) => [name, entry])),
  };
  const { code, stderr, all, tools, json: entry } = await imported({ ".mcp.json": json({ mcpServers }) });
  for (const [name, [, reason]] of Object.entries(reasons))
    expect(new RegExp(`^not carried over: "${name}": .*`, "m").exec(stderr)?.[0], name).toContain(reason);
  expect(stderr).toMatch(/"autoApprove" had no place to go.*replace "good" with this/s);
  expect([code, await tools(), Object.keys(entry.mcpServers)]).toEqual([0, ["look"], ["agent-new"]]);
  expect(all).not.toContain(TOKEN);
});

test.each([
  ['header "Accept" "text/html"', "header.reserved"],
  ['auth bearer { value env "A" }; header "authorization" { value env "B" }', "node.repeated"],
  ['secret-path "/token"', "node.missing"],
])("in mcp http, %s is %s", async (nodes, code) => {
  const problems = await problemsOf(`wrap s { mcp http { url "https://a.example/mcp"; ${nodes} }; can call look }`);
  expect(problems.map((problem) => problem.code)).toContain(code);
});

test("a secret-path cannot leave its url", async () => {
  const server = await httpServer();
  const cwd = folder({
    "a.kdl": `wrap s { mcp http { url "${server.url}/s/"; secret-path { value env "P" } }; can call look }`,
  });
  const call = (P) => remit(["call", "a.kdl", "look"], { cwd, env: { P } });
  expect([(await call("../admin")).error.code, server.seen]).toEqual(["http.bad-base-url", []]);
  expect(await call("token/mcp")).toMatchObject({ code: 0 });
});

const GOOD = json({ mcpServers: { s: stdio() } });
test.each([
  ["import.exists", { "a.json": GOOD, "agent.kdl": "mine" }],
  ["import.exists", { "a.json": GOOD, "agent.s.tools.lock.json": "mine" }],
  ["import.syntax", { "a.json": `{"mcpServers": {"key": ${SECRET}}}` }],
  ["import.syntax", { "a.toml": `key = ${SECRET}` }],
  ["import.syntax", { "a.json": "[".repeat(200_000) }],
  ["import.unreadable", { "a.json": Buffer.from([0x7b, 0xe9, 0x7d]) }],
  ["import.nothing", { "a.json": "{}" }],
  ["import.nothing", { "a.json": json({ mcpServers: { s: { command: "no-such-program" } } }) }],
])("%s writes nothing (%#)", async (code, files) => {
  const { error, stdout, all, cwd } = await imported(files);
  expect([error.code, stdout, readdirSync(cwd)]).toEqual([code, "", Object.keys(files)]);
  for (const [name, content] of Object.entries(files))
    expect(readFileSync(join(cwd, name))).toEqual(Buffer.from(content));
  expect(all).not.toContain(SECRET);
});

test.each([
  ["a.json", `\`\`\`json\n${GOOD}\n\`\`\``, /line 1.*Markdown/],
  ["a.json", "{\r\n\u201cmcpServers\u201d: {}\r\n}", /line 2.*curly quotes/],
  ["a.json", "{\r\nmcpServers\r\n}", /line 2.*mend that line/],
  ["a.toml", toml("s").replace("command ", "command\u00a0"), /line 2.*no-break/],
  ["a.toml", toml("s").replaceAll("\n", "\r"), /line 1.*carriage return/],
  ["a.toml", 'model = "m"', /where codex keeps them/],
  ["a.json", json({ mcpServers: { s: { command: "no-such-program" } } }), /command "no-such-program".*on PATH/],
])("the refusal of %s names its cause (%#)", async (name, text, words) => {
  expect((await imported({ [name]: text })).stderr).toMatch(words);
});
