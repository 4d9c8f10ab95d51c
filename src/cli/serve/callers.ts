import { alike } from "../../base/alike.ts";
import { errorAt, type Problem, warning } from "../../base/problem.ts";
import { quoted } from "../../base/text.ts";
import { readCallersFile } from "../../compile/callers.ts";
import type { Compilation } from "../../compile/compile.ts";
import type { Guard } from "../../model/guard.ts";
import { everyTool } from "../../model/guard.ts";
import type { Callers } from "../../model/roles.ts";
import { idleGlobs } from "../../serve/monitor/idle-globs.ts";

export type WithCallers = Compilation & { readonly callers?: Callers };

function idleInRoles({ roles }: Callers, guard: Guard): Problem[] {
  const names = everyTool(guard).map(({ name }) => name);
  return roles.flatMap(({ tools, at }) =>
    idleGlobs(
      tools.map(({ text }) => text),
      names,
    ).map((text) =>
      warning("rule.never-applies", at, `${quoted(text)} matches no tool`, "`remit check` lists the tools"),
    ),
  );
}

/** Reads the callers file, and then the guard, from which it is hidden. On a reload, `served` is the one in force. */
export async function compileWithCallers(
  file: string,
  compile: (hidden: readonly string[]) => Promise<Compilation>,
  served?: Callers,
): Promise<WithCallers> {
  const { callers, problems } = await readCallersFile(file);
  if (callers === undefined) return { problems, drafts: [] };
  if (served !== undefined && !(served.audience === callers.audience && alike(served.issuer, callers.issuer))) {
    const fixed = errorAt("guard.changed", callers.issuer.at, "a reload cannot change the issuer", "restart remit");
    return { problems: [...problems, fixed], drafts: [] };
  }
  const { guard, drafts, problems: own } = await compile(callers.paths);
  return {
    guard,
    drafts,
    callers: guard && callers,
    problems: [...problems, ...own, ...(guard ? idleInRoles(callers, guard) : [])],
  };
}
