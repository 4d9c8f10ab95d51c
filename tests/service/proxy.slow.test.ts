// `remit serve --proxy`: its keys, its certificates, and a client whose only route is remit.
import { execFileSync } from "node:child_process";
import { X509Certificate } from "node:crypto";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { request } from "node:http";
import { createServer } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { streamingServer } from "../proxy/support/wire.ts";
import { behindHttps } from "../run/support/hosts.ts";
import { recordsIn } from "../state/support.ts";
import { repository } from "../support/git.ts";
import { gitea } from "../support/gitea.ts";
import { mcpHttp } from "../support/mcp.ts";
import { mock } from "../support/mock.ts";
import { CURL, GITEA, IP, OPENSSL } from "../support/needs.ts";
import { password, serveProxy, tunnel } from "../support/proxy.ts";
import { atEnd, folder, remit, run, until } from "../support/remit.ts";
import { createKey, notes, notesUpstream } from "./support.ts";

const upstream = await notesUpstream();
const guard = (more) => notes(upstream.url, { auth: 'auth bearer { value env "NOTES_TOKEN" }', ...more });
const env = { NOTES_TOKEN: "made-up-token" };

describe("keys", () => {
  test("a key is the password, holds to its scope, and ends when it is revoked", async () => {
    const state = folder();
    const key = await createKey(state, "box", "--tools", "get_*");
    const { send, audit } = await serveProxy(guard(), { state, env });
    const [note, sent] = [`${upstream.url}/notes/1`, upstream.seen.length];
    const refused = [await send(note), await send(note, { key: "wrong" })];
    expect(refused.map(({ status, error }) => [status, error.code])).toEqual([
      [407, "key.missing"],
      [407, "key.invalid"],
    ]);
    expect(refused[0].headers["proxy-authenticate"]).toMatch(/^Basic/);
    const outside = await send(`${upstream.url}/shelves/red`, { key });
    expect([outside.status, outside.error.hint]).toEqual([403, `the guardfile allows GET ${upstream.url}/notes/{id}`]);
    expect(upstream.seen).toHaveLength(sent);

    expect((await send(note, { key })).status).toBe(200);
    expect(upstream.seen.at(-1).headers.authorization).toBe("Bearer made-up-token");
    expect(JSON.stringify(upstream.seen.at(-1).headers)).not.toMatch(/proxy-auth/);
    expect((await audit()).at(-1)).toMatchObject({ principal: "box", surface: "proxy", tool: "get_note" });

    await remit(["keys", "revoke", "box", "--state", state]);
    expect((await send(note, { key })).status).toBe(407);
    expect(upstream.seen).toHaveLength(sent + 1);
  });

  const revoke = ({ state }) => remit(["keys", "revoke", "box", "--state", state]);
  async function reload({ file, child, output }, text = guard()) {
    writeFileSync(file, text);
    child.kill("SIGHUP");
    await until(() => output.stderr.includes("reloaded"), "the reload");
  }
  const ENDINGS = [
    ["revocation", revoke, "key.invalid"],
    ["reload without it", reload, "guard.changed"],
  ];

  /** Both ends of a request on a route. */
  async function onRoute(method) {
    let far = null;
    const { url } = await streamingServer((incoming, response) => {
      far = { incoming, response, body: "" };
      incoming.on("error", () => {}).on("data", (chunk) => (far.body += chunk));
    });
    const state = folder();
    const key = await createKey(state, "box", "--tools", "*", "--attended");
    const text = `wrap up { base-url "${url}"; auth none; route up { method GET POST; path "/up" } }`;
    const server = await serveProxy(text, { state, env });
    const client = request(server.url, {
      method,
      path: `${url}/up`,
      headers: { host: new URL(url).host, ...password(key) },
    });
    client.on("error", () => {});
    if (method === "GET") client.end();
    else client.write("early");
    await until(() => far && (method === "GET" || far.body === "early"), "the request");
    const code = async () => (await recordsIn(state)).find(({ tool }) => tool === "up").code;
    return { server, client, far, code };
  }

  test.each(ENDINGS)("an unfinished upload ends at a %s", async (_name, change, expected) => {
    const { server, client, far, code } = await onRoute("POST");
    await change(server);
    await until(() => far.incoming.destroyed, "the cut");
    client.end("late");
    await until(async () => (await code()) === expected, "the outcome");
    expect([far.body, far.incoming.complete]).toEqual(["early", false]);
  });

  test("a streamed reply outlasts a reload, and ends at a revocation", async () => {
    const { server, client, far, code } = await onRoute("GET");
    far.response.write("one");
    const [reply] = await once(client, "response");
    let text = "";
    reply.on("error", () => {}).on("data", (chunk) => (text += chunk));
    await reload(server);
    await sleep(1200);
    far.response.write("two");
    await until(() => text === "onetwo", "the second piece");
    await revoke(server);
    await until(async () => reply.destroyed && (await code()) === "key.invalid", "the cut");
    expect(reply.complete).toBe(false);
  });

  test("a result that waits for review is given after a reload that still allows its call", async () => {
    const text = guard({ beside: "review get_note" });
    const server = await serveProxy(text, { env });
    const sending = server.send(`${upstream.url}/notes/1`);
    const { id } = await until(() => server.logs().find((line) => line.id));
    await reload(server, `${text}\n// changed`);
    await remit(["approvals", "approve", id, "--state", server.state]);
    expect((await sending).status).toBe(200);
  });

  test("a tunnel counts against the file's rate-limit", async () => {
    const { server: far, url } = await streamingServer();
    let connections = 0;
    far.on("connection", () => connections++);
    const [state, target] = [folder(), new URL(url).host];
    const key = await createKey(state, "box", "--tools", "*", "--attended");
    const server = await serveProxy(`agent { allow "${target}" }\nrate-limit "1/1h"`, { state });
    const tunnels = [await tunnel(server.url, target, password(key)), await tunnel(server.url, target, password(key))];
    for (const { socket } of tunnels) socket.destroy();
    expect([tunnels.map(({ status }) => status), connections]).toEqual([[200, 429], 1]);
  });

  test.each(ENDINGS)("an open tunnel ends at a %s", async (_name, change, code) => {
    const echo = createServer((socket) => socket.on("error", () => {}).pipe(socket));
    await once(echo.listen(0, "127.0.0.1"), "listening");
    atEnd(() => echo.close());
    const [state, target] = [folder(), `127.0.0.1:${echo.address().port}`];
    const key = await createKey(state, "box", "--tools", "*", "--attended");
    const server = await serveProxy(guard({ beside: `agent { allow "${target}" }` }), { state, env });
    const { socket } = await tunnel(server.url, target, password(key));
    socket.on("error", () => {}).write("ping");
    expect(String((await once(socket, "data"))[0])).toBe("ping");
    await Promise.all([once(socket, "close"), change(server)]);
    await until(async () => (await recordsIn(state)).at(-1).code === code, "the outcome");
  });

  test("beside the proxy, a key cannot answer its own question over MCP", async () => {
    const state = folder();
    const key = await createKey(state, "box", "--tools", "*", "--attended");
    const server = await serveProxy(guard({ beside: "confirm create_note" }), { state, env, args: ["--http", "0"] });
    const [, url] = await until(() => server.printed(/console: (\S+)\/console/));
    const asked = [];
    const elicit = (question) => asked.push(question) && { action: "accept", content: { approve: true } };
    const client = await mcpHttp(url, { token: key, elicit });
    const sent = upstream.seen.length;
    const calling = client.call("create_note", { shelf: "red", text: "hi" });
    const { id } = await until(() => server.logs().find((line) => line.id));
    expect([asked, upstream.seen.length]).toEqual([[], sent]);
    await remit(["approvals", "approve", id, "--state", state]);
    expect((await calling).error).toBeUndefined();
    expect(upstream.seen).toHaveLength(sent + 1);
    const { stdout } = await remit(["audit", "list", "--json", "--state", state]);
    expect(stdout).toMatch(/"approval": ?"operator"/);
    await client.close();
  });

  test.each([
    [["--proxy", "0.0.0.0:0"], "listen.no-authentication"],
    [["--proxy", "nowhere"], "usage.invalid"],
    [["--export-ca", "ca.pem"], "usage.invalid"],
    [["--proxy", "0", "--allow-host", "a.example"], "usage.invalid"],
    [["--proxy", "0", "--export-ca", "guard.kdl/ca.pem"], "listen.export-failed"],
    [["--proxy", String(upstream.port)], "listen.failed"],
  ])("serve %j does not start", async (flags, code) => {
    const cwd = folder({ "guard.kdl": guard() });
    const { error, stdout } = await remit(["serve", "guard.kdl", "--state", folder(), ...flags], { cwd, env });
    expect([error.code, stdout]).toEqual([code, ""]);
  });
});

