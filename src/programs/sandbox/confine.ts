import { relative, resolve } from "node:path";
import { blocked, isRefusal, type Refusal } from "../../base/failure.ts";
import type { JsonObject } from "../../base/json.ts";
import { quoted } from "../../base/text.ts";
import type { Closable, Means } from "../../gate/capability/index.ts";
import type { FilesystemNeed, Sandbox } from "../../model/sandbox.ts";
import { realPath } from "../../system/files.ts";
import type { Invocation } from "../../system/process.ts";
import { findProgram } from "../../system/programs.ts";
import { closeAll } from "../../system/sandbox/paths.ts";
import { relayed } from "../../system/sandbox/relay.ts";
import { programMissing } from "../launch.ts";
import { inBubblewrap, LOADER_VARIABLES } from "./bubblewrap.ts";
import type { Egress } from "./egress.ts";
import { layOut } from "./layout.ts";
import { type SetAside, watchForGit } from "./new-git.ts";
import { prober, withoutNetwork, withResourceLimits } from "./probe.ts";
import { HiddenPathScanner } from "./scan.ts";
import {
  checkSelection,
  type Probe,
  type Selection,
  selectionCoverage,
  selectionWords,
  selectMechanisms,
  stateOf,
} from "./select.ts";

const MAX_NAMED = 20;

/** The program to hand to the runner in place of the one asked for. Call `release` when it has ended. */
export type Confined = {
  readonly program: Invocation;
  readonly coverage: JsonObject;
  /** For a program that serves many calls: whether the settings of now still let it serve this one. */
  recheck(means: Means): Promise<Refusal | undefined>;
  release(): void | Promise<void>;
};

type Concluding = Confined & {
  /** For a program that has ended with its call: sets aside each `.git` that it made, and gives the whole coverage. */
  conclude(): { readonly coverage: JsonObject } | Refusal;
};

type Launch = Pick<Confined, "program" | "release"> & { readonly setAside?: SetAside };
type Job = {
  readonly sandbox: Sandbox;
  readonly selection: Selection;
  readonly means: Means;
  readonly upstream: string | undefined;
};

/** What one gate keeps between its sandboxes. */
type Host = Closable & { readonly measure: Probe; readonly survey: HiddenPathScanner };

function hostOf({ keep, guard }: Means): Host {
  return keep("sandbox host", () => ({
    measure: prober(guard),
    survey: new HiddenPathScanner(guard),
    close: () => {},
  }));
}

/** The host's home and temporary folders are out of sight, unless a path under `~` was declared. */
function ownFolders(need: FilesystemNeed | undefined): Record<string, string> {
  if (need === undefined) return {};
  const keepsHome = [...need.read, ...need.write].some(({ text }) => /^~(\/|$)/.test(text));
  return keepsHome ? { TMPDIR: "/tmp" } : { TMPDIR: "/tmp", HOME: "/tmp" };
}

async function egressFor({ sandbox, selection, means, upstream }: Job): Promise<Egress | Refusal | undefined> {
  if (selection.chosen.network === undefined || sandbox.network.allow.length === 0) return undefined;
  const { folder, egress } = means.confinement();
  const { openEgress } = await import("./egress.ts");
  return openEgress(folder, (endpoint) => egress(sandbox.network, endpoint, upstream), means.client);
}

async function underBubblewrap(
  bwrap: string,
  program: Invocation,
  needed: string[],
  job: Job,
): Promise<Launch | Refusal> {
  const { sandbox, selection, means } = job;
  const env = { ...ownFolders(sandbox.filesystem), ...program.env };
  const exposed = Object.keys(env).find((name) => LOADER_VARIABLES.test(name) && means.redactor.finds(env[name] ?? ""));
  if (exposed !== undefined) {
    const message = `${quoted(exposed)} holds a secret, and can enter a sandbox only as an argument`;
    return blocked("sandbox.secret-variable", message, "write its value in the guardfile");
  }
  const cwd = realPath(program.cwd ?? ".");
  const reads = (program.reads ?? []).map(realPath);
  const layout = layOut(means.guard, sandbox.filesystem, { cwd, reads }, hostOf(means).survey);
  if (isRefusal(layout)) return layout;
  const setAside = sandbox.filesystem && watchForGit(sandbox.filesystem, hostOf(means).survey);
  if (isRefusal(setAside)) return setAside;
  const egress = await egressFor(job);
  if (isRefusal(egress)) return egress;

  const inner = egress === undefined ? { argv: program.argv, env } : relayed({ argv: program.argv, env }, egress.token);
  const outer = inBubblewrap(bwrap, inner, {
    ...layout,
    cwd,
    executables: [...needed, ...inner.argv.slice(0, 1)],
    network: egress ? { socket: egress.path } : selection.chosen.network ? "none" : "shared",
    memoryBytes: sandbox.resources?.memoryBytes,
  });
  let released: Promise<void> | undefined;
  const close = async (): Promise<void> => {
    if (!isRefusal(outer)) closeAll(outer.descriptors ?? []);
    await egress?.close();
  };
  if (isRefusal(outer)) return close().then(() => outer);
  return { program: outer, setAside, release: () => (released ??= close()) };
}

async function launch(program: Invocation, job: Job): Promise<Launch | Refusal> {
  const { filesystem, network, resources } = job.selection.chosen;
  if ((filesystem ?? network ?? resources) === undefined) return { program, release: () => {} };
  const [name = "", ...args] = program.argv;
  const found = findProgram(name.includes("/") ? resolve(program.cwd ?? ".", name) : name, program.env?.PATH);
  if (found === undefined) return programMissing(name);

  const bounds = job.sandbox.resources;
  const argv = resources && bounds ? withResourceLimits(resources.program, bounds, [found, ...args]) : [found, ...args];
  const bubblewrap = [filesystem, network].find((serving) => serving?.mechanism.name === "bubblewrap");
  if (bubblewrap !== undefined)
    return underBubblewrap(bubblewrap.program, { ...program, argv }, [found, ...argv.slice(0, 1)], job);
  return { program: { ...program, argv: network ? withoutNetwork(network.program, argv) : argv }, release: () => {} };
}

/** Gives a program the sandbox that it declares. `upstream` names one that outlives the call which starts it. */
export async function confine(
  program: Invocation,
  sandbox: Sandbox,
  means: Means,
  upstream?: string,
): Promise<Concluding | Refusal> {
  const settings = await means.confinement().settings();
  if (isRefusal(settings)) return settings;
  const { measure } = hostOf(means);
  const selection = await selectMechanisms(sandbox, measure, settings);
  const launched =
    checkSelection(sandbox, selection, settings) ?? (await launch(program, { sandbox, selection, means, upstream }));
  if (isRefusal(launched)) return launched;

  const said = selectionCoverage(selection);
  const remark = `sandbox ${stateOf(selection)}: ${selectionWords(selection)}`;
  if (upstream === undefined) means.note(remark);
  return {
    ...launched,
    coverage: { sandbox: said },
    conclude() {
      const paths = launched.setAside?.() ?? [];
      if (isRefusal(paths)) return paths;
      if (paths.length === 0) return { coverage: { sandbox: said } };
      means.note(`set aside ${paths.length} new .git`);
      const shown = paths.slice(0, MAX_NAMED).map((path) => relative(realPath(program.cwd ?? "."), path));
      return { coverage: { sandbox: { ...said, set_aside: shown } } };
    },
    async recheck({ confinement, note }) {
      const now = await confinement().settings();
      const barred = isRefusal(now) ? now : checkSelection(sandbox, selection, now);
      if (barred === undefined) note(remark);
      return barred;
    },
  };
}
