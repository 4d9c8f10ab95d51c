import { blocked, isRefusal, type Refusal } from "../../../../base/failure.ts";
import { RefusalError } from "../../../../base/refusal-error.ts";
import type { Outcome } from "../../../../model/outcome.ts";
import { inParent } from "../../../../system/scoped-files.ts";
import type { GitWriteRequest } from "../../types.ts";
import { settingsIn } from "../config.ts";
import { type GitCall, type GitSession, openSession } from "../session.ts";
import { add } from "./add.ts";
import { commit } from "./commit.ts";
import { fetchOrigin } from "./fetch.ts";
import { push } from "./push.ts";
import { WritableRepository } from "./repository.ts";
import { switchTo } from "./switch.ts";

const UNDER_WAY = ["MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "BISECT_LOG", "rebase-merge", "rebase-apply"];

function checkWorkTree({ bare, gitDir }: GitSession): Refusal | undefined {
  if (bare) return blocked("git.no-repository", "the repository has no work tree", "point the wrap's `cwd` at a clone");
  const found = UNDER_WAY.find((name) => typeof inParent(gitDir, name, (folder) => folder.stat(name)) !== "string");
  if (found === undefined) return undefined;
  return blocked("git.conflict", `a merge, rebase or the like is under way (${found})`, "ask a person to finish it");
}

function act(repository: WritableRepository, request: GitWriteRequest): Promise<Outcome> {
  switch (request.verb) {
    case "switch":
      return switchTo(repository, request.branch, request.create);
    case "add":
      return add(repository, request.paths);
    case "commit":
      return commit(repository, request.message, request.branches);
    case "fetch":
      return fetchOrigin(repository, request.remotes);
    case "push":
      return push(repository, request.branch, request.remotes);
  }
}

/** Runs a `remit:git-write` tool, from git's plumbing, which starts no hook, editor or signer. */
export async function runWrite(call: GitCall<GitWriteRequest>): Promise<Outcome> {
  const { request, capability } = call;
  const session = await openSession(call);
  if (isRefusal(session)) return session;
  const unready = "remotes" in request ? undefined : checkWorkTree(session);
  const config = unready ?? (await session.listUserConfig());
  if (isRefusal(config)) return config;
  if (config.status !== "ok")
    return blocked(
      "git.config",
      "git could not read its config",
      "see what `git config --list` says in the repository",
    );
  try {
    const repository = new WritableRepository(session, capability, request.command.program, settingsIn(config.stdout));
    if (request.verb === "add") await repository.currentBranch(request.branches);
    return await act(repository, request);
  } catch (error) {
    if (error instanceof RefusalError) return error.refusal;
    throw error;
  }
}
