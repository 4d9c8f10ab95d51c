import { basename, dirname, join } from "node:path";
import { isRefusal, type Refusal } from "../../base/failure.ts";
import { isWithin } from "../../base/paths.ts";
import { listed, listedUpTo, quoted } from "../../base/text.ts";
import { isHidden } from "../../decide/hiding.ts";
import { AGENT_HOME, type Agent } from "../../model/agent.ts";
import type { Hiding } from "../../model/guard.ts";
import { realPath } from "../../system/files.ts";
import { ownInstallation } from "../../system/package.ts";
import { kindAt } from "../../system/sandbox/paths.ts";
import { createFile } from "../../system/write.ts";
import type { Installation } from "../sandbox/installation.ts";
import { type Layout, layOut } from "../sandbox/layout.ts";
import type { Mount } from "../sandbox/mounts.ts";
import { HiddenPathScanner } from "../sandbox/scan.ts";
import { gitFolder, noFolder, type RunFolders } from "./folders.ts";
import { openPrivateGit, type PrivateGit, withoutCredentials } from "./git/index.ts";
import { readText } from "./git/state.ts";
import { type LocalSettings, openLocalSettings, settingsFolder } from "./local-settings.ts";
import { type Baseline, baselineOf } from "./planted.ts";

/** What the agent sees of the host's files. */
type View = Layout & {
  readonly repositories: readonly PrivateGit[];
  /** The host's paths that a mount keeps from being changed or read as they are. */
  readonly guarded: readonly string[];
  /** What is obeyed outside though its name does not say so, such as a folder of hooks or the target of a link. */
  readonly alsoObeyed: readonly string[];
  readonly baseline: Baseline;
  readonly settings?: LocalSettings;
  readonly notices: readonly string[];
};

type Place = Readonly<{ hiding: Hiding; agent: Agent; cwd: string; installation: Installation; folders: RunFolders }>;

const MAX_NAMED = 5;

function trackedNotice(paths: readonly string[]): string[] {
  const names = listedUpTo(MAX_NAMED, paths, "and", quoted);
  return paths.length === 0 ? [] : [`git tracks ${names}: hidden as a file, and still readable in the history.`];
}

/** Puts a file of the run's own at `path` inside. */
export function fileMount(run: string, path: string, text: string): Mount | undefined {
  const from = join(run, "files", path);
  return createFile(from, text, { mode: 0o700, folderMode: 0o700, durable: false })
    ? undefined
    : { from, path, writable: false };
}

/** A repository that the agent only reads may have a token in its config. */
function cleanedConfigs(folders: readonly string[], run: string): (Mount | undefined)[] {
  return [...new Set(folders)].flatMap((folder) => {
    const path = join(folder, "config");
    const text = realPath(path) === path ? (readText(path) ?? "") : "";
    return withoutCredentials(text) === text ? [] : [fileMount(run, path, withoutCredentials(text))];
  });
}

/** A repository above the project is not shown, since its history holds more than the project. */
function repositoryNotice(folder: string): string[] {
  if (kindAt(join(folder, ".git")) === undefined) return folder === "/" ? [] : repositoryNotice(dirname(folder));
  return [`git will not work inside: the repository is ${quoted(folder)}. Give the agent that folder with \`write\`.`];
}

export async function openView({ hiding, agent, cwd, installation, folders }: Place): Promise<View | Refusal> {
  const need = { read: agent.read, write: agent.write, required: true, at: agent.at };
  const scanner = new HiddenPathScanner(hiding);
  const roots = [...new Set(agent.write.map(({ path }) => path))];
  const isWritable = (path: string): boolean => roots.some((root) => isWithin(root, path));
  const own = ownInstallation().filter(isWritable);
  const start = { cwd, reads: installation.folders, obeyed: own, watchesLinks: true };
  const ownSettings = isWritable(cwd) ? settingsFolder(agent, cwd) : undefined;
  const first = layOut(hiding, need, start, scanner);
  if (isRefusal(first)) return first;

  const repositories: PrivateGit[] = [];
  for (const [index, root] of roots.entries()) {
    if (first.masks.some((mask) => isWithin(mask, join(root, ".git")))) continue;
    const options = { isHidden: (path: string) => isHidden(hiding, root, path), masks: first.masks };
    const repository = await openPrivateGit(root, gitFolder(folders.run, index), options);
    if (isRefusal(repository)) return repository;
    if (repository !== undefined) repositories.push(repository);
  }
  const named = repositories
    .flatMap(({ obeyed }) => obeyed)
    .filter((path) => isWritable(path) && !roots.includes(path));
  const baseline = baselineOf(roots, named);
  const more = [...named, ...Object.keys(baseline.links)];
  const layout = more.length === 0 ? first : layOut(hiding, need, { ...start, obeyed: [...own, ...more] }, scanner);
  if (isRefusal(layout)) return layout;

  const copies = repositories.flatMap(({ mounts }) => mounts);
  const isCopied = (path: string): boolean => copies.some((copy) => isWithin(copy.path, path));
  const shared = layout.mounts.filter(({ path }) => !isCopied(path));
  const readOnlyGit = [
    ...shared.map(({ path }) => path).filter((path) => basename(path) === ".git"),
    ...agent.read.map(({ path }) => join(path, ".git")),
  ];
  const configs = cleanedConfigs(
    readOnlyGit.filter((path) => !isCopied(path) && !layout.masks.some((mask) => isWithin(mask, path))),
    folders.run,
  );
  if (!configs.every((mount) => mount !== undefined)) return noFolder();
  const replaced = shared.find(({ path }) => path === ownSettings);
  const settings = replaced && openLocalSettings(replaced.path, layout, folders);
  if (replaced !== undefined && settings === undefined) return noFolder();
  const shown = shared.flatMap((mount) => (mount === replaced ? (settings?.mounts ?? []) : mount));
  const masks = layout.masks.filter((path) => !isCopied(path));
  const tops = repositories.flatMap(({ mounts }) => mounts.slice(0, 1));
  return {
    mounts: [{ from: folders.home, path: AGENT_HOME, writable: true }, ...shown, ...configs, ...copies],
    masks,
    repositories,
    alsoObeyed: [...new Set([...own, ...more].map(realPath))].filter(
      (path) => isWritable(path) && !roots.includes(path),
    ),
    baseline,
    settings,
    guarded: [
      ...[...shared, ...tops].map(({ path }) => path).filter((path) => isWritable(path) && !roots.includes(path)),
      ...configs.map(({ path }) => path),
    ],
    notices: [
      ...repositories.flatMap(({ notices, trackedHidden }) => [...notices, ...trackedNotice(trackedHidden)]),
      ...(repositories.length === 0 && isWritable(cwd) && !shared.some(({ path }) => basename(path) === ".git")
        ? repositoryNotice(dirname(cwd))
        : []),
      ...(own.some((path) => kindAt(path))
        ? [
            `remit itself is installed in this project, so ${listed(
              own.map((path) => basename(path)),
              "and",
            )} cannot be written.`,
          ]
        : []),
      ...(shared.some(({ path }) => isWithin(path, cwd))
        ? []
        : ['The agent sees nothing of this folder. `agent { write "." }` gives it the guardfile\'s own.']),
    ],
  };
}
