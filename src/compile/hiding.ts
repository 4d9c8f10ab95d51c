import { basename, dirname, isAbsolute, join, resolve } from "node:path";
import { parseGlob } from "../base/glob.ts";
import { isWithin } from "../base/paths.ts";
import { programsOf } from "../kinds/policies.ts";
import { everyTool, type Guard, type Hiding } from "../model/guard.ts";
import type { Profile } from "../model/profile.ts";
import { commandLine, type FixedProgram } from "../model/program.ts";
import { confinesFully } from "../model/sandbox.ts";
import { isFileSource, literalOf, type Value, valuesOf } from "../model/value.ts";
import { ownInstallation } from "../system/package.ts";
import { findProgram } from "../system/programs.ts";
import type { Sources } from "./loader.ts";
import { obeyedBelow } from "./obeyed.ts";
import { type Scripts, scriptsIn } from "./scripts.ts";
import { credentialsOf } from "./values.ts";
import type { Shared } from "./wrap.ts";

/** A program that a required sandbox holds, and that gets no value, may run what a sandbox builds in an output folder. */
function outputFolders(
  { program: { sandbox, env, passEnv, cwd = "." } }: FixedProgram,
  written: readonly string[],
): string[] {
  const harmless =
    confinesFully(sandbox) && passEnv.length === 0 && env.every(([, parts]) => valuesOf(parts).length === 0);
  return harmless ? written.filter((folder) => !isWithin(folder, resolve(cwd))) : [];
}

/** The files that decide what a program does. A tool that could rewrite one could run anything. */
function filesOf(fixed: FixedProgram, written: readonly string[], { real }: Sources): Scripts {
  const { bin, env, cwd = "." } = fixed.program;
  const parts = env.find(([name]) => name === "PATH")?.[1];
  const searchPath = parts?.map((part) => (typeof part === "string" ? part : (literalOf(part) ?? ""))).join("");
  const file = isAbsolute(bin) ? bin : findProgram(bin, searchPath);
  const { scripts, shadows } = scriptsIn(commandLine(fixed), resolve(cwd));
  const outputs = outputFolders(fixed, written);
  // A script is protected as it is spelt too, or a sandbox could point a link at another.
  const spellings = (paths: readonly string[]): string[] =>
    paths
      .flatMap((path) => [real(path), join(real(dirname(path)), basename(path))])
      .filter((path) => !outputs.some((folder) => isWithin(folder, path)));
  return { scripts: [...(file === undefined ? [] : [real(file)]), ...spellings(scripts)], shadows: spellings(shadows) };
}

/** The files that values are read from, with links resolved. */
function valueFiles(values: readonly Value[], sources: Sources): string[] {
  return values
    .flatMap((value) => value.sources)
    .filter(isFileSource)
    .map(({ address }) => sources.real(address));
}

/** What the files that have been compiled so far hide and protect. */
export function hidingOf(
  shared: Shared,
  tools: Pick<Guard, "tools" | "inner" | "discovery">,
  {
    folders,
    agent,
    secret,
    forClient = false,
  }: Pick<Guard, "folders" | "agent"> & Pick<Hiding, "secret"> & { forClient?: boolean },
): Hiding {
  const { profile, loader, hide, values } = shared;
  const programs = programsOf({ ...tools, values: [...credentialsOf(profile), ...values.all] });
  const scopes = everyTool(tools).flatMap(({ rules }) => rules.filter((rule) => rule.kind === "path"));
  const sandboxed = programs.flatMap(({ program }) => program.sandbox?.filesystem?.write ?? []).map(({ path }) => path);
  const files = programs.map((program) => filesOf(program, sandboxed, loader.sources));
  const agentWrites = agent?.write.map(({ path }) => path) ?? [];
  const policy = [...loader.paths, ...(profile.file === undefined ? [] : [profile.file])];
  const scopeRoots = scopes.map(({ root }) => root);
  const roots = [...new Set([...folders, ...profile.readRoots, ...profile.writeRoots, ...scopeRoots, ...agentWrites])];
  const written = scopes.filter(({ access }) => access === "write").map(({ root }) => root);
  const writable = [...new Set([...written, ...sandboxed, ...agentWrites])];
  const protectsSettings = forClient || agent !== undefined;
  return {
    globs: [...hide],
    secret: [...secret, ...valueFiles([...credentialsOf(profile), ...values.all], loader.sources)],
    unwritable: [...new Set([...policy, ...files.flatMap(({ scripts }) => scripts)])],
    shadows: files.flatMap(({ shadows }) => shadows),
    obeyed: [...ownInstallation(), ...(protectsSettings ? obeyedBelow(roots, writable) : [])],
    roots,
    writable,
    hidesGit: profile.kind !== "local",
    protectsSettings,
  };
}

export function hideOf(profile: Profile): Hiding["globs"][number][] {
  const at = { file: `profile ${profile.name}`, line: 1, column: 1 };
  return profile.hide.map((text) => ({ glob: parseGlob(text, "file"), trusted: true, at }));
}
