import type { Command } from "commander";
import { describeGuard, renderDescription } from "../../review/describe.ts";
import { type FormatOptions, type GuardOptions, loadGuard, withFormat, withGuardOptions } from "../load.ts";
import { print, printJson } from "../output.ts";

async function describe(files: string[], options: GuardOptions & FormatOptions): Promise<void> {
  const guard = await loadGuard(files, options);
  if (guard === undefined) return;
  const described = describeGuard(guard);
  if (options.format === "json") printJson(described);
  else if (options.format === "text") print(renderDescription(described));
  else print((await import("../../review/page.ts")).describeMarkdown(guard, described));
}

export function define(command: Command): void {
  withFormat(withGuardOptions(command)).argument("<file...>").action(describe);
}
