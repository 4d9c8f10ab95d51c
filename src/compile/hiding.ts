import { basename, dirname, isAbsolute, join, resolve } from "node:path";
import { parseGlob } from "../base/glob.ts";
import { programsOf } from "../kinds/policies.ts";
import { everyTool, type Guard, type Hiding } from "../model/guard.ts";
import { credentialsOf, type Profile } from "../model/profile.ts";
import { commandLine, type FixedProgram } from "../model/program.ts";
import { isFileSource, literalOf, type Value } from "../model/value.ts";
import { readWhole } from "../system/files.ts";
import { findProgram } from "../system/programs.ts";
import type { Sources } from "./loader.ts";
import type { Shared } from "./wrap.ts";

/** Programs that run a script which follows them. An interpreter takes any file for one; a launcher goes by its ending. */
const INTERPRETER =
  /^(node(js)?|deno|bun|tsx|ts-node|python|pypy|ruby|perl|php|lua|Rscript|julia|(ba|da|z|k|fi)?sh|pwsh|[gm]?awk|make|java)[\d.]*(\.exe)?$/;
const LAUNCHER = /^(npx|bunx|pnpx|uvx?|pipx|poetry|pipenv|go|dotnet|fastmcp|mcp)(\.exe)?$/;
const SCRIPT = /\.([cm]?[jt]sx?|py|rb|pl|php|lua|sh|bash|ps1|awk|mk|jar|java|go|dll|r|jl)$/i;

const isFile = (path: string): boolean => !["missing", "not-a-file"].includes(String(readWhole(path, 0)));

/** The scripts and programs that a fixed command line names. What follows a script is its data, and is not among them. */
function scriptsIn(line: readonly string[], cwd: string): string[] {
  const files: string[] = [];
  let expects: "any-file" | "script" | undefined;
  // A shell's `-c`, and `--require=x.js`, hold several words in one argument.
  const words = line.flatMap((one) => (isFile(resolve(cwd, one)) ? [one] : one.split(/[\s;&|'"=]+/))).filter(Boolean);
  for (const [at, word] of words.entries()) {
    if (word.startsWith("-") || /[{}\0]/.test(word)) continue;
    const path = resolve(cwd, word);
    // `node srv` runs srv.js, and `python -m srv` runs srv.py.
    const found = expects === "any-file" ? [path, `${path}.js`, `${path}.py`].find(isFile) : undefined;
    const script = expects && SCRIPT.test(word) ? path : found;
    if (script !== undefined || (at > 0 && word.includes("/") && findProgram(path) !== undefined))
      files.push(script ?? path);
    // After a flag, this was perhaps the flag's value, and the script proper is still to come.
    if (script !== undefined) expects = words[at - 1]?.startsWith("-") ? "script" : undefined;
    else if (INTERPRETER.test(basename(word))) expects = "any-file";
    else if (expects !== undefined || LAUNCHER.test(basename(word))) expects = "script";
  }
  return files;
}

/** The files that decide what a program does. A tool that could rewrite one could run anything. */
export function filesOfProgram(fixed: FixedProgram, { real }: Sources): string[] {
  const { bin, env, cwd = "." } = fixed.program;
  const searchPath = env
    .find(([name]) => name === "PATH")?.[1]
    .map((part) => (typeof part === "string" ? part : (literalOf(part) ?? "")))
    .join("");
  const file = isAbsolute(bin) ? bin : findProgram(bin, searchPath);
  // A script is protected as it is spelt too, or a sandbox could point a link at another.
  return [
    ...(file === undefined ? [] : [real(file)]),
    ...scriptsIn(commandLine(fixed), cwd).flatMap((path) => [real(path), join(real(dirname(path)), basename(path))]),
  ];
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
  { folders, secret }: Pick<Guard, "folders"> & Pick<Hiding, "secret">,
): Hiding {
  const { profile, loader, hide, values } = shared;
  const programs = programsOf({ ...tools, values: [...credentialsOf(profile), ...values.all] });
  const scopes = everyTool(tools).flatMap(({ rules }) => rules.filter((rule) => rule.kind === "path"));
  const sandboxed = programs.flatMap(({ program }) => program.sandbox?.filesystem?.write ?? []).map(({ path }) => path);
  const policy = [...loader.paths, ...(profile.file === undefined ? [] : [profile.file])];
  return {
    globs: [...hide],
    secret: [...secret, ...valueFiles([...credentialsOf(profile), ...values.all], loader.sources)],
    unwritable: [...new Set([...policy, ...programs.flatMap((program) => filesOfProgram(program, loader.sources))])],
    roots: [...new Set([...folders, ...profile.readRoots, ...profile.writeRoots, ...scopes.map(({ root }) => root)])],
    writable: [
      ...new Set([...scopes.filter(({ access }) => access === "write").map(({ root }) => root), ...sandboxed]),
    ],
    hidesGit: profile.kind !== "local",
  };
}

export function hideOf(profile: Profile): Hiding["globs"][number][] {
  const at = { file: `profile ${profile.name}`, line: 1, column: 1 };
  return profile.hide.map((text) => ({ glob: parseGlob(text, "file"), trusted: true, at }));
}
