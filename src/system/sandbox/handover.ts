import type { ChildProcess } from "node:child_process";
import { openSync } from "node:fs";
import { Server } from "node:net";
import { createInterface } from "node:readline";
import type { Duplex } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { isObject, parseJson } from "../../base/json.ts";
import { attempt } from "../attempt.ts";
import { processName, stillRuns } from "../liveness.ts";

// A sandbox has no network but its own loopback. Before the program starts, a short script in it opens the ports and
// hands the listening sockets out to remit, which from then on accepts on them directly. Nothing of remit's stays inside.

export type Port = { readonly host: string; readonly port: number };

export type Handover = {
  readonly ports: readonly Port[];
  /** Files to write where none is. That is done inside, where a link that an earlier run left leads nowhere. */
  readonly seeds: readonly (readonly [path: string, text: string])[];
};

const SCRIPT = `
const [fs, net, path] = ["fs", "net", "path"].map((name) => require("node:" + name));
process.once("message", ({ ports, seeds }) => {
  for (const [file, text] of seeds) {
    try {
      fs.mkdirSync(path.dirname(file), { recursive: true });
      fs.writeFileSync(file, text, { flag: "wx" });
    } catch (error) {
      if (error.code !== "EEXIST") console.error("remit: " + file + " could not be written (" + error.code + ")");
    }
  }
  process.once("message", () => process.exit(0));
  for (const [index, at] of ports.entries()) {
    const server = net.createServer();
    server.on("error", (error) => process.send({ index, fault: error.code }));
    server.listen(at, () => process.send({ index }, server));
  }
});
process.on("disconnect", () => process.exit(1));`;

/** The descriptors after stderr: Node's channel, bubblewrap's report, and a pipe that holds its setup back. */
export const HANDOVER_STDIO = ["ipc", "pipe", "pipe"] as const;
export const HANDOVER_OPTIONS = ["--info-fd", "4", "--ro-bind-data", "5", "/dev/.remit"];

/** For remit's own scripts inside: none of the agent's options, and no client for the proxy, which is slow to load. */
export const PLAIN_NODE = "NODE_OPTIONS= NODE_EXTRA_CA_CERTS= NODE_USE_ENV_PROXY=";

/** A command line that hands the ports over, and then becomes `argv`, with the channel closed. */
export function afterHandover(argv: readonly string[]): string[] {
  const line = `${PLAIN_NODE} "$1" -e "$2" || exit 125; shift 2; unset NODE_CHANNEL_FD NODE_CHANNEL_SERIALIZATION_MODE; exec "$@" 3<&-`;
  return ["/bin/sh", "-c", line, "remit", process.execPath, SCRIPT, ...argv];
}

/** The sandbox's first process, and a descriptor of the user namespace that owns its mounts. */
export type Inside = { readonly pid: number; readonly name: string; readonly userNamespace?: number };

/** bubblewrap later moves into a nested namespace that may mount nothing, so it is held until this one is open. */
export async function findInside(child: ChildProcess): Promise<Inside | undefined> {
  const [report, hold] = (child.stdio as unknown as Duplex[]).slice(4, 6);
  if (report === undefined || hold === undefined) return undefined;
  hold.on("error", () => {});
  let text = "";
  try {
    for await (const line of createInterface({ input: report.on("error", () => {}) })) {
      text += line;
      const info = parseJson(text);
      const pid = isObject(info) ? info["child-pid"] : undefined;
      if (typeof pid === "number") return { pid, name: processName(pid), userNamespace: openNamespace(pid) };
    }
    return undefined;
  } finally {
    hold.end();
  }
}

const openNamespace = (pid: number): number | undefined => attempt(() => openSync(`/proc/${pid}/ns/user`, "r"));

/** The listening sockets, in the order of `ports`; the first port that could not be opened; or nothing if it ended. */
export function receivePorts(
  child: ChildProcess,
  handover: Handover,
): Promise<Server[] | (Port & { fault: string }) | undefined> {
  const servers = new Map<number, Server>();
  return new Promise((resolve) => {
    child.once("exit", () => resolve(undefined)).on("error", () => resolve(undefined));
    child.on("message", (message, handle) => {
      const { index, fault } = isObject(message) ? message : {};
      const port = handover.ports[Number(index)];
      if (port !== undefined && !(handle instanceof Server)) resolve({ ...port, fault: String(fault) });
      if (handle instanceof Server) servers.set(Number(index), handle);
      if (servers.size === handover.ports.length) resolve(handover.ports.flatMap((_, at) => servers.get(at) ?? []));
    });
    child.send(handover, () => {});
  });
}

/** Lets the program start. */
export function release(child: ChildProcess): void {
  child.removeAllListeners("message").send("start", () => {});
}

/** Signals the sandbox's first process, or with `group` the program and whatever has not left its process group. */
export function signalInside({ pid }: Inside, signal: NodeJS.Signals, group: boolean): void {
  try {
    process.kill(group ? -pid : pid, signal);
  } catch {
    // It has ended.
  }
}

/** bubblewrap ends a moment before what runs in it. The first process goes last, when the kernel has ended the rest. */
export async function goneInside({ name }: Inside): Promise<void> {
  for (const deadline = Date.now() + 10_000; stillRuns(name) && Date.now() < deadline; ) await sleep(1);
}
