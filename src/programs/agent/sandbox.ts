import type { Server } from "node:net";
import { constants } from "node:os";
import { blocked, isRefusal, type Refusal } from "../../base/failure.ts";
import { type Invocation, startProcess } from "../../system/process.ts";
import { findProgram } from "../../system/programs.ts";
import { runProcess } from "../../system/run.ts";
import {
  afterHandover,
  findInside,
  goneInside,
  HANDOVER_OPTIONS,
  HANDOVER_STDIO,
  type Handover,
  type Inside,
  receivePorts,
  release,
  signalInside,
} from "../../system/sandbox/handover.ts";
import { closeAll, kindAt } from "../../system/sandbox/paths.ts";
import { shellQuoted } from "../../system/shell.ts";
import { inBubblewrap, type SandboxSpec } from "../sandbox/bubblewrap.ts";
import { sandboxUnavailable } from "../sandbox/select.ts";

const SYSTEM_PATH = "/usr/bin:/bin";

/** A sandbox that is made, with its ports open, and whose program waits to start. */
export type AgentSandbox = {
  readonly servers: readonly Server[];
  /** The program's exit code, as a shell gives it. Nothing is left running inside by then. */
  readonly ended: Promise<number>;
  start(): void;
  signal(signal: NodeJS.Signals): void;
  kill(): void;
  /** Hides one more path, and says whether it could. */
  cover(path: string): Promise<boolean>;
};

/**
 * The sandbox has a session of its own, so it cannot type into the user's terminal. `script` gives it a terminal of its
 * own in turn, with job control and /dev/tty. Without that it uses the user's, and gets its signals through remit.
 */
function onOwnTerminal({ argv, env = {} }: Invocation): readonly string[] {
  const script =
    [process.stdin, process.stdout, process.stderr].every(({ isTTY }) => isTTY) && findProgram("script", SYSTEM_PATH);
  if (!script) return argv;
  const line = `SHELL=${shellQuoted(env.SHELL ?? "")} exec ${argv.map(shellQuoted).join(" ")}`;
  return ["/usr/bin/env", "SHELL=/bin/sh", script, "--quiet", "--return", "--command", line, "/dev/null"];
}

async function cover({ pid, userNamespace }: Inside, path: string): Promise<boolean> {
  const [nsenter, mount] = ["nsenter", "mount"].map((name) => findProgram(name, SYSTEM_PATH));
  if (nsenter === undefined || mount === undefined || userNamespace === undefined) return false;
  const over =
    kindAt(path) === "folder"
      ? ["--types", "tmpfs", "--options", "ro", "tmpfs"]
      : ["--bind", "--options", "ro,nodev", "/dev/null"];
  const enter = [nsenter, "--user=/proc/self/fd/3", `--mount=/proc/${pid}/ns/mnt`, "--preserve-credentials", "--"];
  const argv = [...enter, mount, "--no-mtab", "--no-canonicalize", "--internal-only", ...over, path];
  const invocation = { argv, cwd: "/", env: { PATH: SYSTEM_PATH }, descriptors: [userNamespace] };
  return (await runProcess(invocation, { timeoutMs: 5000, maxBytes: 4096 })).status === "ok";
}

function noPort({ host, port, fault }: { host: string; port: number; fault: string }): Refusal {
  const hint = "a granted origin on loopback needs a port from 1024 up, and IPv6 needs a kernel that has it";
  return blocked("sandbox.no-listener", `port ${port} of ${host} could not be opened in the sandbox (${fault})`, hint);
}

/** Starts bubblewrap at once, and resolves when all is ready. */
export async function openSandbox(
  bwrap: string,
  program: Invocation,
  room: SandboxSpec,
  handover: Handover,
): Promise<AgentSandbox | Refusal> {
  const more = { options: HANDOVER_OPTIONS, descriptors: HANDOVER_STDIO.length };
  const invocation = inBubblewrap(
    bwrap,
    { argv: afterHandover(onOwnTerminal(program)), env: program.env },
    { ...room, more },
  );
  if (isRefusal(invocation)) return invocation;
  const { child, ended, end } = startProcess(invocation, ["inherit", "inherit", "inherit", ...HANDOVER_STDIO]);
  closeAll(invocation.descriptors ?? []);
  const [inside, servers] =
    child?.pid === undefined ? [] : await Promise.all([findInside(child), receivePorts(child, handover)]);
  if (child === undefined || inside === undefined || !Array.isArray(servers)) {
    end();
    if (servers !== undefined && "fault" in servers) return noPort(servers);
    return sandboxUnavailable(
      "filesystem",
      "the sandbox could not be made, and nothing was run",
      "see what was printed above, and `remit doctor`",
    );
  }
  let running = true;
  return {
    servers,
    ended: ended.then(async ({ exitCode, cause }) => {
      running = false;
      await goneInside(inside);
      return exitCode ?? 128 + (constants.signals[cause as NodeJS.Signals] ?? 0);
    }),
    start: () => release(child),
    signal: (signal) => void (running && signalInside(inside, signal, true)),
    // With its first process the kernel ends all the others.
    kill: () => void (running && signalInside(inside, "SIGKILL", false)),
    cover: async (path) => !running || cover(inside, path),
  };
}
