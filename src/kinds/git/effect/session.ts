import { join } from "node:path";
import { blocked, isRefusal, type Refusal } from "../../../base/failure.ts";
import type { Limits } from "../../../base/limits.ts";
import type { Means } from "../../../gate/capability/index.ts";
import { type Finished, launch } from "../../../programs/launch.ts";
import type { Invocation } from "../../../system/process.ts";
import { isFolder } from "../../../system/programs.ts";
import { type Bounds, runProcess } from "../../../system/run.ts";
import type { Scratch } from "../../../system/scratch.ts";
import type { CommandRequest } from "../../command/types.ts";
import { FIXED_ENVIRONMENT, makePrivateDir } from "./config.ts";
import { findRepository, type Repository } from "./repository.ts";

export type GitCall = {
  readonly program: Invocation;
  readonly request: CommandRequest;
  readonly limits: Limits;
  readonly means: Means;
};

/** Runs git for one call. All its runs share the call's time. */
export type Session = Repository & {
  readonly cwd: string;
  readonly privateDir: string;
  run(args: readonly string[], more?: Partial<Bounds> & { readonly cwd?: string }): Promise<Finished | Refusal>;
};

/** One private folder for each repository and config that the gate has met. */
class PrivateDirs extends Map<string, Scratch> {
  close(): void {
    for (const scratch of this.values()) scratch.close();
  }
}

function isIntact(scratch: Scratch | undefined): boolean {
  // A cleaner of temporary files may have been by.
  return scratch !== undefined && isFolder(join(scratch.path, "refs")) && isFolder(join(scratch.path, "objects"));
}

/** Git reads config, hooks and attributes from its common folder, so it is given one of remit's own. */
export async function openSession({ program, request, limits, means }: GitCall): Promise<Session | Refusal> {
  const cwd = program.cwd ?? ".";
  const repository = findRepository(cwd);
  if (isRefusal(repository)) return repository;
  const { top, bare, gitDir, commonDir, config } = repository;
  const deadline = performance.now() + limits.timeoutMs;
  const runWith = (env: Invocation["env"], reads: readonly string[]): Session["run"] => {
    return (args, { cwd: from = cwd, ...more } = {}) => {
      const argv = [program.argv[0] ?? "git", ...args];
      const timeoutMs = Math.max(1, deadline - performance.now());
      const bounds = { timeoutMs, maxBytes: limits.bodyBytes, signal: means.signal, ...more };
      const git = { argv, cwd: from, env: { ...program.env, ...FIXED_ENVIRONMENT, ...env }, reads };
      return launch(git, request, means, (confined) => runProcess(confined, bounds));
    };
  };

  const dirs = means.keep("git private folders", () => new PrivateDirs());
  const key = [commonDir, bare, config].join("\0");
  if (!isIntact(dirs.get(key))) {
    const outside = runWith({ GIT_DIR: "/dev/null" }, [top]);
    const listing = await outside(["config", "--file", "-", "--no-includes", "--list", "-z"], { input: config });
    if (isRefusal(listing)) return listing;
    if (listing.status !== "ok")
      return blocked("git.config", "git did not start, or could not read the repository's config", "see its stderr", {
        stderr: listing.stderr,
      });
    // Another call may have made it meanwhile.
    const made = isIntact(dirs.get(key)) ? undefined : makePrivateDir(repository, listing.stdout);
    if (made !== undefined) {
      dirs.get(key)?.close();
      dirs.set(key, made);
    }
  }
  const privateDir = dirs.get(key)?.path;
  if (privateDir === undefined)
    return blocked("git.no-temp", "no temporary folder could be made for git", "set TMPDIR to a writable folder");
  const env = { GIT_DIR: gitDir, GIT_COMMON_DIR: privateDir, HOME: privateDir, ...(!bare && { GIT_WORK_TREE: top }) };
  return { ...repository, cwd, privateDir, run: runWith(env, [...new Set([top, gitDir, commonDir, privateDir])]) };
}
