import { type Addition, type Gap, gapsIn, withAdditions } from "../author/tools-to-come.ts";
import { blocked, invalid, isRefusal, type Refusal } from "../base/failure.ts";
import { DOCUMENT_BYTES } from "../base/limits.ts";
import { counted, quoted } from "../base/text.ts";
import type { Discovered } from "../kinds/mcp/types.ts";
import type { Guard } from "../model/guard.ts";
import { readTextFile, realPath } from "../system/files.ts";
import { notWritten, rewriteFile } from "../system/write.ts";
import { compileFiles, diskWith, type GuardOptions, loadGuard } from "./load.ts";
import { asOperand, nextCommand, withLoginHint } from "./login/commands.ts";
import { fail, tell, tellProblems } from "./output.ts";
import { discover } from "./upstreams.ts";

/** Chooses the grants for one wrap. `found` has only the tools of which the wrap says nothing yet. */
type Granting = (wrap: string, found: Discovered, guard: Guard) => Addition | Refusal;

/** Writes `text` over `before`, if it compiles. Gives its guard. */
async function save(file: string, before: string, text: string, options: GuardOptions): Promise<Guard | Refusal> {
  const path = realPath(file);
  const { guard, problems } = await compileFiles([file], options, { locks: "ignore", sources: diskWith(path, text) });
  if (guard === undefined) {
    tellProblems(problems);
    const message = `${quoted(file)} would not compile with these tools, and is as it was`;
    return invalid("usage.invalid", message, "mend what is said above, or grant the tools by hand");
  }
  if (readTextFile(path, DOCUMENT_BYTES) !== before)
    return blocked("guard.changed", `${quoted(file)} changed while its servers were asked`, "run the command again");
  const fault = rewriteFile(path, text);
  return fault ? notWritten("init.unwritable", file, fault) : guard;
}

/**
 * `--add-tools`: asks each server whose wrap was written before its login, and puts the tools into the file. It reports
 * what it did. Gives the guard before and after, if it wrote.
 */
export async function addTools(
  file: string,
  options: GuardOptions,
  granting: Granting,
): Promise<readonly [before: Guard, after: Guard] | undefined> {
  const text = readTextFile(file, DOCUMENT_BYTES) ?? "";
  const guard = await loadGuard([file], options, { locks: "ignore", quiet: true });
  if (guard === undefined) return undefined;
  const own = guard.upstreams.filter(({ at }) => realPath(at.file) === realPath(file));
  const gaps = gapsIn(text, own);
  if (gaps.length === 0) {
    const hint = "--add-tools replaces a comment that `remit init --mcp` or `remit import` left; grant others by hand";
    return fail(invalid("usage.invalid", `no wrap in ${quoted(file)} waits for its tools`, hint));
  }
  const [additions, notes] = [new Map<Gap, Addition>(), [] as string[]];
  for (const gap of gaps) {
    const { upstream, named } = gap;
    const found = await discover(guard, upstream, options);
    if (isRefusal(found)) {
      fail(withLoginHint(found, upstream.at, options));
      continue;
    }
    const fresh = Object.entries(found.offered).filter(([tool]) => !named.has(tool));
    const addition = granting(upstream.name, { ...found, offered: Object.fromEntries(fresh) }, guard);
    if (isRefusal(addition)) {
      fail(addition);
      continue;
    }
    additions.set(gap, addition);
    notes.push(`listed ${counted(fresh.length, "tool")} of ${quoted(upstream.name)} in ${file}`);
  }
  if (additions.size === 0) return undefined;
  const saved = await save(file, text, withAdditions(text, additions), options);
  if (isRefusal(saved)) return fail(saved);
  for (const note of notes) tell(note);
  if (additions.size === gaps.length) tell(`next: read it, then ${nextCommand(["lock", asOperand(file)], options)}`);
  return [guard, saved];
}
