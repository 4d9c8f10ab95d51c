import { join } from "node:path";
import { articlesApi, articlesGuard, reading, TITLES } from "./articles.mjs";
import { interleaved, load } from "./measure.mjs";
import { command, folder, guardfile, inProject, peer, REMIT, TOKEN } from "./scratch.mjs";

export const IVOTOBY = peer("@ivotoby/openapi-mcp-server/bin/mcp-server.js");
export const PEERS = ["floor", "logged", "fastmcp", "ivotoby"];

const title = { name: "title", in: "path", required: true, schema: { type: "string" } };
const DOCUMENT = {
  openapi: "3.0.0",
  info: { title: "articles", version: "1" },
  paths: { "/articles/{title}": { get: { operationId: "get-article", parameters: [title], responses: {} } } },
};

/** The arguments that start each server on the articles' job: over stdio, or with a port, over HTTP on 127.0.0.1. */
export async function contenders(state) {
  const url = await articlesApi();
  const file = guardfile(articlesGuard(url));
  const data = folder({ "titles.json": JSON.stringify(TITLES), "api.json": JSON.stringify(DOCUMENT) });
  const script = (path) => (port) => [inProject(path), url, join(data, "titles.json"), ...(port ? [port] : [])];
  return {
    remit: (port) => [REMIT, "serve", file, "--state", state, ...(port ? ["--http", `127.0.0.1:${port}`] : [])],
    sdk: script("bench/peers/sdk.mjs"),
    floor: script("bench/servers/floor.mjs"),
    logged: script("bench/servers/logged.mjs"),
    fastmcp: script("bench/peers/fastmcp.mjs"),
    ivotoby: () => [
      ...[IVOTOBY, "--api-base-url", url, "--openapi-spec", join(data, "api.json"), "--verbose", "false"],
      ...["--headers", `Authorization:Bearer ${TOKEN}`],
    ],
  };
}

export const newKey = (state) => command(["keys", "create", "bench", "--tools", "*", "--state", state]).stdout.trim();

/** Learns what the server calls its tool for reading. */
export async function listed(client) {
  const { tools } = await client.request("tools/list", {});
  return Object.assign(client, { readTool: tools.find(({ name }) => name.startsWith("get")).name });
}

/** Warms every client with the same number of calls, so that the slow are as well compiled as the quick. */
export async function compare(clients, { job = reading, width = 32, warm = 8000, rounds = 5, ms = 700 } = {}) {
  for (const client of Object.values(clients)) await load(client.pid, job(client), { width, count: warm });
  return interleaved(rounds, clients, (client) => load(client.pid, job(client), { width, ms }));
}
