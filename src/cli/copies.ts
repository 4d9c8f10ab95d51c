import { basename, dirname, join, relative } from "node:path";
import { isWithin } from "../base/paths.ts";
import { DISK, type Sources } from "../compile/loader.ts";
import type { Guard } from "../model/guard.ts";
import { type Diff, diffGuards, mayWiden } from "../review/diff/compare.ts";
import { pathsNamedBy, reached } from "../review/reached.ts";
import { compileFiles, type GuardOptions } from "./load.ts";

export type Copy = { readonly file: string; readonly guard: Guard };

/** The disk, with the tree `from` standing at `to`. Of old/agents and new/agents, the trees are old and new. */
function grafted(from: string, to: string): Sources {
  if (from !== to && basename(from) === basename(to)) return grafted(dirname(from), dirname(to));
  const carry = (path: string, a: string, b: string): string => (isWithin(a, path) ? join(b, relative(a, path)) : path);
  return {
    read: (path, most) => DISK.read(carry(path, to, from), most),
    real: (path) => (isWithin(to, path) ? carry(DISK.real(carry(path, to, from)), from, to) : DISK.real(path)),
  };
}

/** The guard that a file would be in the folder of `other`, if it is made of the same bytes there. */
async function movedBeside(other: Guard, { file, guard }: Copy, options: GuardOptions): Promise<Guard | undefined> {
  const [from = "", to = ""] = [guard.folders[0], other.folders[0]];
  const more = { profile: guard.profile, sources: grafted(from, to) };
  const moved = await compileFiles([join(to, basename(file))], options, more);
  return moved.guard?.digest === guard.digest ? moved.guard : undefined;
}

/** Both are one text, so they name their paths in one order. */
function movesOutward(guard: Guard, moved: Guard): boolean {
  const there = pathsNamedBy(moved);
  return pathsNamedBy(guard).some((path, at) => path !== there[at] && isWithin(there[at] ?? path, path));
}

const dependsOnFolder = (guard: Guard): boolean =>
  pathsNamedBy(guard).length + reached(guard, "program").length + guard.upstreams.length > 0;

/**
 * Compares files of two folders as versions of one file. Gives nothing where that could pass a path off as unchanged:
 * they are then to be compared where they lie.
 */
export async function diffCopies(before: Copy, after: Copy, options: GuardOptions): Promise<Diff | undefined> {
  if (before.guard.folders[0] === after.guard.folders[0] || !dependsOnFolder(before.guard)) return undefined;
  const old = await movedBeside(after.guard, before, options);
  if (old === undefined || movesOutward(before.guard, old)) return undefined;
  const found = diffGuards(old, after.guard);
  if (mayWiden(found)) return found;
  // Either folder may be the one that is served, and an absolute path can be harmless in one alone.
  const fresh = await movedBeside(before.guard, after, options);
  const there = fresh && diffGuards(before.guard, fresh);
  return there === undefined || mayWiden(there) ? there : found;
}
