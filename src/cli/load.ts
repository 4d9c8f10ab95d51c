import type { Command } from "commander";
import { type Compilation, type CompileOptions, compile } from "../compile/compile.ts";
import type { Guard } from "../model/guard.ts";
import { type Profile, profiles } from "../model/profile.ts";
import { stateLocation, statePaths } from "../state/location.ts";
import { sayNo, tellProblems } from "./output.ts";

export type GuardOptions = { readonly profile?: string; readonly state?: string };

export function withState(command: Command): Command {
  return command.option(
    "--state <dir|postgres://…>",
    "where state lives (default: REMIT_STATE, else the user's state folder)",
  );
}

/** `--profile` and `--state`. */
export function withGuardOptions(command: Command): Command {
  return withState(
    command.option("--profile <local|service|file>", "the ceiling that guardfiles cannot raise", "local"),
  );
}

/** Gives nothing when a profile file has problems, which it has then reported. */
export async function chooseProfile(option = "local"): Promise<Profile | undefined> {
  if (option === "local" || option === "service") return profiles[option];
  const { readProfileFile } = await import("../compile/profile/file.ts");
  const { profile, problems } = await readProfileFile(option);
  tellProblems(problems);
  return profile ?? sayNo();
}

/** Compiles, and reports nothing but a profile's problems. */
export async function compileFiles(
  files: readonly string[],
  options: GuardOptions,
  more: Partial<CompileOptions> = {},
): Promise<Compilation> {
  const profile = more.profile ?? (await chooseProfile(options.profile));
  if (profile === undefined) return { problems: [], drafts: [] };
  return compile({ secret: statePaths(stateLocation(options.state)), ...more, files, profile });
}

/** Compiles and reports. Without a guard, the exit code is set. `quiet` keeps warnings back. */
export async function loadGuard(
  files: readonly string[],
  options: GuardOptions,
  more: Partial<CompileOptions> & { quiet?: boolean } = {},
): Promise<Guard | undefined> {
  const { guard, problems } = await compileFiles(files, options, more);
  if (guard === undefined || !more.quiet) tellProblems(problems);
  return guard ?? sayNo();
}
