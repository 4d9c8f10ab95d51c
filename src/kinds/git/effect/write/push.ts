import { denied, failed } from "../../../../base/failure.ts";
import { counted, quoted } from "../../../../base/text.ts";
import { jsonReply, type Outcome } from "../../../../model/outcome.ts";
import { writePushHead } from "../../../git-remote/policy/protocol.ts";
import type { Remote } from "../../types.ts";
import { agreed, bandOf, commitsAmong, Origin, readList, shallowLines } from "./remote.ts";
import { fieldsOf, stop, type WritableRepository } from "./repository.ts";

/** The agent's branch may stand on commits of the user's that were never pushed. */
async function checkNothingHidden(repository: WritableRepository, range: string): Promise<void> {
  const args = ["log", "--stdin", "--format=", "--name-only", "-z", "--no-renames", "--diff-filter=d", "--root", "-c"];
  const paths = new Set(fieldsOf((await repository.run(args, range)).stdout));
  const hidden = [...paths].filter(repository.isHidden).length;
  if (hidden > 0)
    stop(
      denied(
        "path.hidden",
        `the commits that origin lacks have ${counted(hidden, "hidden file")}`,
        "ask a person to push",
      ),
    );
}

/** What the server says of one ref, and what else it printed. */
function readReport(reply: Uint8Array, banded: boolean, ref: string): { reason?: string; said: string } {
  const { lines } = readList(reply);
  const report = (banded ? readList(bandOf(lines, 1)).lines : lines).map((line) => line.toString().trimEnd());
  const reason = report.includes(`ok ${ref}`) ? undefined : report.filter((line) => line !== "unpack ok").join("; ");
  return {
    reason,
    said: banded
      ? Buffer.concat([bandOf(lines, 2), bandOf(lines, 3)])
          .toString()
          .trim()
      : "",
  };
}

/** Pushes one branch to the branch of its own name, and only forwards. */
export async function push(
  repository: WritableRepository,
  branch: string,
  remotes: readonly Remote[],
): Promise<Outcome> {
  const ref = await repository.refOf(branch);
  const id = await repository.commitOf(ref);
  if (id === undefined)
    return failed("git.missing", `there is no local branch ${quoted(branch)}`, "switch to it with create, and commit");
  const origin = new Origin(repository, remotes);
  const advertised = await origin.advertised("refs");
  const old = advertised.refs.get(ref);
  if (old === id) return jsonReply({ branch, commit: id, pushed: false, why: "origin has it already" });
  const common = await commitsAmong(repository, advertised.refs.values());
  const isForward =
    old === undefined ||
    (common.has(old) && (await repository.attempt(["merge-base", "--is-ancestor", old, id])).status === "ok");
  if (!isForward)
    return failed(
      "git.rejected",
      `${quoted(branch)} on origin has commits that the local one lacks`,
      "push under a new name, or ask a person to merge them",
    );

  // What was fetched from origin is known there too, though its branches have moved on since.
  const fetched = await repository.line(["for-each-ref", "--format=%(objectname)", "refs/remotes/origin/"]);
  const known = [...common, ...fetched.split("\n").filter(Boolean)];
  const range = `${id}\n${known.map((one) => `^${one}\n`).join("")}`;
  await checkNothingHidden(repository, range);
  const capabilities = agreed(advertised, "report-status", "side-band-64k", "quiet");
  const deltas = advertised.capabilities.includes("ofs-delta") ? ["--delta-base-offset"] : [];
  const pack = await repository.run(["pack-objects", "--revs", "--stdout", "--quiet", ...deltas], range);
  const head = {
    commands: [`${old ?? "0".repeat(id.length)} ${id} ${ref}`],
    shallow: shallowLines(repository),
    capabilities,
  };
  const reply = await origin.request(
    "push",
    { refs: [ref], ...head },
    Buffer.concat([Buffer.from(writePushHead(head)), pack.bytes]),
  );
  const { reason, said } = readReport(reply, capabilities.includes("side-band-64k"), ref);
  if (reason !== undefined)
    return failed("git.rejected", "the server turned the push down", "details has its reason", {
      reason,
      remote: said,
    });
  await repository.attempt(["update-ref", "-m", "update by push", "--no-deref", `refs/remotes/origin/${branch}`, id]);
  return jsonReply({ branch, commit: id, pushed: true, remote: said || undefined });
}
