import { dirname } from "node:path";
import { blocked, isRefusal, type Refusal } from "../../base/failure.ts";
import { counted } from "../../base/text.ts";
import { hideRoots } from "../../decide/hiding.ts";
import type { Guard } from "../../model/guard.ts";
import type { FilesystemNeed } from "../../model/sandbox.ts";
import { realPath } from "../../system/files.ts";
import { kindAt, makeFolder } from "../../system/sandbox/paths.ts";
import { checkPaths, declaredMounts, holds, inSystem, linkInTheWay, type Mount } from "./mounts.ts";
import { type HiddenPathScanner, tooLargeToCover, type Visibility } from "./scan.ts";

const MAX_MOUNTS = 900;

/** What a sandbox shows of the host, beside the system's own paths. */
export type Layout = { readonly mounts: readonly Mount[]; readonly masks: readonly string[] };

type Place = { readonly cwd: string; readonly reads: readonly string[] };

/** `hide` is relative to each of these. */
function rootsOf(guard: Guard, need: FilesystemNeed | undefined, cwd: string): string[] {
  const declared = [...(need?.read ?? []), ...(need?.write ?? [])].map(({ path }) => path);
  return [...new Set([...hideRoots(guard), cwd, ...declared])];
}

function visibilityIn(mounts: readonly Mount[]): Visibility {
  return (path) => {
    if (holds("/proc", path) || holds("/dev", path)) return undefined;
    const around = mounts.filter((view) => holds(view.path, path));
    if (around.length > 0) return around.some(({ writable }) => writable) ? "writable" : "readable";
    if (inSystem(path)) return "readable";
    return mounts.some((view) => holds(path, view.path)) ? "passed" : undefined;
  };
}

function outermost(paths: readonly string[]): string[] {
  const all = new Set(paths);
  return [...all].filter((path) => !foldersAbove(path).some((folder) => all.has(folder)));
}

function foldersAbove(path: string): string[] {
  return path === "/" ? [] : [dirname(path), ...foldersAbove(dirname(path))];
}

/** `reads` is what the program needs whatever its block says, such as a script that the guardfile embeds. */
export function layOut(
  guard: Guard,
  need: FilesystemNeed | undefined,
  { cwd, reads }: Place,
  survey: HiddenPathScanner,
): Layout | Refusal {
  const obstacle = checkPaths(need, guard.hiding);
  if (obstacle !== undefined) return obstacle;
  const declared = declaredMounts(need, reads);
  if (!(need?.write ?? []).every(({ path }) => kindAt(path) !== undefined || makeFolder(path)))
    return blocked("sandbox.no-folder", "a path that the sandbox may write could not be made", "create it first");
  const sight = visibilityIn(declared);
  const roots = rootsOf(guard, need, cwd);
  // Only the git preset asks for whole folders. Git fails on a tracked file that it cannot open, so the preset takes
  // what `hide` names out of git's output instead.
  const isFiltered = (path: string): boolean => reads.some((outer) => holds(outer, path) && kindAt(outer) === "folder");
  const found = survey.find(roots, (path) =>
    isFiltered(path) && sight(path) !== "writable" ? undefined : sight(path),
  );
  if (isRefusal(found)) return found;
  const byGlob = found.hidden.filter((path) => !isFiltered(path));
  if (found.hidden.length + found.repositories.length > MAX_MOUNTS * roots.length)
    return tooLargeToCover(counted(MAX_MOUNTS, "path"));

  // A hidden link hides what it points to, as a mount cannot cover the link itself.
  const hidden = outermost([...guard.hiding.secret, ...byGlob].map(realPath).filter((path) => kindAt(path)));
  const isShown = (path: string): boolean => !hidden.some((outer) => holds(outer, path));
  const masks = hidden.filter((path) => sight(path) === "readable" || sight(path) === "writable");

  const above = need === undefined ? roots.flatMap(foldersAbove).map((folder) => realPath(`${folder}/.git`)) : [];
  // A path that was a link to begin with is there beside its target. In a `write` path it has blocked the call already.
  const { unwritable } = guard.hiding;
  const targets = unwritable.filter((path) => realPath(path) === path || !unwritable.includes(realPath(path)));
  const fixed = outermost([...targets, ...found.repositories, ...above]).filter(
    (path) => sight(path) === "writable" && isShown(path) && kindAt(path) !== undefined,
  );
  if (fixed.some((path) => kindAt(path) === "link")) return linkInTheWay("a path that no tool may write");

  // A mount point cannot be renamed. Were a folder above a covered path renamed, the next call would not cover it.
  const isFree = (path: string): boolean => !fixed.some((outer) => holds(outer, path));
  const pinned = [...new Set([...masks, ...fixed].flatMap(foldersAbove))].filter(
    (path) => sight(path) === "writable" && isFree(path) && !declared.some((view) => view.path === path),
  );
  const mounts = [
    ...declared.filter(({ path }) => isShown(path) && isFree(path)),
    ...pinned.map((path) => ({ path, writable: true })),
    ...fixed.map((path) => ({ path, writable: false })),
  ];
  if (mounts.length + masks.length > MAX_MOUNTS) return tooLargeToCover(counted(MAX_MOUNTS, "path"));
  return { mounts: mounts.sort((a, b) => a.path.length - b.path.length), masks };
}