const secure = (...hosts) =>
  hosts.map((host) => `wrap ${host} { base-url "${host}.test"; auth none; can get ${host} { path "/a" } }`).join("\n");

test("a host that a reload adds gets another authority, and the first goes on working", async () => {
  const server = await serveProxy(secure("one"));
  const first = readFileSync(server.caFile, "utf8");
  expect(new X509Certificate(first).ca).toBe(true);
  expect(await (await fetch(`${server.url}/ca.pem`)).text()).toBe(first);
  writeFileSync(server.file, secure("one", "two"));
  server.child.kill("SIGHUP");
  await until(() => readFileSync(server.caFile, "utf8") !== first, "the export");
  // A path that is not granted is refused inside TLS, so no name is looked up.
  const refusal = async (host, ca) => (await server.send(`https://${host}.test/b`, ca && { ca })).error.code;
  expect([await refusal("one", first), await refusal("two")]).toEqual(["proxy.not-granted", "proxy.not-granted"]);
  await expect(refusal("two", first)).rejects.toThrow(/certificate/);
  expect(readFileSync(server.caFile, "utf8")).not.toContain("PRIVATE");
});

test.skipIf(!CURL || !OPENSSL)("its own port can have TLS (needs curl and openssl)", async () => {
  const [cert, key] = ["cert.pem", "key.pem"].map((name) => join(folder(), name));
  const make = "req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -addext subjectAltName=DNS:localhost";
  execFileSync(OPENSSL, [...make.split(" "), "-out", cert, "-keyout", key], { stdio: "ignore" });
  const server = await serveProxy(guard({ beside: secure("one") }), {
    env,
    args: ["--tls-cert", cert, "--tls-key", key],
  });
  const proxy = ["--proxy", server.url.replace("127.0.0.1", "localhost"), "--proxy-cacert", cert, "--noproxy", ""];
  const curl = async (url) => (await run([CURL, "-sS", ...proxy, "--cacert", server.caFile, url])).json;
  expect(await curl(`${upstream.url}/notes/1`)).toMatchObject({ url: "/notes/1" });
  expect((await curl("https://one.test/b")).error.code).toBe("proxy.not-granted");
});

