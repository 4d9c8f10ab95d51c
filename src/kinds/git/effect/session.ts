import { join } from "node:path";
import { blocked, isRefusal, type Refusal } from "../../../base/failure.ts";
import type { Capability } from "../../../gate/capability.ts";
import type { Finished } from "../../../programs/launch.ts";
import type { Invocation } from "../../../system/process.ts";
import { isFolder } from "../../../system/programs.ts";
import type { Bounds } from "../../../system/run.ts";
import type { Scratch } from "../../../system/scratch.ts";
import type { GitRequest } from "../types.ts";
import type { History } from "./blobs.ts";
import { FIXED_ENVIRONMENT, makePrivateDir } from "./config.ts";
import { findRepository, type Repository } from "./repository.ts";

/** What the git tools of one runtime keep between calls. */
export type GitCaches = {
  /** One private folder for each repository and config. */
  readonly dirs: Map<string, Scratch>;
  /** By the folder that git starts in. */
  readonly histories: Map<string, History>;
};

export type GitCall = { readonly request: GitRequest; readonly capability: Capability; readonly caches: GitCaches };

/** Runs git for one call. All its runs share the call's time. */
export type GitSession = Repository & {
  readonly cwd: string;
  readonly privateDir: string;
  run(args: readonly string[], more?: Partial<Bounds> & { readonly cwd?: string }): Promise<Finished | Refusal>;
};

function isIntact(scratch: Scratch | undefined): boolean {
  // A cleaner of temporary files may have deleted the folder.
  return scratch !== undefined && isFolder(join(scratch.path, "refs")) && isFolder(join(scratch.path, "objects"));
}

/** Git reads config, hooks and attributes from its common folder, so it is given one of remit's own. */
export async function openSession({ request, capability, caches: { dirs } }: GitCall): Promise<GitSession | Refusal> {
  const launcher = await capability.program();
  if (isRefusal(launcher)) return launcher;
  const cwd = request.command.program.cwd ?? ".";
  const repository = findRepository(cwd);
  if (isRefusal(repository)) return repository;
  const { top, bare, gitDir, commonDir, config } = repository;
  const deadline = performance.now() + capability.limits.timeoutMs;
  const runWith = (env: Invocation["env"], reads: readonly string[]): GitSession["run"] => {
    return (argv, more) => {
      const timeoutMs = Math.max(1, deadline - performance.now());
      return launcher.run({ argv, env: { ...FIXED_ENVIRONMENT, ...env }, reads, timeoutMs, ...more });
    };
  };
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
