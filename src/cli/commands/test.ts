import type { Command } from "commander";
import { counted, printable } from "../../base/text.ts";
import { located } from "../../compile/report.ts";
import { runExamples } from "../../review/examples.ts";
import { compileFiles, type GuardOptions, withGuardOptions } from "../load.ts";
import { print, printJson, sayNo, tell, tellProblems } from "../output.ts";

async function test(files: string[], options: GuardOptions & { readonly json?: boolean }): Promise<void> {
  const { guard, problems } = await compileFiles(files, options);
  if (guard === undefined) {
    sayNo();
    return options.json ? printJson({ ok: false, passed: 0, failed: 0, problems }) : tellProblems(problems);
  }
  const { passed, failures, untouched } = runExamples(guard);
  const failed = failures.length;
  const shown = located(failures, guard.sources);
  if (failed > 0) sayNo();
  if (options.json) return printJson({ ok: failed === 0, passed, failed, problems: shown, untouched });
  tellProblems(shown);
  if (guard.examples.length === 0) tell("there are no examples; add: test { allows TOOL input=value; refuses TOOL … }");
  const lines = [
    `${counted(guard.examples.length, "example")}: ${passed} passed, ${failed} failed`,
    ...untouched.tools.map((name) => `no example calls ${name}`),
    ...untouched.rules.map(({ text, at }) => `no example is refused by ${at}: ${text}`),
  ];
  print(lines.map(printable).join("\n"));
}

export function define(command: Command): void {
  withGuardOptions(command).argument("<file...>").option("--json", "print JSON").action(test);
}
