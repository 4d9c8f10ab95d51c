import { parseGlob } from "../base/glob.ts";
import { programsOf } from "../kinds/policies.ts";
import { everyTool, type Guard, type Hiding } from "../model/guard.ts";
import { credentialsOf, type Profile } from "../model/profile.ts";
import { isFileSource, type Value } from "../model/value.ts";
import type { Sources } from "./loader.ts";
import { filesOfProgram } from "./program-files.ts";
import type { Shared } from "./wrap.ts";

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
