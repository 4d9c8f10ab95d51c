import { hash } from "node:crypto";
import type { Inventory } from "../system/inventory.ts";
import { type Boundary, boundariesOf, type Tier } from "./boundaries.ts";
import { filesBelow, hasFile, type Reading, readBytes } from "./documents.ts";
import type { Manifest } from "./metadata.ts";

/** Of one file that is released or scanned. */
const ASSET_BYTES = 256 * 1024 * 1024;

export type Tiers = {
  readonly files: Readonly<Record<Tier, readonly string[]>>;
  /** Every file under a restricted row, whichever tier it goes to. */
  readonly restricted: readonly string[];
};

export const sha256 = (bytes: Uint8Array): string => hash("sha256", bytes);

export function readAsset(reading: Reading, file: string): Uint8Array | undefined {
  return readBytes(reading, file, ASSET_BYTES, "resource.asset-limit");
}

function filesOf(inventory: Inventory, { parts }: Boundary): string[] | undefined {
  const path = parts.join("/");
  if (path === "") return [...inventory.members.keys()].filter((file) => hasFile(inventory, file));
  if (!inventory.members.has(path)) return undefined;
  return hasFile(inventory, path) ? [path] : filesBelow(inventory, path);
}

/** Sorts the pack's files into tiers. One that no row names goes nowhere, and one that several name to the strictest. */
export function tiersOf({ inventory, errors }: Reading, manifest: Manifest): Tiers {
  const rows = boundariesOf(manifest.content).map((row) => ({
    ...row,
    // A misspelt restricted row would protect nothing.
    files: filesOf(inventory, row) ?? errors.add("compatibility.path-missing", manifest.file, row.field) ?? [],
  }));
  const named = (keep: (row: Boundary) => boolean): Set<string> =>
    new Set(rows.filter(keep).flatMap(({ files }) => files));
  const less = (tier: Tier, ...stricter: Tier[]): string[] => {
    const taken = named((row) => stricter.includes(row.tier));
    return [...named((row) => row.tier === tier)].filter((file) => !taken.has(file)).sort();
  };
  const commercial = less("commercial", "operator", "oracle");
  const operator = less("operator", "oracle");
  const files = { participant: less("participant"), commercial, operator, oracle: less("oracle") };
  return { files, restricted: [...named((row) => row.restricted)].sort() };
}
