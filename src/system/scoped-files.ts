import { join, relative } from "node:path";
import { blocked, denied, failed, invalid, isRefusal, type Refusal } from "../base/failure.ts";
import { isWithin, relativePath } from "../base/paths.ts";
import { asTyped, escaped, listed, quoted } from "../base/text.ts";
import { checkPath, isConcealed, outsideRoot, plainPath } from "../decide/paths.ts";
import type { Hiding } from "../model/guard.ts";
import type { Scope } from "../model/rules.ts";
import { type FileBytes, type FileFault, Folder } from "./anchored.ts";
import { realPath } from "./files.ts";

const FAULTS: Readonly<Record<FileFault, () => Refusal>> = {
  missing: () => failed("file.missing", "there is no such file or folder", "check the path; it starts at the root"),
  link: () => denied("path.link", "the path has a link that leads nowhere, or that has just changed", "name the file"),
  "not-a-file": () => invalid("file.not-a-file", "the path is a folder, pipe or device", "name a regular file"),
  "not-a-folder": () => invalid("file.not-a-folder", "the path treats a file as a folder", "check the path"),
  "too-large": () => failed("file.too-large", "the file is larger than the limit", "raise body-bytes in `limits`"),
  exists: () => invalid("file.exists", "the file exists already, and is left as it is", "choose another name"),
  "bad-name": () => invalid("path.malformed", "the file system cannot take this name", "give a shorter, plain name"),
  forbidden: () => blocked("file.forbidden", "the system does not permit this", "check the file's permissions"),
  "not-empty": () => invalid("file.not-empty", "the folder is not empty", "delete what is in it first"),
  "other-disk": () => failed("file.io", "the two paths are on different file systems", "ask a person to move it"),
  changed: () => failed("file.changed", "the file changed during the edit, and is left as it now is", "read it again"),
  busy: () => failed("file.changed", "another process is editing the file", "read it again in a few seconds"),
  io: () => failed("file.io", "the file system reported a fault", "check the disk and its free space"),
};

export const refusalFor = (fault: FileFault): Refusal => FAULTS[fault]();

export function linkNotFollowed(): Refusal {
  const message = "the path has a link in it, and a rule goes by the path as it is written";
  return denied("path.link", message, "give the path that the link leads to");
}

/** Where a plain path really leads, if that is in the scope too. What is then opened may have no link in it. */
export function resolveIn(hiding: Hiding, scope: Scope, path: string): string | Refusal {
  const written = join(scope.root, path);
  const real = realPath(written);
  if (real === written) return path;
  if (!isWithin(scope.root, real)) return outsideRoot();
  const resolved = relativePath(scope.root, real);
  return checkPath(hiding, scope, resolved) ?? (scope.noLinks ? linkNotFollowed() : resolved);
}

/** The visible names in a folder that a person would type as `name`, unless it has that very name. */
function lookAlikes(hiding: Hiding, root: string, parent: string, name: string): string[] {
  const real = realPath(join(root, parent));
  if (/^[!-~]*$/.test(name) || !isWithin(root, real)) return [];
  const folder = Folder.reach(real, []);
  if (typeof folder === "string") return [];
  const entries = folder.stat(name) === "missing" ? folder.entries() : [];
  folder.close();
  const typed = asTyped(name);
  return (typeof entries === "string" ? [] : entries)
    .map((entry) => entry.name.toString())
    .filter((one) => asTyped(one) === typed && !isConcealed(hiding, root, relative(root, join(real, one))));
}

/** A path as the disk spells it, where that has separate accents or no-break spaces. That must be in the scope too. */
export function asStored(hiding: Hiding, scope: Scope, path: string): string | Refusal {
  if (/^[!-~]*$/.test(path)) return path;
  const resolved = resolveIn(hiding, scope, path);
  if (isRefusal(resolved)) return resolved;
  const pieces: string[] = [];
  for (const piece of path.split("/")) {
    const names = lookAlikes(hiding, scope.root, pieces.join("/"), piece);
    if (names.length > 1) {
      const spelt = names.map((name) => quoted(name).replace(/[^ -~]/g, escaped));
      return failed("file.missing", "no name is spelt so, and several look like it", `give ${listed(spelt, "or")}`);
    }
    pieces.push(names[0] ?? piece);
  }
  const stored = pieces.join("/");
  const refusal = stored === path ? undefined : checkPath(hiding, scope, stored);
  if (refusal === undefined) return stored;
  const message = `the name is stored with other accents or spaces, and then ${refusal.error.message}`;
  return { ...refusal, error: { ...refusal.error, message } };
}

/** What a caller's plain path names: as it is stored, and with its links resolved. */
export function findIn(hiding: Hiding, scope: Scope, path: string): string | Refusal {
  const stored = asStored(hiding, scope, path);
  return isRefusal(stored) ? stored : resolveIn(hiding, scope, stored);
}

/** Runs `use` on the folder that holds a resolved path. A link that was swapped in since then is a fault. */
export function inParent<T extends object>(
  root: string,
  path: string,
  use: (folder: Folder, name: string) => T | FileFault,
  make = false,
): T | FileFault {
  const pieces = path.split("/");
  const name = pieces.pop();
  if (!name) return "not-a-file";
  const folder = Folder.reach(root, pieces, make);
  if (typeof folder === "string") return folder;
  try {
    return use(folder, name);
  } finally {
    folder.close();
  }
}

/** For a path that a program will open. It would follow a link that leads nowhere, and create whatever that names. */
export function checkForProgram(hiding: Hiding, scope: Scope, path: string): Refusal | undefined {
  // With its slash a folder is granted only under its own name, so no link may stand for it.
  const resolved = path.endsWith("/") ? path.slice(0, -1) : resolveIn(hiding, scope, path);
  if (isRefusal(resolved)) return resolved;
  const stats = inParent(scope.root, resolved, (folder, name) => folder.stat(name));
  const isLink = typeof stats === "string" ? stats === "link" : stats.isSymbolicLink();
  return isLink ? refusalFor("link") : undefined;
}

/** Reads the file that a caller named, under every rule of the file tools. */
export function readIn(hiding: Hiding, scope: Scope, text: string, maxBytes: number): FileBytes | Refusal {
  const path = plainPath(text);
  if (isRefusal(path)) return path;
  const resolved = checkPath(hiding, scope, path) ?? findIn(hiding, scope, path);
  if (isRefusal(resolved)) return resolved;
  const content = inParent(scope.root, resolved, (folder, name) => folder.read(name, maxBytes));
  return typeof content === "string" ? refusalFor(content) : content;
}
