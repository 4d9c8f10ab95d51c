import { randomUUID } from "node:crypto";
import { dirname, join, relative, resolve } from "node:path";
import { isWithin } from "../base/paths.ts";
import type { Problem } from "../base/problem.ts";
import { decodeStrictly } from "../base/text.ts";
import { Budget, countOf } from "../compile/budget.ts";
import { compile } from "../compile/compile.ts";
import type { Sources } from "../compile/loader.ts";
import { parseNodes } from "../compile/parse.ts";
import type { Guard } from "../model/guard.ts";
import { profiles } from "../model/profile.ts";
import { pathsNamedBy } from "../review/reached.ts";
import { directFiles, floods, hasFile, type Reading, readBytes } from "./documents.ts";

export type PackGuards = {
  /** The guardfiles that compiled, by their path in the pack. They can be asked what they allow, and never served. */
  readonly compiled: ReadonlyMap<string, Guard>;
  /** Every byte that the compiler was given, by its path in the pack. */
  readonly held: ReadonlyMap<string, Uint8Array>;
  /** The compiler's words. They quote the pack, so only its author is shown them. */
  readonly problems: readonly Problem[];
  /** The made-up root under which the pack was compiled. */
  readonly root: string;
  readonly analyzed: boolean;
};

/** Hands the compiler the pack's own files, at a root that exists nowhere and that no path can climb back into. */
class PackSources implements Sources {
  readonly root = resolve(`/${randomUUID()}`);
  readonly held = new Map<string, Uint8Array>();
  /** Something outside the pack was asked for. */
  left = false;
  readonly #reading: Reading;
  #budget: number;
  #tokens: number;

  constructor(reading: Reading) {
    this.#reading = reading;
    this.#budget = reading.limits.guardTotalBytes;
    this.#tokens = reading.limits.guardTokens;
  }

  /** Each file is read from disk once, so all who ask get the same bytes. */
  member(file: string): Uint8Array | undefined {
    const most = Math.min(this.#reading.limits.sdlBytes, this.#budget);
    const bytes = this.held.get(file) ?? readBytes(this.#reading, file, most, "resource.guard-limit");
    if (bytes !== undefined) this.held.set(file, bytes);
    return bytes;
  }

  /** Charges a guardfile's tokens to the budget before it is parsed: a few megabytes of tiny nodes would take minutes. */
  affords(text: string): boolean {
    this.#tokens -= countOf(/[\p{L}\p{N}_-]+|[^ \t]/gu, text, this.#tokens);
    return this.#tokens >= 0;
  }

  read(path: string, maxBytes: number): ReturnType<Sources["read"]> {
    const file = relative(this.root, path);
    this.left ||= !isWithin(this.root, path);
    if (!hasFile(this.#reading.inventory, file)) return "missing";
    const bytes = this.member(file);
    if (bytes === undefined || bytes.length > maxBytes) return "too-large";
    // Every read is charged to the budget, or a thousand guardfiles could each have one large document parsed.
    if (bytes.length > this.#budget || floods(Buffer.from(bytes).toString("latin1"), this.#reading.limits))
      return this.#reading.errors.add("resource.guard-limit", file) ?? "too-large";
    this.#budget -= bytes.length;
    return bytes;
  }

  real(path: string): string {
    return path;
  }
}

// Asked before compiling, since a preset is read from remit's own package and not through the sources.
async function inherits(text: string, path: string): Promise<boolean> {
  const file = { name: path, path, folder: dirname(path), trusted: false, depth: 0, preset: false, problems: [] };
  const nodes = (await parseNodes(text, { ...file, budget: new Budget("untrusted") }))?.nodes ?? [];
  return nodes.some((node) => node.name === "inherit" || node.has("inherit"));
}

/** The guard, or the code that says why there is none. */
async function compileOne(
  sources: PackSources,
  file: string,
  bytes: Uint8Array,
  problems: Problem[],
): Promise<Guard | string> {
  const path = join(sources.root, file);
  const text = decodeStrictly(bytes);
  if (text === undefined || text.includes("\0")) return "guard.invalid-utf8";
  if (!sources.affords(text)) return "resource.guard-limit";
  if (await inherits(text, path)) return "guard.imports-denied";
  // Compiling runs nothing. Under `local` every node is checked, where a service profile would drop some unread.
  sources.left = false;
  const { guard, problems: found } = await compile({ files: [path], profile: profiles.local, sources });
  problems.push(...found);
  const leaves = guard !== undefined && pathsNamedBy(guard).some((named) => !isWithin(sources.root, named));
  return sources.left || leaves ? "guard.imports-denied" : (guard ?? "guard.invalid");
}

/** Compiles every direct guardfile, each alone. */
export async function checkGuards(reading: Reading): Promise<PackGuards> {
  const files = directFiles(reading.inventory, "guards", /\.kdl$/);
  if (files.length === 0) reading.errors.add("guard.missing", "guards");
  const sources = new PackSources(reading);
  const compiled = new Map<string, Guard>();
  const problems: Problem[] = [];
  let analyzed = files.length > 0;
  for (const file of files) {
    const bytes = sources.member(file);
    const outcome = bytes && (await compileOne(sources, file, bytes, problems));
    if (typeof outcome === "string") reading.errors.add(outcome, file);
    else if (outcome !== undefined) compiled.set(file, outcome);
    analyzed &&= typeof outcome === "object" || outcome === "guard.invalid";
  }
  return { compiled, held: sources.held, problems, root: sources.root, analyzed };
}
