import { denied, failed, isRefusal, type Refusal } from "../../../../base/failure.ts";
import { type Glob, globMatches, globWords } from "../../../../base/glob.ts";
import { RefusalError } from "../../../../base/refusal-error.ts";
import { listedUpTo, quoted } from "../../../../base/text.ts";
import type { Capability } from "../../../../gate/capability.ts";
import type { Program } from "../../../../model/program.ts";
import type { Finished } from "../../../../programs/launch.ts";
import { programOutcome } from "../../../../programs/outcome.ts";
import type { Setting } from "../config.ts";
import { type GitSession, hiddenFrom, plainErrors } from "../session.ts";

/** Ends a tool part way. `runWrite` gives the refusal, so that each step need not pass one up. */
export function stop(refusal: Refusal): never {
  throw new RefusalError(refusal);
}

export const or = <T>(value: T | Refusal): T => (isRefusal(value) ? stop(value) : value);

/** One file that differs between two trees. `mode` and `id` are the second's, and zeros where it has none. */
export type Change = Readonly<{ path: string; before: string; mode: string; id: string }>;

export const [ABSENT, LINK, SUBMODULE, EXECUTABLE] = ["000000", "120000", "160000", "100755"];

export const fieldsOf = (listing: string): string[] => listing.split("\0").filter(Boolean);

export const some = (paths: readonly string[]): string => listedUpTo(5, paths, "and", quoted);

/** A repository that one call of `remit:git-write` works in. Git starts at its top, and paths are from there. */
export class WritableRepository {
  readonly session: GitSession;
  readonly capability: Capability;
  readonly isHidden: (path: string) => boolean;
  readonly #program: Program;
  readonly #settings: readonly Setting[];

  constructor(session: GitSession, capability: Capability, program: Program, settings: readonly Setting[]) {
    [this.session, this.capability, this.#program, this.#settings] = [session, capability, program, settings];
    this.isHidden = hiddenFrom(session, capability.hiding, session.top);
  }

  /** As the user's own git has it. It is only ever read as data. */
  setting(name: string): string | undefined {
    return this.#settings.findLast(([key]) => key === name)?.[1];
  }

  isSet(name: string): boolean {
    return /^(true|yes|on|1)$/i.test(this.setting(name) ?? "");
  }

  /** Runs git to its end, whatever its exit code. */
  async attempt(args: readonly string[], input?: string | Uint8Array): Promise<Finished> {
    const [name, email] = [this.setting("user.name") || "agent", this.setting("user.email") || "agent@localhost"];
    const env = {
      GIT_AUTHOR_NAME: name,
      GIT_COMMITTER_NAME: name,
      GIT_AUTHOR_EMAIL: email,
      GIT_COMMITTER_EMAIL: email,
    };
    const ran = or(await this.session.run(args, { cwd: this.session.top, input, env }));
    if (ran.cut) stop(failed("git.failed", `git ${args[0]} gave more than body-bytes`, "raise body-bytes in `limits`"));
    if (ran.status !== "ok" && ran.status !== "failed")
      or(programOutcome(this.#program, { ...ran, stdout: "", stderr: "" }, this.capability));
    return ran;
  }

  async run(args: readonly string[], input?: string | Uint8Array): Promise<Finished> {
    const ran = await this.attempt(args, input);
    if (ran.status === "ok") return ran;
    return stop(
      failed("git.failed", `git ${args[0]} failed`, "see its stderr", {
        stderr: plainErrors(this.session, ran.stderr),
      }),
    );
  }

  async line(args: readonly string[], input?: string | Uint8Array): Promise<string> {
    return (await this.run(args, input)).stdout.trim();
  }

  /** The commit of `HEAD`, or of a ref by its whole name: git would try a missing one under `refs/tags/` too. */
  async commitOf(ref: string): Promise<string | undefined> {
    const ran = await this.attempt(["show-ref", "--verify", "--hash", ref]);
    return ran.status === "ok" ? ran.stdout.trim() : undefined;
  }

  /** The ref that `name` stands for in the end, if it is a symbolic one. */
  async targetOf(name: string): Promise<string | undefined> {
    return (await this.attempt(["symbolic-ref", "--quiet", name])).stdout.trim() || undefined;
  }

  /** The whole name of a branch, unless it stands for another. */
  async refOf(branch: string): Promise<string> {
    const ref = `refs/heads/${branch}`;
    if ((await this.targetOf(ref)) === undefined) return ref;
    return stop(denied("git.branch", `${quoted(branch)} only stands for another ref`, "choose another name"));
  }

  /** The current branch, which must be one of `branches`. */
  async currentBranch(branches: readonly Glob[]): Promise<string> {
    const branch = /^refs\/heads\/(.+)/.exec((await this.targetOf("HEAD")) ?? "")?.[1];
    if (branch !== undefined && branches.some((glob) => globMatches(glob, branch))) return branch;
    const where = branch === undefined ? "no branch is checked out" : `the current branch is ${quoted(branch)}`;
    const hint = `first switch to a branch that matches ${globWords(branches)}, with create if it is new`;
    return stop(denied("git.branch", `${where}, where nothing may be changed`, hint));
  }

  /** `from` is absent before the first commit. */
  async treeOrEmpty(from: string | undefined): Promise<string> {
    return from ?? this.line(["hash-object", "-t", "tree", "--stdin"]);
  }

  async changes(from: string | undefined, to: string): Promise<Change[]> {
    const args = ["diff-tree", "-r", "-z", "--raw", "--no-renames", "--no-abbrev", await this.treeOrEmpty(from), to];
    const listing = (await this.run(args)).stdout;
    return [...listing.matchAll(/:(\d+) (\d+) \w+ (\w+) \w+\0([^\0]+)\0/g)].map(
      ([, before = "", mode = "", id = "", path = ""]) => ({ path, before, mode, id }),
    );
  }

  /** Without its filter, such a file would be stored in the clear, or checked out as a stub. */
  async checkFilters(paths: readonly string[], source: readonly string[] = []): Promise<void> {
    const listing = await this.run(
      ["check-attr", ...source, "-z", "--stdin", "filter"],
      paths.map((path) => `${path}\0`).join(""),
    );
    for (const [, path = "", filter = ""] of listing.stdout.matchAll(/([^\0]*)\0filter\0([^\0]*)\0/g)) {
      if (!/^(lfs|git-crypt.*|crypt.*|sops)$/.test(filter) && !this.isSet(`filter.${filter}.required`)) continue;
      const message = `${quoted(path)} needs the filter ${quoted(filter)}, and remit runs none`;
      stop(denied("git.filter", message, "leave that file to a person"));
    }
  }
}
