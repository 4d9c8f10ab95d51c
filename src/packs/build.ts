import { join } from "node:path";
import { own, stringifyJson } from "../base/json.ts";
import { isWithin } from "../base/paths.ts";
import { realPath } from "../system/files.ts";
import { takeInventory } from "../system/inventory.ts";
import { createTree, type Staged } from "../system/staging.ts";
import { hasFile, PACK_FILE } from "./documents.ts";
import { RestrictedTokens, scanForLeaks } from "./leaks.ts";
import { readAsset, sha256, type Tiers, tiersOf } from "./tiers.ts";
import { type Examined, type PackOptions, type PackResult, withPack } from "./validate.ts";

/** Each tier has a manifest of its own, since even the names in one tier are not for the readers of another. */
function* release(examined: Examined, tiers: Tiers): Generator<Staged> {
  const pack = { name: own(examined.pack, "name"), version: own(examined.pack, "version") };
  for (const [tier, paths] of Object.entries(tiers.files)) {
    const files = [];
    yield { path: `${tier}/`, content: "" };
    for (const path of paths) {
      const content = readAsset(examined, path);
      if (content === undefined) return;
      files.push({ path, bytes: content.length, sha256: sha256(content) });
      yield { path: `${tier}/${path}`, content, executable: examined.inventory.members.get(path)?.executable };
    }
    yield { path: `${tier}.manifest.json`, content: `${stringifyJson({ version: 1, pack, tier, files }, 2)}\n` };
  }
}

/** The second check: it reads back what was written, and knows nothing of how that was chosen. */
function scanWritten(examined: Examined, folder: string, tokens: RestrictedTokens): undefined {
  const inventory = takeInventory(folder, examined.limits.members);
  if (typeof inventory === "string") return examined.errors.add("filesystem.changed");
  try {
    const files = [...inventory.members.keys()].filter((path) => hasFile(inventory, path));
    scanForLeaks({ ...examined, inventory }, files, tokens);
  } finally {
    inventory.close();
  }
}

function build(examined: Examined, out: string): undefined {
  const { inventory, errors, manifest } = examined;
  const clean = (): boolean => errors.list().length === 0;
  if (!clean()) return undefined;
  if (manifest === undefined) return errors.add("build.no-boundaries", PACK_FILE, "compatibility_manifest");
  if (isWithin(inventory.root, out)) return errors.add("build.out-inside-pack");
  const tiers = tiersOf(examined, manifest);
  const tokens = new RestrictedTokens(examined, tiers.restricted);
  if (!clean()) return undefined;
  const fault = createTree(out, release(examined, tiers), (draft) => {
    if (clean()) scanWritten(examined, join(draft, "participant"), tokens);
    return clean();
  });
  if (fault === undefined) return undefined;
  return errors.add(["ENOTEMPTY", "EEXIST", "ENOTDIR"].includes(fault.code) ? "build.out-exists" : "build.unwritable");
}

/** Writes one tree for each tier into `out`, which must be absent or empty. On failure nothing is left behind. */
export function buildPack(root: string, out: string, options: PackOptions): Promise<PackResult> {
  return withPack(root, options, (examined) => build(examined, realPath(out)));
}
