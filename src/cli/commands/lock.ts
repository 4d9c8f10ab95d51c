import { relative } from "node:path";
import type { Command } from "commander";
import { lockChanges, mergeLocks } from "../../author/spec-lock.ts";
import { denied, invalid, isRefusal, type Refusal } from "../../base/failure.ts";
import { stringifyJson } from "../../base/json.ts";
import { isWithin } from "../../base/paths.ts";
import type { Problem } from "../../base/problem.ts";
import type { Compilation } from "../../compile/compile.ts";
import { located } from "../../compile/report.ts";
import type { LockDraft } from "../../compile/wrap.ts";
import type { Guard } from "../../model/guard.ts";
import { warningsFor } from "../../review/warnings/index.ts";
import { realPath } from "../../system/files.ts";
import { notWritten, replaceFile } from "../../system/write.ts";
import { compileFiles, type GuardOptions, withGuardOptions } from "../load.ts";
import { fail, print, printJson, sayNo, tell, tellProblems } from "../output.ts";

type Options = GuardOptions & { readonly check?: boolean; readonly json?: boolean };
type Lock = LockDraft & { readonly changes: readonly string[] };

/** Each file is compiled alone: the tiers of one policy share a lock, and also the names of their tools. */
async function compileEach(
  files: readonly string[],
  options: Options,
  locks: "use" | "ignore",
): Promise<Compilation[]> {
  const compilations: Compilation[] = [];
  for (const file of files) compilations.push(await compileFiles([file], options, { locks }));
  return compilations;
}

function documentLocks(inUse: readonly Compilation[], fresh: readonly Compilation[]): Lock[] {
  const previous = mergeLocks(inUse.flatMap(({ drafts }) => drafts));
  return [...mergeLocks(fresh.flatMap(({ drafts }) => drafts))].map(([path, content]) => {
    const before = previous.get(path);
    const changes =
      before === undefined
        ? ["there was no lock that could be used", ...lockChanges({}, content)]
        : lockChanges(before, content);
    return { path, content, changes };
  });
}

async function upstreamLocks(guards: readonly Guard[], options: Options): Promise<Lock[] | Refusal> {
  const locks: Lock[] = [];
  for (const guard of guards.filter(({ upstreams }) => upstreams.length > 0)) {
    const drafted = await (await import("../upstreams.ts")).draftToolLocks(guard, options);
    if (isRefusal(drafted)) return drafted;
    locks.push(...drafted);
  }
  if (new Set(locks.map(({ path }) => path)).size === locks.length) return locks;
  return invalid("lock.clash", "two of these files would write the lock of one upstream", "rename one of the wraps");
}

/** An untrusted guardfile chooses where its lock lies, so the profile must allow writing there. */
function checkCeiling({ profile }: Guard, locks: readonly Lock[]): Refusal | undefined {
  const isAllowed = ({ path }: Lock): boolean =>
    profile.writeRoots.some((root) => isWithin(realPath(root), realPath(path)));
  if (profile.kind === "local" || locks.every(isAllowed)) return undefined;
  const hint = "add a `write-root` to the profile, or use --check";
  return denied("profile.ceiling", "the lock lies outside the profile's write roots", hint, { profile: profile.name });
}

function write({ path, content }: Lock): Refusal | undefined {
  const fault = replaceFile(path, `${stringifyJson(content, 2)}\n`);
  return fault && notWritten("lock.unwritable", relative(".", path), fault);
}

function report(locks: readonly Lock[], { check, json }: Options): void {
  const named = locks.map(({ path, changes }) => ({ file: relative(".", path), changes }));
  const moved = named.some(({ changes }) => changes.length > 0);
  if (check && moved) sayNo();
  if (json) {
    printJson({ ok: !(check && moved), locks: named });
    return;
  }
  for (const { file, changes } of named) {
    const state = changes.length === 0 ? "nothing moved" : check ? "out of date" : "written";
    print([`${file}: ${state}`, ...changes.map((change) => `  ${change}`)].join("\n"));
  }
  if (locks.length === 0) tell("nothing to lock: there is no API document and no upstream MCP server");
  else if (check && moved) tell("review what moved, then run `remit lock` without --check");
}

/** Whether every file compiled. If not, the exit code is set. */
function compiled(compilations: readonly Compilation[], { json }: Options): boolean {
  if (compilations.every(({ guard }) => guard !== undefined)) return true;
  const problems = compilations.flatMap((one) => one.problems);
  if (json) printJson({ ok: false, locks: [], problems });
  else tellProblems(problems);
  return sayNo() ?? false;
}

async function lock(files: string[], options: Options): Promise<void> {
  const fresh = await compileEach(files, options, "ignore");
  if (!compiled(fresh, options)) return;
  const guards = fresh.flatMap(({ guard }) => guard ?? []);
  const upstreams = await upstreamLocks(guards, options);
  if (isRefusal(upstreams)) return fail(upstreams);
  const locks = [...documentLocks(await compileEach(files, options, "use"), fresh), ...upstreams];
  if (options.check) return report(locks, options);
  const beyond = guards[0] && checkCeiling(guards[0], locks);
  if (beyond !== undefined) return fail(beyond);
  for (const one of locks) {
    const refusal = write(one);
    if (refusal !== undefined) return fail(refusal);
  }
  // Some faults show only once an upstream's tools are known.
  const locked = await compileEach(files, options, "use");
  if (!compiled(locked, options)) return;
  const unchecked = (guard: Guard): Problem[] =>
    located(
      warningsFor(guard).filter(({ code }) => code === "schema.unchecked"),
      guard.sources,
    );
  tellProblems(locked.flatMap(({ problems, guard }) => [...problems, ...(guard ? unchecked(guard) : [])]));
  report(locks, options);
}

export function define(command: Command): void {
  withGuardOptions(command)
    .argument("<file...>", "name every guardfile that shares a lock")
    .option("--check", "write nothing; say what moved, and exit 1 if anything did")
    .option("--json", "print JSON")
    .action(lock);
}
