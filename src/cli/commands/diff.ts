import type { Command } from "commander";
import { isRefusal } from "../../base/failure.ts";
import type { Span } from "../../base/problem.ts";
import type { Profile } from "../../model/profile.ts";
import { diffGuards, mayWiden } from "../../review/diff/compare.ts";
import { diffMarkdown, renderDiff } from "../../review/diff/render.ts";
import { type Copy, diffCopies } from "../copies.ts";
import {
  chooseProfile,
  compileFiles,
  type FormatOptions,
  type GuardOptions,
  withFormat,
  withGuardOptions,
} from "../load.ts";
import { fail, print, printJson, sayNo, tellProblems } from "../output.ts";
import { locateRevision } from "../revision.ts";

type Options = GuardOptions & FormatOptions;
type Loaded = Copy & { readonly revision?: string };

async function load(name: string, options: Options, profile: Profile): Promise<Loaded | undefined> {
  const found = await locateRevision(name);
  if (isRefusal(found)) return fail(found);
  const { file, revision, sources } = found;
  const { guard, problems } = await compileFiles([file], options, { profile, sources });
  if (guard !== undefined) return { file, guard, revision };
  const inRevision = (at: Span): Span => (revision === undefined ? at : { ...at, file: `${revision}:${at.file}` });
  tellProblems(problems.map((problem) => ({ ...problem, at: inRevision(problem.at) })));
  return sayNo();
}

async function diff(oldName: string, newName: string, options: Options): Promise<void> {
  const profile = await chooseProfile(options.profile);
  const before = profile && (await load(oldName, options, profile));
  const after = profile && before && (await load(newName, options, profile));
  if (before === undefined || after === undefined) return;
  // A revision says where its file really lay, so another folder there is a move and not a copy.
  const onDisk = before.revision === undefined && after.revision === undefined;
  const copies = onDisk ? await diffCopies(before, after, options) : undefined;
  const found = copies ?? diffGuards(before.guard, after.guard);
  if (mayWiden(found)) sayNo();
  if (options.format === "json") printJson(found);
  else print(options.format === "markdown" ? diffMarkdown(found, oldName, newName) : renderDiff(found, newName));
}

export function define(command: Command): void {
  withFormat(withGuardOptions(command))
    .argument("<old>", "a guardfile, or REV:path to read one through git")
    .argument("<new>", "the same")
    .addHelpText("after", "\nExits 0 when NEW is the same or narrower, and 1 when it is wider or that is unknown.")
    .action(diff);
}
