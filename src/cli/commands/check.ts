import type { Command } from "commander";
import { located } from "../../compile/report.ts";
import { listTools } from "../../decide/listing.ts";
import { failingExamples } from "../../review/examples.ts";
import { warningsFor } from "../../review/warnings/index.ts";
import { compileFiles, type GuardOptions, withGuardOptions } from "../load.ts";
import { print, printJson, sayNo, tell, tellProblems } from "../output.ts";

type Options = GuardOptions & { readonly strict?: boolean; readonly json?: boolean };

async function check(files: string[], options: Options): Promise<void> {
  const { guard, problems: compiling } = await compileFiles(files, options);
  const problems = [
    ...compiling,
    ...(guard ? located([...warningsFor(guard), ...failingExamples(guard)], guard.sources) : []),
  ];
  const ok = guard !== undefined && !problems.some(({ severity }) => severity === "error" || options.strict);
  const tools = guard === undefined ? [] : listTools(guard).map(({ name }) => name);
  if (!ok) sayNo();
  if (options.json) return printJson({ ok, tools, problems, ...guard?.filtered });
  tellProblems(problems);
  for (const { grant, reason } of guard?.filtered.dropped ?? []) tell(`dropped by the profile: ${grant}: ${reason}`);
  for (const { key, reason } of guard?.filtered.ignored ?? []) tell(`ignored by the profile: ${key}: ${reason}`);
  if (tools.length > 0) print(tools.join("\n"));
}

export function define(command: Command): void {
  withGuardOptions(command)
    .argument("<file...>")
    .option("--strict", "fail on warnings too")
    .option("--json", "print JSON")
    .action(check);
}
