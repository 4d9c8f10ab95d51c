// One HTTPS request at a time, from a program under `remit run`, against the same grant called over MCP.
import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:https";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { makeCertificate } from "../harness/agent.mjs";
import { articlesGuard, reading, TITLES } from "../harness/articles.mjs";
import { overStdio } from "../harness/clients.mjs";
import { cpuOf, interleaved, load } from "../harness/measure.mjs";
import { ratio, skipped } from "../harness/report.mjs";
import { env, folder, guardfile, inProject, launch, node, onPath, REMIT, TOKEN } from "../harness/scratch.mjs";
import { article } from "../servers/article.mjs";

const lacking = ["bwrap", "openssl"].filter((name) => !onPath(name));
if (lacking.length > 0) {
  skipped("a request through `remit run`", lacking.join(", "));
  process.exit();
}

const home = folder();
makeCertificate(home);
env.NODE_EXTRA_CA_CERTS = join(home, "cert.pem");
const pem = { key: readFileSync(join(home, "key.pem")), cert: readFileSync(join(home, "cert.pem")) };
const api = createServer(pem, ({ url, headers }, response) => {
  if (headers.authorization !== `Bearer ${TOKEN}`) return response.writeHead(401).end();
  const body = JSON.stringify(article(decodeURIComponent(url.split("/").at(-1))));
  response.setHeader("content-type", "application/json").end(body);
});
await once(api.listen(0, "127.0.0.1"), "listening");
const url = `https://127.0.0.1:${api.address().port}`;

// Both serve one file, so that neither has rules that the other lacks.
const cwd = folder({ "requests.mjs": readFileSync(inProject("bench/harness/requests.mjs")) });
const file = guardfile(`agent { read ${JSON.stringify(cwd)} }\n${articlesGuard(url)}`);
const mcp = await overStdio([REMIT, "serve", file, "--state", folder()]);
const argv = node([REMIT, "run", file, "--state", folder(), "--", process.execPath, "requests.mjs"]);
const run = launch(argv, { cwd, stdio: ["pipe", "pipe", "inherit"] });
const lines = createInterface({ input: run.stdout })[Symbol.asyncIterator]();

const throughProxy = (connection) => async (count) => {
  const cpu = cpuOf(run.pid);
  run.stdin.write(`${url} ${count} ${connection}\n`);
  assert.equal((await lines.next()).value, TITLES[(count - 1) % 1000]);
  return { cpu: (cpuOf(run.pid) - cpu) / count };
};
const ways = { mcp: (count) => load(mcp.pid, reading(mcp), { width: 1, count }), kept: throughProxy("kept") };
for (const way of Object.values(ways)) await way(4000);
const { mcp: over, kept, fresh } = await interleaved(21, { ...ways, fresh: throughProxy("new") }, (way) => way(100));
ratio("CPU for an HTTPS request through `remit run`, against MCP", kept.cpu, over.cpu, " µs", { most: 1.5 });
ratio("the same with a new connection for each, as from curl", fresh.cpu, over.cpu, " µs");

run.stdin.end();
assert.deepEqual(await once(run, "exit"), [0, null]);
await mcp.close();
process.exit();
