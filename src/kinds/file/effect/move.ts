// Deleting and moving. Both act on a name, so its last piece is never followed.
import { basename, dirname, join } from "node:path";
import { denied, failed, invalid, isRefusal, type Refusal } from "../../../base/failure.ts";
import { hasPrefix, isWithin, relativePath } from "../../../base/paths.ts";
import { counted } from "../../../base/text.ts";
import { checkPath, outsideRoot } from "../../../decide/paths.ts";
import type { Hiding } from "../../../model/guard.ts";
import { jsonReply, type Outcome } from "../../../model/outcome.ts";
import type { Scope } from "../../../model/rules.ts";
import type { Folder, Stats } from "../../../system/anchored.ts";
import { realPath } from "../../../system/files.ts";
import { isFolder } from "../../../system/programs.ts";
import { asStored, inParent, linkNotFollowed, refusalFor, resolveIn } from "../../../system/scoped-files.ts";
import { passesTests } from "../policy/path-tests.ts";
import type { FileRequest, PathTest } from "../types.ts";

/** A folder is checked and renamed without a pause, so that no other call can put something in it meanwhile. */
const MAX_ENTRIES = 5000;
const MAX_DEPTH = 64;

/** A path with the links on the way to it resolved, if that is in the scope too. */
function withRealParent(hiding: Hiding, scope: Scope, path: string): string | Refusal {
  if (path === "") return invalid("file.not-a-file", "the path is the root itself", "name something in it");
  const real = join(realPath(join(scope.root, dirname(path))), basename(path));
  if (scope.noLinks && real !== join(scope.root, path)) return linkNotFollowed();
  if (!isWithin(scope.root, real)) return outsideRoot();
  const resolved = relativePath(scope.root, real);
  return checkPath(hiding, scope, resolved) ?? resolved;
}

function findName(hiding: Hiding, scope: Scope, path: string): string | Refusal {
  const stored = asStored(hiding, scope, path);
  return isRefusal(stored) ? stored : withRealParent(hiding, scope, stored);
}

/** Whoever deletes a link can put a file in its place. So it goes only where that file could be written anyway. */
function checkLink(hiding: Hiding, scope: Scope, path: string): Refusal | undefined {
  const target = resolveIn(hiding, scope, path);
  if (isRefusal(target)) return target;
  if (!isFolder(join(scope.root, target))) return undefined;
  return denied("path.link", "the path is a link to a folder, which no tool deletes", "ask a person to delete it");
}

const special = (): Refusal =>
  invalid("file.not-a-file", "the path is a pipe, socket or device", "name a file or a folder");
const typeOf = (stats: Stats): string => (stats.isDirectory() ? "folder" : stats.isFile() ? "file" : "link");

export function remove(hiding: Hiding, scope: Scope, asked: string): Outcome {
  const path = findName(hiding, scope, asked);
  if (isRefusal(path)) return path;
  const outcome = inParent<Outcome>(scope.root, path, (folder, name) => {
    const stats = folder.stat(name);
    if (typeof stats === "string") return stats;
    const plain = stats.isFile() || stats.isDirectory();
    const refusal = plain ? undefined : stats.isSymbolicLink() ? checkLink(hiding, scope, path) : special();
    return refusal ?? folder.remove(name) ?? jsonReply({ path, deleted: typeOf(stats) });
  });
  return typeof outcome === "string" ? refusalFor(outcome) : outcome;
}

/** A link means something else from another folder, and a second name of a file may be a hidden one. */
function checkMovable(stats: Stats): Refusal | undefined {
  const refuse = (what: string): Refusal =>
    denied("path.link", `the path is ${what}, which no tool moves`, "ask a person to move it");
  if (stats.isSymbolicLink()) return refuse("a link");
  if (stats.isFile()) return stats.nlink > 1 ? refuse("a file with another name, by a hard link") : undefined;
  return stats.isDirectory() ? undefined : special();
}

/** The refusal of something in a folder, without its name, which may be hidden. */
function inFolder(refusal: Refusal, where: string): Refusal {
  const message = `the folder holds something that cannot be moved: ${where}${refusal.error.message}`;
  return { ...refusal, error: { ...refusal.error, message, hint: "move the other files one by one" } };
}

type Moving = {
  readonly hiding: Hiding;
  readonly scope: Scope;
  readonly tests: readonly PathTest[];
  readonly from: string;
  readonly to: string;
  entries: number;
};

/** Everything in a folder must be something that a call could move by itself. `below` is the way from the top. */
function checkContent(moving: Moving, parent: Folder, name: Buffer | string, below: string): Refusal | undefined {
  const { hiding, scope, tests, from, to } = moving;
  const folder = parent.folder(name);
  if (typeof folder === "string") return refusalFor(folder);
  try {
    const entries = below.split("/").length > MAX_DEPTH ? "too-large" : folder.entries(MAX_ENTRIES - moving.entries);
    if (entries === "too-large") {
      const message = `the folder holds over ${counted(MAX_ENTRIES, "file")}, or is over ${MAX_DEPTH} folders deep`;
      return failed("file.too-large", message, "move it in parts");
    }
    if (typeof entries === "string") return refusalFor(entries);
    moving.entries += entries.length;
    for (const entry of entries) {
      const path = `${below}/${entry.name}`;
      const stats = folder.stat(entry.name);
      const now =
        checkPath(hiding, scope, from + path) ?? (typeof stats === "string" ? refusalFor(stats) : checkMovable(stats));
      if (now !== undefined) return inFolder(now, "");
      const then = checkPath(hiding, scope, to + path);
      if (then !== undefined) return inFolder(then, "at its new place, ");
      if (!passesTests(tests, "from", from + path) || !passesTests(tests, "to", to + path))
        return inFolder(denied("path.not-granted", "its path does not meet a rule that the folder's meets", ""), "");
      const inner = typeof stats !== "string" && stats.isDirectory() && checkContent(moving, folder, entry.name, path);
      if (inner) return inner;
    }
    return undefined;
  } finally {
    folder.close();
  }
}

export function move(hiding: Hiding, request: FileRequest & { readonly verb: "move" }): Outcome {
  const { scope, tests, path: askedFrom, to: askedTo } = request;
  const from = findName(hiding, scope, askedFrom);
  if (isRefusal(from)) return from;
  const stored = findName(hiding, scope, askedTo);
  // A file may be given the plain spelling of its own name.
  const to = stored === from ? withRealParent(hiding, scope, join(dirname(from), basename(askedTo))) : stored;
  if (isRefusal(to)) return to;
  const outcome = inParent<Outcome>(scope.root, from, (source, name) => {
    const stats = source.stat(name);
    if (typeof stats === "string") return stats;
    const whole = stats.isDirectory();
    if (whole && hasPrefix(to, `${from}/`))
      return invalid("path.malformed", "a folder cannot be moved into itself", "give a path outside it");
    const moving = { hiding, scope, tests, from, to, entries: 0 };
    const refusal = checkMovable(stats) ?? (whole ? checkContent(moving, source, name, "") : undefined);
    const rename = (target: Folder, newName: string): Outcome => {
      const fault = source.move(name, target, newName, whole);
      if (fault === undefined) return jsonReply({ from, to, moved: typeOf(stats) });
      if (fault !== "exists") return refusalFor(fault);
      const hint = "give the whole new path, with the name at its end; to replace a file, delete it first";
      return invalid("file.exists", '"to" exists already, and is left as it is', hint);
    };
    return refusal ?? inParent(scope.root, to, rename, true);
  });
  return typeof outcome === "string" ? refusalFor(outcome) : outcome;
}
