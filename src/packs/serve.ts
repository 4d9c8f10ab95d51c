import { join, relative } from "node:path";
import { type Compilation, type CompileOptions, compile } from "../compile/compile.ts";
import { DISK, type Sources } from "../compile/loader.ts";
import { isWithin } from "../decide/ceiling.ts";
import type { Guard } from "../model/guard.ts";
import type { Tool } from "../model/tool.ts";
import { PACK_FILE } from "./documents.ts";
import { type PackResult, withPack } from "./validate.ts";

/** Inside the pack there is only what was validated. The disk serves the profile's own trusted files. */
function heldSources(root: string, held: ReadonlyMap<string, Uint8Array>): Sources {
  return {
    read: (path, most) =>
      isWithin(root, path) ? (held.get(relative(root, path)) ?? "missing") : DISK.read(path, most),
    real: (path) => (isWithin(root, path) && held.has(relative(root, path)) ? path : DISK.real(path)),
  };
}

/** Whether nobody need watch is for the operator to say, so a pack's `unattended` has no force under any profile. */
function attended(guard: Guard, files: readonly string[]): Guard {
  const watched = ([name, tool]: [string, Tool]): [string, Tool] => {
    const { unattended, ...controls } = tool.controls;
    return [name, unattended !== undefined && files.includes(unattended.at.file) ? { ...tool, controls } : tool];
  };
  const [tools, inner] = [new Map([...guard.tools].map(watched)), new Map([...guard.inner].map(watched))];
  return Object.freeze({ ...guard, tools, inner });
}

/** Validates a guard pack, and compiles the very bytes that were validated under the caller's profile. */
export async function compilePack(
  folder: string,
  options: Pick<CompileOptions, "profile" | "secret">,
): Promise<Partial<Compilation> & { readonly validation: PackResult }> {
  let compilation: Partial<Compilation> = {};
  const validation = await withPack(folder, { checkSdl: "skip" }, async ({ inventory, errors, guards }) => {
    if (errors.list().length > 0) return;
    if (guards === undefined) return errors.add("guard.missing", PACK_FILE, "kind");
    const files = [...guards.compiled.keys()].map((file) => join(inventory.root, file));
    const { guard, problems } = await compile({ ...options, files, sources: heldSources(inventory.root, guards.held) });
    compilation = { guard: guard && attended(guard, files), problems };
  });
  return { ...compilation, validation };
}
