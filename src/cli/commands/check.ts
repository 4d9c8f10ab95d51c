import type { Command } from "commander";
import { trackedButHidden } from "../../author/tracked.ts";
import type { Problem } from "../../base/problem.ts";
import { located } from "../../compile/report.ts";
import { listTools } from "../../decide/listing.ts";
import { assumptionsOf } from "../../review/agent.ts";
import { failingExamples } from "../../review/examples.ts";
import { searchLeaks } from "../../review/flow/leaks.ts";
import { firstLeak } from "../../review/flow/report.ts";
import { isPedantic, warningsFor } from "../../review/warnings/index.ts";
import { compileFiles, type GuardOptions, withGuardOptions } from "../load.ts";
import { print, printJson, sayNo, tell, tellProblems } from "../output.ts";

type Options = GuardOptions & Readonly<{ strict?: boolean; pedantic?: boolean; json?: boolean }>;

const NO_LEAK =
  "no way found: once untrusted text and private data are read, a rule or a person checks each call that sends";

async function check(files: string[], options: Options): Promise<void> {
  const { guard, problems: compiling } = await compileFiles(files, options);
  const problems = [
    ...compiling,
    ...(guard
      ? located([...warningsFor(guard), ...trackedButHidden(guard), ...failingExamples(guard)], guard.sources)
      : []),
  ];
  const fails = (problem: Problem): boolean =>
    problem.severity === "error" || options.pedantic === true || (options.strict === true && !isPedantic(problem));
  const ok = guard !== undefined && !problems.some(fails);
  const proxied = [...(guard?.tools.values() ?? [])].flatMap(({ name, proxyOnly }) => (proxyOnly ? name : []));
  const assumptions = guard === undefined ? [] : assumptionsOf(guard);
  const tools = guard === undefined ? [] : listTools(guard).map(({ name }) => name);
  if (!ok) sayNo();
  const search = guard?.flow && searchLeaks(guard);
  const [leak] = search?.leaks ?? [];
  if (options.json)
    return printJson({
      ok,
      tools,
      proxied,
      assumptions,
      leak: search && (firstLeak(guard)?.calls ?? null),
      problems,
      ...guard?.filtered,
    });
  tellProblems(problems);
  for (const { grant, reason } of guard?.filtered.dropped ?? []) tell(`dropped by the profile: ${grant}: ${reason}`);
  for (const { key, reason } of guard?.filtered.ignored ?? []) tell(`ignored by the profile: ${key}: ${reason}`);
  if (search?.complete && leak === undefined) tell(NO_LEAK);
  for (const assumption of assumptions) tell(`assumed: ${assumption}`);
  if (proxied.length > 0) tell(`at the proxy alone: ${proxied.join(", ")}`);
  if (tools.length > 0) print(tools.join("\n"));
}

export function define(command: Command): void {
  withGuardOptions(command)
    .argument("<file...>")
    .option("--strict", "fail on warnings too")
    .option("--pedantic", "fail also on the warnings that --strict passes")
    .option("--json", "print JSON")
    .action(check);
}
