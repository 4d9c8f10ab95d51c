import { type ChildProcess, type StdioOptions, spawn } from "node:child_process";
import { errorCode } from "./attempt.ts";
import { withoutInherited } from "./inherited.ts";

/** An argv array, never a shell. `env` is added to the small fixed environment. */
export type Invocation = {
  readonly argv: readonly string[];
  readonly cwd?: string;
  readonly env?: Readonly<Record<string, string>>;
  /** Absolute paths that the program must be able to read, should a sandbox confine it. */
  readonly reads?: readonly string[];
  /** Open files that the program gets as 3, 4 and so on. */
  readonly descriptors?: readonly number[];
  /** It makes a sandbox, so it gets none of the descriptors that remit has inherited. */
  readonly confines?: boolean;
  /** It is left running when remit ends. */
  readonly outlives?: boolean;
};

export type Exit = {
  readonly status: "ok" | "failed" | "signal" | "timeout" | "launch-failed";
  readonly exitCode: number | null;
  /** The signal's name, or for `launch-failed` the system's code, such as `ENOENT`. */
  readonly cause?: string;
};

export type Started = {
  /** Absent when the launch failed at once. */
  readonly child?: ChildProcess;
  /** Settles when the program has ended, and its process group with it. */
  readonly ended: Promise<Exit>;
  /** Ends the whole process group: with SIGTERM first, if there is a grace period. */
  end(graceMs?: number): void;
};

/** After the names of POSIX come those without which programs on Windows cannot find the system or their own data. */
const KEPT =
  /^(PATH|HOME|LANG|LANGUAGE|LC_[A-Z]+|TZ|TERM|TMPDIR|SYSTEM(ROOT|DRIVE)|PATHEXT|(LOCAL)?APPDATA|USERPROFILE|PROGRAMFILES|WINDIR|TEMP)$/;
const HAS_GROUPS = process.platform !== "win32";

function smallEnvironment(): Record<string, string> {
  const names = Object.keys(process.env).filter((name) => KEPT.test(HAS_GROUPS ? name : name.toUpperCase()));
  return Object.fromEntries(names.map((name) => [name, process.env[name] ?? ""]));
}

const living = new Set<(signal: NodeJS.Signals) => void>();
let watching = false;

function watchOwnExit(): void {
  if (watching) return;
  watching = true;
  const endAll = (): void => {
    for (const kill of living) kill("SIGKILL");
  };
  process.on("exit", endAll);
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const) {
    // A fatal signal skips "exit". Whoever else handles it decides when to stop; if nobody does, it stays fatal.
    const fatal = (): void => {
      if (process.listenerCount(signal) > 1) return;
      endAll();
      process.off(signal, fatal);
      process.kill(process.pid, signal);
    };
    process.prependListener(signal, fatal);
  }
}

/** The one place where remit starts a program. With `"inherit"` it shares the terminal, and so has no group of its own. */
export function startProcess(invocation: Invocation, stdio: StdioOptions): Started {
  const { argv, cwd, env, descriptors = [], confines, outlives } = invocation;
  const given = [...(typeof stdio === "string" ? [stdio, stdio, stdio] : stdio), ...descriptors];
  const detached = HAS_GROUPS && stdio !== "inherit";
  const failure = (error: unknown): Exit => ({ status: "launch-failed", exitCode: null, cause: errorCode(error) });
  let child: ChildProcess;
  try {
    child = spawn(argv[0] ?? "", argv.slice(1), {
      cwd,
      env: { ...smallEnvironment(), ...env },
      stdio: confines ? withoutInherited(given) : given,
      detached,
      windowsHide: true,
    });
  } catch (error) {
    return { ended: Promise.resolve(failure(error)), end: () => {} };
  }
  const kill = (signal: NodeJS.Signals): void => {
    try {
      if (child.pid !== undefined && living.has(kill)) process.kill(detached ? -child.pid : child.pid, signal);
    } catch {
      // Nothing is left to end.
    }
  };
  watchOwnExit();
  if (!outlives) living.add(kill);
  const ended = new Promise<Exit>((resolve) => {
    child.on("error", (error) => resolve(failure(error)));
    child.on("exit", (exitCode, signal) => {
      if (detached) kill("SIGKILL");
      resolve(
        signal === null
          ? { status: exitCode === 0 ? "ok" : "failed", exitCode }
          : { status: "signal", exitCode, cause: signal },
      );
    });
  }).finally(() => living.delete(kill));
  const end = (graceMs = 0): void => {
    kill(graceMs > 0 ? "SIGTERM" : "SIGKILL");
    if (graceMs > 0) setTimeout(kill, graceMs, "SIGKILL").unref();
  };
  return { child, ended, end };
}
