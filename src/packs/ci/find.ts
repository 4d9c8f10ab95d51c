import { basename, dirname } from "node:path";
import { blocked, invalid, isRefusal, type Refusal } from "../../base/failure.ts";
import { listedUpTo, quoted } from "../../base/text.ts";
import { runProcess } from "../../system/run.ts";
import { PACK_FILE } from "../documents.ts";

/** Where catalogs keep their packs. */
const USUAL_ROOTS = ["packs", "scenarios", "environments"];
/** Where a `pack.yaml` belongs to some program, or to its tests. */
const OF_A_PROGRAM = /(^|\/)(src|lib|vendor|node_modules|resources|templates?|tests?|testdata|fixtures)(\/|$)/;

/** The files that git tracks or would track: each `pack.yaml`, and all that the usual roots hold. */
async function listFiles(catalog: string): Promise<string[] | Refusal> {
  const list = ["ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", `*${PACK_FILE}`, ...USUAL_ROOTS];
  const { status, stdout, cut } = await runProcess(
    { argv: ["git", "-c", "core.fsmonitor=false", ...list], cwd: catalog },
    { timeoutMs: 60_000, maxBytes: 16 * 1024 * 1024 },
  );
  if (status === "ok" && !cut) return stdout.split("\0");
  return blocked("pack.no-checkout", "git could not list the catalog", "name a folder inside a git checkout of yours");
}

/** Those of the first sort that the catalog has: the usual roots, the catalog itself, any other folder. */
function rootsOf(folders: readonly string[]): string[] {
  const parents = [...new Set(folders.map((folder) => dirname(folder)))];
  const usual = parents.filter((parent) => USUAL_ROOTS.includes(parent));
  if (usual.length > 0) return usual;
  return parents.includes(".") ? ["."] : parents.filter((parent) => !OF_A_PROGRAM.test(parent));
}

const isInsideOneOf = (folders: ReadonlySet<string>, folder: string): boolean =>
  folder !== "." && (folders.has(dirname(folder)) || isInsideOneOf(folders, dirname(folder)));

/** The packs, which are the folders directly in one root; and the folders that might have been taken for packs. */
export async function findPacks(catalog: string): Promise<{ packs: string[]; skipped: string[] } | Refusal> {
  const files = await listFiles(catalog);
  if (isRefusal(files)) return files;
  const marked = new Set(files.filter((file) => basename(file) === PACK_FILE).map((file) => dirname(file)));
  if (marked.has(".")) return { packs: ["."], skipped: [] };
  // One inside another pack is only its content.
  const folders = [...marked].filter((folder) => !isInsideOneOf(marked, folder)).sort();
  // No pack can have a name like `_template`.
  const named = folders.filter((folder) => !/^[_.]/.test(basename(folder)));
  const [root, ...others] = rootsOf(named);
  if (others.length > 0) {
    const some = listedUpTo(5, [root ?? "", ...others], "and", quoted);
    return invalid("pack.several-roots", `the catalog has packs in ${some}`, "name one of those folders at a time");
  }
  const packs = new Set(named.filter((folder) => dirname(folder) === root));
  const beside = files.flatMap((file) => {
    const [first, second, ...rest] = file.split("/");
    return first === root && rest.length > 0 ? `${first}/${second}` : [];
  });
  return { packs: [...packs], skipped: [...new Set([...folders, ...beside])].filter((one) => !packs.has(one)).sort() };
}
