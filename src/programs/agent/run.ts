import type { Server } from "node:net";
import { join, relative, resolve } from "node:path";
import { isRefusal, type Refusal } from "../../base/failure.ts";
import { isWithin } from "../../base/paths.ts";
import { listedUpTo, quoted } from "../../base/text.ts";
import { gitBases } from "../../kinds/git-remote/policy/index.ts";
import { type Agent, NO_AGENT } from "../../model/agent.ts";
import type { Guard } from "../../model/guard.ts";
import type { Redactor } from "../../secrets/redactor.ts";
import type { StateLocation } from "../../state/location.ts";
import { realPath } from "../../system/files.ts";
import { destinationOf } from "../../system/links.ts";
import { packagePath } from "../../system/package.ts";
import { startProcess } from "../../system/process.ts";
import { findProgram } from "../../system/programs.ts";
import { changedAt, identityAt } from "../../system/sandbox/paths.ts";
import { appendText } from "../../system/write.ts";
import { programMissing } from "../locate.ts";
import { installationOf, searchPathIn } from "../sandbox/installation.ts";
import { agentFix, prober } from "../sandbox/probe.ts";
import { sandboxUnavailable } from "../sandbox/select.ts";
import { CERTIFICATES, checkNoSecret, filesFor, seedsFor, variablesFor } from "./environment.ts";
import {
  finishAbandoned,
  finishRun,
  noFolder,
  openRunFolders,
  projectFolder,
  type RunFolders,
  saveJournal,
  setAsideWords,
  takeNotes,
} from "./folders.ts";
import { gitIdentity } from "./git/index.ts";
import { readText } from "./git/state.ts";
import { type SetAsidePath, writtenSince } from "./planted.ts";
import { type Ports, portsFor } from "./ports.ts";
import { type AgentSandbox, openSandbox } from "./sandbox.ts";
import { fileMount, openView } from "./view.ts";
import { FolderWatch } from "./watch.ts";

/** The listening sockets of a sandbox. */
export type Sockets = {
  readonly proxy: Server;
  readonly mcp: Server;
  readonly direct: readonly { readonly server: Server; readonly endpoints: readonly string[] }[];
};

/** What the surface brings to a run. */
export type AgentRun = {
  readonly argv: readonly string[];
  /** Clears the agent's HOME first. */
  readonly fresh: boolean;
  /** The certificate of the proxy's authority. */
  certificate(): Promise<string>;
  /** Has the guard's own tools, which run outside the sandbox, leave these paths alone too. */
  protect(present: readonly string[], absent: readonly string[]): void;
  /** Serves the sandbox's sockets, and asks `mayGoOn` before each call. Gives the function that cuts every connection. */
  serve(sockets: Sockets, mayGoOn: () => boolean): Promise<(() => void) | Refusal>;
  tell(notice: string): void;
  /** Called as the program starts, with the means to signal and to end it. */
  started(sandbox: Pick<AgentSandbox, "signal" | "kill">): void;
};

/** `stopped` says why remit ended it. `notes` are sentences on what was set aside, or not carried out. */
export type RunResult = {
  readonly ok: true;
  readonly exitCode: number;
  readonly stopped?: Refusal;
  readonly notes: readonly string[];
};

type Context = Readonly<{
  guard: Guard;
  location: StateLocation;
  redactor: Redactor;
  clearSession(): Promise<unknown>;
}>;
type Prepared = Context & Readonly<{ agent: Agent; cwd: string; program: string; bwrap: string; folders: RunFolders }>;
type Ended = Pick<RunResult, "exitCode" | "stopped"> & {
  readonly setAside: readonly SetAsidePath[];
  readonly replaced?: string;
  readonly notes: readonly string[];
};

/** A file's times are coarse, and an editor may touch it again after it has put it in place. */
const CLOCK_MS = 50;
const MAX_NAMED = 5;
const SYSTEM_AUTHORITIES = [
  "/etc/ssl/certs/ca-certificates.crt",
  "/etc/pki/tls/certs/ca-bundle.crt",
  "/etc/ssl/cert.pem",
];

