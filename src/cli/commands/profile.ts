import type { Command } from "commander";
import { applyToConfig, CONFIG_BOUNDS, tooLarge } from "../../allowlists/config.ts";
import { loadLeafTable } from "../../allowlists/table-file.ts";
import { invalid } from "../../base/failure.ts";
import { isObject, parseJson } from "../../base/json.ts";
import { quoted } from "../../base/text.ts";
import { readWhole } from "../../system/files.ts";
import { fail, printJson, sayNo, tell, tellProblems } from "../output.ts";

async function apply(tableFile: string, configFile: string, options: { readonly caller?: string }): Promise<void> {
  const caller = parseJson(options.caller ?? "{}");
  if (!isObject(caller))
    return fail(
      invalid("usage.invalid", "--caller is not a JSON object", `write: --caller '{"safety":{"maxFiles":100}}'`),
    );
  const { table, problems } = await loadLeafTable(tableFile);
  tellProblems(problems);
  if (table === undefined) return sayNo();
  const bytes = readWhole(configFile, CONFIG_BOUNDS.bytes);
  if (typeof bytes === "string" && bytes !== "too-large")
    return fail(invalid("usage.invalid", `${quoted(configFile)} cannot be read: ${bytes}`, "name a JSON or YAML file"));
  const applied = bytes === "too-large" ? tooLarge(table) : await applyToConfig(table, bytes, caller);
  if (!applied.ok) sayNo();
  printJson(applied);
  for (const { key, reason, hint } of applied.diagnostics)
    if (hint !== undefined) tell(`${key || configFile}: error[${reason}]: ${hint}`);
}

export function define(command: Command): void {
  command
    .command("apply")
    .description("print what a leaf table lets through from an untrusted config")
    .argument("<table>", "a leaf table, in KDL")
    .argument("<config>", "a JSON or YAML file")
    .option("--caller <json>", "your own settings, which the config is combined with")
    .option("--json", "print JSON (it always does)")
    .action(apply);
}
