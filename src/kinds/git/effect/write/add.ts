import { denied, failed } from "../../../../base/failure.ts";
import { quoted } from "../../../../base/text.ts";
import { hiddenPath } from "../../../../decide/paths.ts";
import { jsonReply, type Outcome } from "../../../../model/outcome.ts";
import { inParent, refusalFor } from "../../../../system/scoped-files.ts";
import { prefixOf } from "../session.ts";
import { ABSENT, EXECUTABLE, fieldsOf, LINK, SUBMODULE, some, stop, type WritableRepository } from "./repository.ts";

/** Each is hashed by a run of git. */
const MAX_FILES = 1000;

type Entry = Readonly<{ mode: string; id: string }>;

/** remit reads the file itself. Git would follow a folder that something swaps for a link at the right moment. */
async function entryFor(repository: WritableRepository, path: string, old: Entry | undefined): Promise<Entry> {
  const { session, capability } = repository;
  const found = inParent(session.top, path, (folder, name) => {
    const content = folder.read(name, capability.limits.bodyBytes);
    const target = content === "link" ? folder.readLink(name) : undefined;
    if (target !== undefined) return typeof target === "string" ? target : { bytes: target, mode: LINK };
    if (typeof content === "string") return content;
    return { bytes: content.bytes, mode: content.stats.mode & 0o100 ? EXECUTABLE : "100644" };
  });
  const isGone = found === "missing" || found === "not-a-folder" || found === "not-a-file" || found === "link";
  if (isGone && old !== undefined) return { mode: ABSENT, id: old.id };
  if (typeof found === "string") {
    const { error } = refusalFor(found);
    return stop({ ok: false, error: { ...error, message: `${quoted(path)}: ${error.message}` } });
  }
  const { bytes } = found;
  if (capability.redactor.findsInBytes(bytes))
    stop(denied("result.holds-secret", `${quoted(path)} holds one of the guard's secrets`, "leave that file out"));
  const keepsMode = found.mode !== LINK && old?.mode !== LINK && repository.setting("core.filemode") === "false";
  const id = await repository.line(
    ["hash-object", "-w", "--stdin", found.mode === LINK ? "--no-filters" : `--path=${path}`],
    bytes,
  );
  return { mode: keepsMode ? (old?.mode ?? "100644") : found.mode, id };
}

/** Stages what has changed at or below `given`, all at once, and nothing that is hidden or ignored. */
export async function add(repository: WritableRepository, given: readonly string[]): Promise<Outcome> {
  const prefix = prefixOf(repository.session);
  const list = async (...options: string[]): Promise<string[]> =>
    fieldsOf(
      (await repository.run(["ls-files", "-z", ...options, "--", ...given.map((path) => prefix + path || ".")])).stdout,
    );
  const [staged, found] = await Promise.all([list("--stage"), list("--modified", "--others", "--exclude-standard")]);
  const index = new Map(
    staged.map((line): [string, Entry] => {
      const [, mode = "", id = "", path = ""] = /^(\d+) (\w+) \d\t(.*)$/s.exec(line) ?? [];
      return [path, { mode, id }];
    }),
  );
  const known = [...index.keys(), ...found].filter((path) => !repository.isHidden(path));
  const unknown = given.filter((one) => one !== "" && !known.some((path) => `${path}/`.startsWith(`${prefix}${one}/`)));
  // Where a `hide` has exceptions, the decision let such a name pass as a folder's.
  if (unknown.some((one) => repository.isHidden(prefix + one))) return hiddenPath();
  if (unknown.length > 0)
    return failed(
      "file.missing",
      `git knows no file at ${some(unknown)}, so nothing was staged`,
      "check the path, and that it is not ignored",
    );

  const visible = [...new Set(found)].filter((path) => !repository.isHidden(path));
  const isOdd = (path: string): boolean =>
    path.endsWith("/") || path.includes("\ufffd") || index.get(path)?.mode === SUBMODULE;
  const paths = visible.filter((path) => !isOdd(path));
  if (paths.length > MAX_FILES)
    return failed(
      "file.too-large",
      `more than ${MAX_FILES} files have changed`,
      "name fewer paths, or ignore what is generated",
    );
  await repository.checkFilters(paths);
  const entries: [string, Entry][] = [];
  for (const path of paths) entries.push([path, await entryFor(repository, path, index.get(path))]);
  // Deletions come first, as a file may have taken a folder's place.
  const lines = entries.map(([path, { mode, id }]) => `${mode} ${id}\t${path}\0`).sort();
  await repository.run(["update-index", "-z", "--index-info"], lines.join(""));
  const named = (deleted: boolean): string[] =>
    entries.filter(([, { mode }]) => (mode === ABSENT) === deleted).map(([path]) => path.slice(prefix.length));
  const [hidden, skipped] = [new Set(found).size - visible.length, visible.length - paths.length];
  const coverage = {
    hidden: hidden || undefined,
    skipped: skipped > 0 ? { submodule_or_odd_name: skipped } : undefined,
  };
  return jsonReply({ staged: named(false), deleted: named(true) }, coverage);
}