/** A shell that does nothing but wait for remit's end. If that comes without a word, it has the run finished. */
function startCleaner({ location, cwd }: Prepared): () => void {
  const finish = [process.execPath, packagePath("dist/remit.js"), "run", "--clean-up", "--state", location.folder];
  const argv = ["/bin/sh", "-c", 'read -r done || exec "$@"', "remit", ...finish];
  const { child } = startProcess({ argv, cwd, outlives: true }, ["pipe", "ignore", "ignore"]);
  child?.unref();
  return () => void child?.stdin?.on("error", () => {}).end("done\n");
}

function socketsOf({ servers: [proxy, mcp, ...rest] }: AgentSandbox, { direct }: Ports): Sockets {
  if (proxy === undefined || mcp === undefined) throw new Error("bug: the sandbox has no ports");
  return { proxy, mcp, direct: rest.map((server, at) => ({ server, endpoints: direct[at]?.endpoints ?? [] })) };
}

const identities = (paths: readonly string[]): Map<string, string | undefined> =>
  new Map(paths.map((path) => [path, identityAt(path)]));

async function runInside(prepared: Prepared, options: AgentRun): Promise<Ended | Refusal> {
  const { guard, agent, cwd, program, bwrap, folders, redactor } = prepared;
  const [{ hiding }, ports, installation] = [guard, portsFor(guard), installationOf(program)];
  const [identity, view] = await Promise.all([
    gitIdentity(cwd),
    openView({ hiding, agent, cwd, installation, folders }),
  ]);
  if (isRefusal(view)) return view;
  const [masked, mounted] = [identities(view.masks), identities(view.guarded)];
  const remotes = view.repositories.flatMap((repository) => repository.remotes);
  const files = filesFor(agent, ports, { ...identity, bases: gitBases(guard.tools.values()), remotes });
  const env = variablesFor(
    agent,
    ports,
    searchPathIn(
      installation,
      view.mounts.map(({ path }) => path),
    ),
  );
  const exposed = checkNoSecret(
    [...agent.passEnv.map((name) => [name, env[name] ?? ""] as const), ...agent.env, ...agent.files],
    redactor,
  );
  if (exposed !== undefined) return exposed;
  // Tunnels lead to servers with certificates of their own. remit's is added below, while the sandbox is being made.
  files.set(CERTIFICATES, SYSTEM_AUTHORITIES.map(readText).find(Boolean) ?? "");
  // On most systems it is a link, which no mount follows.
  files.set("/etc/os-release", files.get("/etc/os-release") ?? readText("/etc/os-release") ?? "");
  const own = [...files].map(([path, text]) => fileMount(folders.run, path, text));
  if (!own.every((mount) => mount !== undefined)) return noFolder();

  const room = {
    mounts: [...view.mounts, ...own],
    masks: view.masks,
    cwd,
    executables: installation.executables,
    network: "none",
  } as const;
  const handover = {
    ports: [ports.proxy, ports.mcp, ...ports.direct.map(({ host, port }) => ({ host, port }))],
    seeds: seedsFor(agent),
  };
  const opening = openSandbox(bwrap, { argv: [program, ...options.argv.slice(1)], env }, room, handover);
  const [sandbox, certificate] = await Promise.all([opening, options.certificate()]);
  if (isRefusal(sandbox)) return sandbox;

  const { baseline } = view;
  const absent = view.alsoObeyed.filter((path) => destinationOf(path) === null);
  if (view.alsoObeyed.length > 0)
    options.protect(
      view.alsoObeyed.filter((path) => !absent.includes(path)),
      absent,
    );
  const unready =
    saveJournal(folders.run, baseline) ??
    (appendText(join(folders.run, "files", CERTIFICATES), `\n${certificate}`) && noFolder());
  let stop: (Pick<Ended, "stopped" | "replaced"> & { readonly atMs: number }) | undefined;
  const mayGoOn = (): boolean => {
    watch.checkMounts();
    return stop === undefined;
  };
  const cut = unready ?? (await options.serve(socketsOf(sandbox, ports), mayGoOn));
  const end = (stopped: Refusal, replaced?: string): void => {
    sandbox.kill();
    stop ??= { stopped, replaced, atMs: changedAt(replaced ?? "") ?? Date.now() };
    if (!isRefusal(cut)) cut();
  };
  if (isRefusal(cut)) end(cut);
  const readable = agent.read.map(({ path }) => path);
  const watch = new FolderWatch({
    hiding,
    baseline,
    readable,
    masked,
    mounted,
    cover: sandbox.cover,
    end,
    show: (path) => shownFrom(cwd, path),
  });
  const stops = view.repositories.map((repository) => repository.watch());
  for (const notice of view.notices) options.tell(notice);
  if (stop === undefined) {
    options.started(sandbox);
    sandbox.start();
  }
  const exitCode = await sandbox.ended;
  // The agent may have ended by itself before the system told of a replacement.
  watch.checkMounts();
  for (const close of [() => watch.close(), ...stops, ...(isRefusal(cut) ? [] : [cut])]) close();
  for (const server of sandbox.servers) server.close();
  const uncovered = masked.has(stop?.replaced ?? "") ? stop : undefined;
  const notes = [
    ...(uncovered?.replaced ? suspectCopies(prepared, baseline.roots, uncovered.replaced, uncovered.atMs) : []),
    ...(view.settings?.finish() ?? []),
  ];
  return { exitCode, setAside: watch.setAside, notes, ...stop };
}