describe.skipIf(!IP || !CURL || !GITEA || !OPENSSL)("in a network namespace (needs root, iproute2 and Gitea)", () => {
  test("git and curl reach what is granted, and nothing else", async () => {
    // remit's end of the link is on the host, which forwards nothing for a namespace that has no default route.
    const [name, net] = [`remit${process.pid}`, `198.18.${process.pid % 256}`];
    const ip = (line) => execFileSync(IP, line.split(" "));
    ip(`netns add ${name}`);
    atEnd(() => ip(`netns delete ${name}`));
    ip(`link add ${name} type veth peer name eth0 netns ${name}`);
    ip(`address add ${net}.1/30 dev ${name}`);
    ip(`link set ${name} up`);
    ip(`-n ${name} address add ${net}.2/30 dev eth0`);
    ip(`-n ${name} link set eth0 up`);

    const [forge, other, state] = [await gitea(), await mock(), folder()];
    await forge.api("POST", "/user/repos", { name: "web", private: true });
    const https = await behindHttps("git.test", forge.url);
    const key = await createKey(state, "box", "--tools", "*", "--attended");
    const server = await serveProxy(
      `wrap origin {
          base-url "git.test"
          http-proxy "${https.env.HTTPS_PROXY}"
          auth basic { user "acme"; value env "GIT_TOKEN" }
          git-remote { path "/acme/web.git"; fetch; push "agent/**" }
          can get repo { path "/api/v1/repos/acme/web" }
      }`,
      { state, at: `${net}.1:0`, env: { GIT_TOKEN: forge.token, NODE_EXTRA_CA_CERTS: https.env.NODE_EXTRA_CA_CERTS } },
    );
    const project = repository(folder());
    project.commit({ "a.txt": "a" });
    const proxy = server.url.replace("//", `//agent:${key}@`);
    const variables = [`PATH=${process.env.PATH}`, `HTTPS_PROXY=${proxy}`, `http_proxy=${proxy}`];
    variables.push(`GIT_SSL_CAINFO=${server.caFile}`, `CURL_CA_BUNDLE=${server.caFile}`, `HOME=${folder()}`);
    const inside = (line) =>
      run([IP, "netns", "exec", name, "env", "-i", ...variables, "sh", "-c", line], { cwd: project.root });

    const push = (branch) => inside(`git push https://git.test/acme/web.git HEAD:refs/heads/${branch}`);
    expect((await push("agent/fix")).code).toBe(0);
    expect(await push("main")).toMatchObject({ code: 1, stderr: expect.stringContaining("may not be pushed") });
    expect((await inside("git ls-remote --heads https://git.test/acme/web.git")).stdout).toMatch(
      /^\w+\trefs\/heads\/agent\/fix\n$/,
    );
    expect((await inside("curl -sS https://git.test/api/v1/repos/acme/web")).json.private).toBe(true);
    expect((await inside("curl -sS https://git.test/api/v1/user")).json.error.code).toBe("proxy.not-granted");
    expect((await inside(`curl -sS ${other.url}`)).json.error.code).toBe("proxy.not-granted");
    for (const host of ["127.0.0.1", `${net}.1`])
      expect((await inside(`curl -sS --noproxy '*' http://${host}:${other.port}`)).code).toBe(7);
    expect(other.seen).toEqual([]);
    const pushes = (await server.audit()).filter(({ tool }) => tool === "origin_push");
    expect(pushes.map(({ principal, decision, bound }) => [principal, decision, bound.refs])).toEqual([
      ["box", "allow", ["refs/heads/agent/fix"]],
      ["box", "deny", ["refs/heads/main"]],
    ]);
  });
});
