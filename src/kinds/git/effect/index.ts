import { join, relative, sep } from "node:path";
import { denied, isRefusal, type Refusal } from "../../../base/failure.ts";
import { hidesBelow, isHidden } from "../../../decide/hiding.ts";
import { refusalFor } from "../../../gate/capability/files.ts";
import type { Outcome } from "../../../model/outcome.ts";
import type { Finished } from "../../../programs/launch.ts";
import { outcomeOf } from "../../../programs/outcome.ts";
import type { CommandRequest } from "../../command/types.ts";
import { contentOf } from "../../file/effect/read.ts";
import { type History, hiddenBlobs } from "./blobs.ts";
import { type Filtered, filterChanges, filterStatus } from "./filter.ts";
import { type GitCall, openSession, type Session } from "./session.ts";

type Work = GitCall & { readonly git: Session };

/** Whether a path, relative to `base`, is hidden. The top of the repository counts as a root too. */
function hiddenFrom({ git: { cwd, top }, means: { guard } }: Work, base: string): (path: string) => boolean {
  return (path) => isHidden(guard, cwd, join(base, path)) || (top !== cwd && isHidden(guard, top, join(base, path)));
}

function blobsToWithhold(work: Work): Set<string> | Promise<Set<string> | Refusal> {
  const { git, means } = work;
  if (!hidesBelow(means.guard, git.top)) return new Set();
  const history = means.keep(`git history ${means.guard.digest} ${git.cwd}`, (): History => ({ close: () => {} }));
  return hiddenBlobs(git, hiddenFrom(work, git.top), history);
}

/** Git's complaints, without remit's additions to the command or any absolute path. */
function plainErrors({ privateDir, commonDir, gitDir, top }: Session, stderr: string): string {
  const inGit = [privateDir, gitDir, commonDir].reduce((text, folder) => text.replaceAll(folder, ".git"), stderr);
  return (top === sep ? inGit : inGit.replaceAll(top, ".")).replaceAll("^{commit}", "");
}

function finish({ git, request, limits, means }: Work, ran: Finished, { text, hidden }: Filtered): Outcome {
  const coverage = { ...ran.coverage, hidden: hidden || undefined };
  const shown = { ...ran, stdout: text, stderr: plainErrors(git, ran.stderr), coverage };
  return outcomeOf(request.bin, shown, limits, means);
}

/** `found` is what `ls-tree` says of the file. */
async function showFile(work: Work, found: Finished, file: string): Promise<Outcome> {
  if (found.status !== "ok") return finish(work, found, { text: "", hidden: 0 });
  if (found.stdout === "") return refusalFor("missing");
  const blob = /^\d+ blob (\w+)\t/.exec(found.stdout)?.[1];
  if (blob === undefined || file === "") return refusalFor("not-a-file");
  const withheld = await blobsToWithhold(work);
  if (isRefusal(withheld)) return withheld;
  if (withheld.has(blob) || hiddenFrom(work, work.git.cwd)(file))
    return denied("path.hidden", "the file has the content of a hidden one", "do not look for another way");
  const ran = await work.git.run(["cat-file", "blob", blob]);
  if (isRefusal(ran)) return ran;
  if (ran.cut) return refusalFor("too-large");
  if (ran.status !== "ok") return finish(work, ran, { text: "", hidden: 0 });
  const content = contentOf(Buffer.from(ran.bytes));
  if ("form" in content) return { ok: true, body: content, coverage: ran.coverage };
  return finish(
    work,
    { ...ran, coverage: { ...ran.coverage, lossy: content.lossy } },
    { text: content.text, hidden: 0 },
  );
}

/** Runs a `remit:git-read` tool. Hidden files are taken out of the output itself, so no change of the tree outruns it. */
export async function runGit(
  call: GitCall,
  { verb, patch, file }: NonNullable<CommandRequest["git"]>,
): Promise<Outcome> {
  const git = await openSession(call);
  if (isRefusal(git)) return git;
  const work = { ...call, git };
  const ran = await git.run(call.request.argv);
  if (isRefusal(ran)) return ran;
  if (file !== undefined) return showFile(work, ran, file);
  if (verb === "status") {
    const prefix = git.top === git.cwd ? "" : `${relative(git.top, git.cwd).replaceAll(sep, "/")}/`;
    return finish(work, ran, filterStatus(ran.stdout, prefix, hiddenFrom(work, git.top)));
  }
  if (ran.status === "timeout") return finish(work, ran, { text: "", hidden: 0 });
  // Asked after the run, so that whatever it printed is already in the history or the index.
  const withheld = patch && ran.stdout !== "" ? await blobsToWithhold(work) : new Set<string>();
  if (isRefusal(withheld)) return withheld;
  return finish(work, ran, filterChanges(ran.stdout, hiddenFrom(work, git.cwd), withheld));
}
