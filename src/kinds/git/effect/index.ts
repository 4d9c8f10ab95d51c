import { join, relative, sep } from "node:path";
import { denied, isRefusal, type Refusal } from "../../../base/failure.ts";
import { hidesBelow, isHidden } from "../../../decide/hiding.ts";
import type { Outcome } from "../../../model/outcome.ts";
import type { Finished } from "../../../programs/launch.ts";
import { programOutcome } from "../../../programs/outcome.ts";
import { refusalFor } from "../../../system/scoped-files.ts";
import type { Runner } from "../../effects.ts";
import { contentOf } from "../../file/effect/read.ts";
import { hiddenBlobs } from "./blobs.ts";
import { type FilteredOutput, filterChanges, filterStatus } from "./filter.ts";
import { type GitCaches, type GitCall, type GitSession, openSession } from "./session.ts";

type Work = GitCall & { readonly git: GitSession };

/** Whether a path, relative to `base`, is hidden. The top of the repository counts as a root too. */
function hiddenFrom({ git: { cwd, top }, capability: { hiding } }: Work, base: string): (path: string) => boolean {
  return (path) => isHidden(hiding, cwd, join(base, path)) || (top !== cwd && isHidden(hiding, top, join(base, path)));
}

function blobsToWithhold(work: Work): Set<string> | Promise<Set<string> | Refusal> {
  const { git, capability, caches } = work;
  if (!hidesBelow(capability.hiding, git.top)) return new Set();
  const history = caches.histories.get(git.cwd) ?? {};
  caches.histories.set(git.cwd, history);
  return hiddenBlobs(git, hiddenFrom(work, git.top), history);
}

/** Git's stderr, without remit's additions to the command or any absolute path. */
function plainErrors({ privateDir, commonDir, gitDir, top }: GitSession, stderr: string): string {
  const inGit = [privateDir, gitDir, commonDir].reduce((text, folder) => text.replaceAll(folder, ".git"), stderr);
  return (top === sep ? inGit : inGit.replaceAll(top, ".")).replaceAll("^{commit}", "");
}

function finish({ git, request, capability }: Work, ran: Finished, { text, hidden }: FilteredOutput): Outcome {
  const coverage = { ...ran.coverage, hidden: hidden || undefined };
  const shown = { ...ran, stdout: text, stderr: plainErrors(git, ran.stderr), coverage };
  return programOutcome(request.command.program, shown, capability);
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
  const coverage = { ...ran.coverage, lossy: content.lossy };
  return finish(work, { ...ran, coverage }, { text: content.text, hidden: 0 });
}

/** Runs a `remit:git-read` tool. Hidden files are taken out of the output itself, so there is no race with a change of the tree. */
async function runGit(call: GitCall): Promise<Outcome> {
  const { verb, patch, file, command } = call.request;
  const git = await openSession(call);
  if (isRefusal(git)) return git;
  const work = { ...call, git };
  const ran = await git.run(command.argv);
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

export function createRunner(): Runner<"git"> {
  const caches: GitCaches = { dirs: new Map(), histories: new Map() };
  return {
    run: (request, capability) => runGit({ request, capability, caches }),
    close() {
      for (const scratch of caches.dirs.values()) scratch.close();
    },
  };
}
