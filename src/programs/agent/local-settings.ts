import { join } from "node:path";
import { listedUpTo, quoted } from "../../base/text.ts";
import type { Agent } from "../../model/agent.ts";
import { namesIn } from "../../system/links.ts";
import { kindAt, linkAt, makeLink } from "../../system/sandbox/paths.ts";
import { type Content, withFile } from "../../system/sandbox/shared-folder.ts";
import { createFile, makeFolder, replaceFile } from "../../system/write.ts";
import type { Layout } from "../sandbox/layout.ts";
import type { Mount } from "../sandbox/mounts.ts";
import type { RunFolders } from "./folders.ts";

// Claude Code keeps each "don't ask again" in the project's `.claude`, which it also obeys outside. So the agent gets a
// `.claude` of its own: the user's entries, read-only, and a copy of that one file, which lasts as its HOME does.

const [FOLDER, FILE, MAX_BYTES] = [".claude", "settings.local.json", 1 << 20];

export type LocalSettings = {
  /** They take the place of the read-only mount of the folder. */
  readonly mounts: readonly Mount[];
  /** Once the agent has ended: keeps the file for the next run, and says what else it wrote. */
  finish(): string[];
};

/** The folder that this agent writes its settings in, made if it is absent, as a mount needs it. */
export function settingsFolder({ presets }: Agent, cwd: string): string | undefined {
  const path = join(cwd, FOLDER);
  if (!presets.some((name) => name.startsWith("claude-code"))) return undefined;
  if (kindAt(path) === undefined) makeFolder(path);
  return kindAt(path) === "folder" ? path : undefined;
}

function contentIn(folder: string): Content | undefined {
  const content = withFile(folder, FILE, (size, _, read) => (size > MAX_BYTES ? undefined : read()));
  return typeof content === "object" ? content : undefined;
}

/** Absent if the copy could not be written. */
export function openLocalSettings(path: string, { masks }: Layout, folders: RunFolders): LocalSettings | undefined {
  const copy = join(folders.run, FOLDER);
  const own = masks.includes(join(path, FILE)) ? undefined : contentIn(path);
  const names = namesIn(path).filter((name) => name !== FILE || own === undefined);
  const [newest] = (names.includes(FILE) ? [] : [own, contentIn(folders.settings)])
    .filter((content) => content !== undefined)
    .sort((a, b) => b.mtimeMs - a.mtimeMs);
  const links = names.filter((name) => kindAt(join(path, name)) === "link");
  const isMade =
    makeFolder(copy, 0o700) === undefined &&
    (newest === undefined || createFile(join(copy, FILE), newest.bytes, { durable: false }) === undefined) &&
    links.every((name) => makeLink(join(copy, name), linkAt(join(path, name)) ?? ""));
  if (!isMade) return undefined;
  const shown = names.filter((name) => !links.includes(name));
  return {
    mounts: [
      { from: copy, path, writable: true },
      ...shown.map((name) => ({ path: join(path, name), writable: false })),
    ],
    finish() {
      const bytes = names.includes(FILE) ? undefined : contentIn(copy)?.bytes;
      const isChanged = bytes !== undefined && !newest?.bytes.equals(bytes);
      const isLost = isChanged && replaceFile(join(folders.settings, FILE), bytes, { folderMode: 0o700 }) !== undefined;
      const dropped = namesIn(copy).filter((name) => (name === FILE ? isLost : !names.includes(name)));
      const what = listedUpTo(5, dropped, "and", (name) => quoted(`${FOLDER}/${name}`));
      return what === "" ? [] : [`What the agent wrote in ${what} was not kept.`];
    },
  };
}
