import { join } from "node:path";
import { type Command, InvalidArgumentError, Option } from "commander";
import { invalid, isRefusal, type Refusal } from "../base/failure.ts";
import { type Compilation, type CompileOptions, compile } from "../compile/compile.ts";
import { DISK, type Sources } from "../compile/loader.ts";
import type { Guard } from "../model/guard.ts";
import { type Profile, profiles } from "../model/profile.ts";
import { stateLocation, statePaths } from "../state/location.ts";
import { openState, type State } from "../state/state.ts";
import { pathExists, realPath } from "../system/files.ts";
import { fail, sayNo, tellProblems } from "./output.ts";

/** Opens the state for one command, and closes it. */
export async function withOpenState<T>(option: string | undefined, use: (state: State) => Promise<T>): Promise<T> {
  const state = openState(stateLocation(option));
  return use(state).finally(() => state.close());
}

/** The same, and reports the refusal that `use` gives. */
export async function usingState(option: string | undefined, use: (state: State) => Promise<unknown>): Promise<void> {
  const result = await withOpenState(option, use);
  if (isRefusal(result)) fail(result);
}

/** A mistyped folder must not pass for an empty log, nor be made by a command that only looks. */
export function missingState({ location }: State): Refusal | undefined {
  if (location.postgres !== undefined || pathExists(join(location.folder, "state.db"))) return undefined;
  return invalid("state.missing", "there is no state in that folder", "check --state; the first call makes the state");
}

export type FormatOptions = { readonly json?: boolean; readonly format: "text" | "markdown" | "json" };

/** `--format`, and `--json` as the short way to say one of them. */
export function withFormat(command: Command): Command {
  return command
    .addOption(new Option("--format <format>", "how to print it").choices(["text", "markdown", "json"]).default("text"))
    .addOption(new Option("--json", "print JSON").implies({ format: "json" }));
}

/** `hidden` are further files of the operator's that no tool may see. */
export type GuardOptions = { readonly profile?: string; readonly state?: string; readonly hidden?: readonly string[] };

export const secretPaths = ({ state, hidden = [] }: GuardOptions): string[] => [
  ...statePaths(stateLocation(state)),
  ...hidden,
];

export function withState(command: Command): Command {
  return command.option(
    "--state <dir|postgres://…>",
    "where state lives (default: REMIT_STATE, else the user's state folder)",
  );
}

export type SessionOptions = { readonly session?: { readonly name: string } };

export function withSession(command: Command): Command {
  return command.option("--session <name>", "go on with a stored session, for the rules across calls", (name) => {
    if (/^[A-Za-z0-9][\w.@-]{0,63}$/.test(name)) return { name };
    throw new InvalidArgumentError("use up to 64 letters, digits, `_`, `-`, `.` and `@`");
  });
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

/** The disk, as it would be if the file at `real` held `text`. */
export const diskWith = (real: string, text: string): Sources => ({
  ...DISK,
  read: (path, most) => (realPath(path) === real ? Buffer.from(text) : DISK.read(path, most)),
});

/** For an option that may be given several times. */
export const repeated = (value: string, earlier: readonly string[] = []): string[] => [...earlier, value];

/** Compiles, and reports nothing but a profile's problems. */
export async function compileFiles(
  files: readonly string[],
  options: GuardOptions,
  more: Partial<CompileOptions> = {},
): Promise<Compilation> {
  const profile = more.profile ?? (await chooseProfile(options.profile));
  if (profile === undefined) return { problems: [], drafts: [] };
  return compile({ secret: secretPaths(options), ...more, files, profile });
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
