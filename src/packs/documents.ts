import { isObject, type Json, type JsonObject, listOf, own } from "../base/json.ts";
import { decodeStrictly } from "../base/text.ts";
import { countOf } from "../compile/budget.ts";
import type { Inventory } from "../system/inventory.ts";
import { readYaml } from "../system/yaml.ts";
import type { Errors } from "./errors.ts";
import type { PackLimits } from "./limits.ts";

/** A pack that is being checked. */
export type Reading = { readonly inventory: Inventory; readonly limits: PackLimits; readonly errors: Errors };

export const PACK_FILE = "pack.yaml";
export const LEDGER_FILE = "docs/provenance-ledger.yaml";

/** The list under `key`; anything else, which the schema reports, counts as empty. */
export function listAt(object: Json | undefined, key: string): readonly Json[] {
  const value = own(object, key);
  return listOf(value);
}

export const hasFile = ({ members }: Inventory, file: string): boolean => members.get(file)?.folder === false;

/** The files directly in `folder` whose names match, in order. */
export function directFiles(inventory: Inventory, folder: string, name: RegExp): string[] {
  return filesBelow(inventory, folder).filter((file) => {
    const rest = file.slice(folder.length + 1);
    return !rest.includes("/") && name.test(rest);
  });
}

export function filesBelow({ members }: Inventory, folder: string): string[] {
  return [...members].filter(([path, member]) => !member.folder && path.startsWith(`${folder}/`)).map(([path]) => path);
}

/** A member's bytes. `tooLarge` is the code for one of more than `maxBytes`. */
export function readBytes(reading: Reading, file: string, maxBytes: number, tooLarge: string): Uint8Array | undefined {
  const { inventory, errors } = reading;
  const bytes = inventory.read(file, maxBytes);
  return typeof bytes === "string" ? errors.add(bytes === "too-large" ? tooLarge : "filesystem.changed", file) : bytes;
}

/** Nodes are counted after the parser has built them all, so a text that could hold far too many never gets that far. */
export function floods(text: string, { yamlNodes }: PackLimits): boolean {
  const most = 20 * Math.max(yamlNodes, 20_000);
  return countOf(/[,:?[{\r\n]|- /g, text, most) > most;
}

async function parseYaml(
  text: string,
  limits: PackLimits,
): Promise<{ readonly value: Json } | "duplicate-key" | "invalid"> {
  if (floods(text, limits)) return "invalid";
  const { yamlNodes: nodes, yamlAliases: aliases, yamlDepth: depth } = limits;
  const read = await readYaml(text, { bytes: Number.POSITIVE_INFINITY, nodes, aliases, depth, yaml11: true });
  if (!read.ok) return read.fault === "duplicate-key" ? read.fault : "invalid";
  return read.nodes * (read.aliases + 1) > nodes ? "invalid" : read;
}

/** A metadata file's value, or nothing once the reason is reported. */
export async function readMetadata(reading: Reading, file: string): Promise<Json | undefined> {
  const { limits, errors } = reading;
  const bytes = readBytes(reading, file, limits.metadataBytes, "resource.metadata-limit");
  if (bytes === undefined) return undefined;
  const text = decodeStrictly(bytes);
  if (text === undefined) return errors.add("yaml.invalid-utf8", file);
  const parsed = await parseYaml(text, limits);
  if (parsed === "duplicate-key") return errors.add("yaml.duplicate-key", file);
  return parsed === "invalid" ? errors.add("yaml.invalid", file) : parsed.value;
}

/** A metadata file that must exist and be a mapping. `subject` begins its codes. */
export async function readMapping(reading: Reading, file: string, subject: string): Promise<JsonObject | undefined> {
  if (!hasFile(reading.inventory, file)) return reading.errors.add(`${subject}.missing`, file);
  const value = await readMetadata(reading, file);
  return value === undefined || isObject(value) ? value : reading.errors.add(`${subject}.type`, file);
}
