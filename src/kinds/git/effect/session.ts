import { join, sep } from "node:path";
import { blocked, isRefusal, type Refusal } from "../../../base/failure.ts";
import { relativePath } from "../../../base/paths.ts";
import { isHidden } from "../../../decide/hiding.ts";
import type { Capability } from "../../../gate/capability.ts";
import type { Hiding } from "../../../model/guard.ts";
import type { Finished } from "../../../programs/launch.ts";
import { userConfigVariables } from "../../../system/git-config.ts";
import type { Invocation } from "../../../system/process.ts";
import { isFolder } from "../../../system/programs.ts";
import type { Bounds } from "../../../system/run.ts";
import type { Scratch } from "../../../system/scratch.ts";
import type { GitReadRequest, GitRequest } from "../types.ts";
import type { History } from "./blobs.ts";
import { FIXED_ENVIRONMENT, makePrivateDir, NO_USER_CONFIG, settingsIn } from "./config.ts";
import { findRepository, type Repository } from "./repository.ts";

/** What the git tools of one runtime keep between calls. */
export type GitCaches = {
  /** One private folder for each repository and config. */
  readonly dirs: Map<string, Scratch>;
  /** By the folder that git starts in. */
  readonly histories: Map<string, History>;
};

export type GitCall<R extends GitRequest = GitReadRequest> = Readonly<{
  request: R;
  capability: Capability;
  caches: GitCaches;
}>;

type Run = (
  args: readonly string[],
  more?: Partial<Bounds> & Pick<Invocation, "cwd" | "env">,
) => Promise<Finished | Refusal>;

/** Runs git for one call. All its runs share the call's time. */
export type GitSession = Repository & {
  readonly cwd: string;
  readonly privateDir: string;
  readonly run: Run;
  /** Lists the settings that the user's own git would have here. Listing them runs nothing that they name. */
  listUserConfig(): Promise<Finished | Refusal>;
};

function isIntact(scratch: Scratch | undefined): boolean {
  // A cleaner of temporary files may have deleted the folder.
  return scratch !== undefined && isFolder(join(scratch.path, "refs")) && isFolder(join(scratch.path, "objects"));
}

/** Git reads config, hooks and attributes from its common folder, so it is given one of remit's own. */
export async function openSession(
  { request, capability, caches: { dirs } }: GitCall<GitRequest>,
  cwd = request.command.program.cwd ?? ".",
): Promise<GitSession | Refusal> {
  const launcher = await capability.program();
  if (isRefusal(launcher)) return launcher;
  const repository = findRepository(cwd);
  if (isRefusal(repository)) return repository;
  const { top, bare, gitDir, commonDir, config } = repository;
  const deadline = performance.now() + capability.limits.timeoutMs;
  const runWith = (env: Invocation["env"], reads: readonly string[]): Run => {
    return (argv, more) => {
      const timeoutMs = Math.max(1, deadline - performance.now());
      return launcher.run({ argv, reads, timeoutMs, ...more, env: { ...FIXED_ENVIRONMENT, ...env, ...more?.env } });
    };
  };
  const listWith = (GIT_DIR: string): ReturnType<Run> =>
    runWith({ GIT_DIR, ...userConfigVariables() }, [top])(["config", "--includes", "--list", "-z"]);
  // Decoded as a `.gitattributes` of the agent's says, a secret in the work tree would no longer be recognised.
  const isUndecoded = request.verb === "diff" && capability.redactor.hasSecrets;
  const attributes = isUndecoded ? "* !working-tree-encoding\n" : "";
  const key = [commonDir, bare, config, attributes].join("\0");
  if (!isIntact(dirs.get(key))) {
    const outside = runWith({ GIT_DIR: "/dev/null", ...NO_USER_CONFIG }, [top]);
    const [listing, user] = await Promise.all([
      outside(["config", "--file", "-", "--no-includes", "--list", "-z"], { input: config }),
      listWith("/dev/null"),
    ]);
    if (isRefusal(listing)) return listing;
    if (isRefusal(user)) return user;
    if (listing.status !== "ok")
      return blocked("git.config", "git did not start, or could not read the repository's config", "see its stderr", {
        stderr: listing.stderr,
      });
    // Another call may have made it meanwhile.
    const made = isIntact(dirs.get(key))
      ? undefined
      : makePrivateDir(repository, settingsIn(user.stdout), settingsIn(listing.stdout), attributes);
    if (made !== undefined) {
      dirs.get(key)?.close();
      dirs.set(key, made);
    }
  }
  const privateDir = dirs.get(key)?.path;
  if (privateDir === undefined)
    return blocked("git.no-temp", "no temporary folder could be made for git", "set TMPDIR to a writable folder");
  const env = { GIT_DIR: gitDir, GIT_COMMON_DIR: privateDir, HOME: privateDir, ...(!bare && { GIT_WORK_TREE: top }) };
  const run = runWith({ ...env, ...NO_USER_CONFIG }, [...new Set([top, gitDir, commonDir, privateDir])]);
  return { ...repository, cwd, privateDir, run, listUserConfig: () => listWith(gitDir) };
}

/** Git's stderr, without remit's additions to the command or any absolute path. */
export function plainErrors({ privateDir, commonDir, gitDir, top }: GitSession, stderr: string): string {
  const inGit = [privateDir, gitDir, commonDir].reduce((text, folder) => text.replaceAll(folder, ".git"), stderr);
  return (top === sep ? inGit : inGit.replaceAll(top, ".")).replaceAll("^{commit}", "");
}

/** Whether a path, relative to `base`, is hidden. The top of the repository counts as a root too. */
export function hiddenFrom({ cwd, top }: GitSession, hiding: Hiding, base: string): (path: string) => boolean {
  return (path) => isHidden(hiding, cwd, join(base, path)) || (top !== cwd && isHidden(hiding, top, join(base, path)));
}

/** What goes before a path from the working folder, to make it one from the repository's top. */
export const prefixOf = ({ top, cwd }: GitSession): string => (top === cwd ? "" : `${relativePath(top, cwd)}/`);