/** A hidden file lies open from its replacement to the agent's end. This names what was written in that time. */
function suspectCopies({ cwd, folders }: Prepared, roots: readonly string[], hidden: string, atMs: number): string[] {
  const written = writtenSince([...roots, folders.home], atMs - CLOCK_MS).filter((path) => !isWithin(hidden, path));
  const all = listedUpTo(MAX_NAMED, written, "and", (path) => quoted(shownFrom(cwd, path)));
  const what = quoted(shownFrom(cwd, hidden));
  return written.length === 0 ? [] : [`${all} changed while ${what} lay open, and could hold a copy of it.`];
}

const shownFrom = (cwd: string, path: string): string => (isWithin(cwd, path) ? relative(cwd, path) || "." : path);

/** Runs a whole program in the guard's sandbox, to its end. Where none can be made, nothing runs. */
export async function runAgent(context: Context, options: AgentRun): Promise<RunResult | Refusal> {
  const { guard, location } = context;
  const [cwd, [name = ""]] = [realPath("."), options.argv];
  const project = projectFolder(location, cwd);
  const [probed] = await Promise.all([
    prober(guard.hiding.writable)("bubblewrap", "filesystem"),
    finishAbandoned(project),
    // While the trial runs, there is time for what is needed later.
    options.certificate(),
  ]);
  if (!("program" in probed)) {
    const fix = agentFix(probed);
    return sandboxUnavailable("filesystem", `no sandbox can be made here, so nothing was run: ${probed.reason}`, fix);
  }
  const program = findProgram(name.includes("/") ? resolve(name) : name);
  if (program === undefined) return programMissing(name, "install it, or give its path");
  const folders = openRunFolders(project, options.fresh);
  if (isRefusal(folders)) return folders;
  for (const note of takeNotes(project)) options.tell(note);

  const prepared = { ...context, agent: guard.agent ?? NO_AGENT, cwd, program, bwrap: probed.program, folders };
  const dismissCleaner = startCleaner(prepared);
  // Only now that the HOME is gone, and with it the conversations that the session's labels stand for.
  const cleared = options.fresh && (await context.clearSession());
  const ended = isRefusal(cleared) ? cleared : await runInside(prepared, options);
  const { setAside, notes } = finishRun(folders.run, isRefusal(ended) ? undefined : ended.replaced);
  dismissCleaner();
  if (isRefusal(ended)) return ended;
  const isTold = ({ path, was }: SetAsidePath): boolean =>
    was === "removed" && ended.setAside.some((one) => one.path === path);
  const moved = [...ended.setAside, ...setAside.filter((one) => !isTold(one))].map((one) =>
    setAsideWords(one, (path) => shownFrom(cwd, path)),
  );
  return {
    ok: true,
    exitCode: ended.exitCode,
    stopped: ended.stopped,
    notes: [...new Set([...moved, ...ended.notes, ...notes])],
  };
}

/** Finishes the runs in the current folder whose remit was killed. */
export const cleanUp = (location: StateLocation): Promise<void> =>
  finishAbandoned(projectFolder(location, realPath(".")));
