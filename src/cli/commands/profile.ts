import { dirname } from "node:path";
import type { Command } from "commander";
import { applyToConfig, CONFIG_BOUNDS, tooLarge } from "../../allowlists/config.ts";
import { readRootsFault } from "../../allowlists/paths.ts";
import { loadLeafTable } from "../../allowlists/table-file.ts";
import { invalid } from "../../base/failure.ts";
import { isObject, parseJson } from "../../base/json.ts";
import { listed, quoted } from "../../base/text.ts";
import { readWhole } from "../../system/files.ts";
import { repeated } from "../load.ts";
import { fail, printJson, sayNo, tell, tellProblems } from "../output.ts";

type Options = { readonly caller?: string; readonly readRoot?: readonly string[] };

async function apply(tableFile: string, configFile: string, options: Options): Promise<void> {
  const caller = parseJson(options.caller ?? "{}");
  if (!isObject(caller))
    return fail(
      invalid("usage.invalid", "--caller is not a JSON object", `write: --caller '{"safety":{"maxFiles":100}}'`),
    );
  const roots = options.readRoot && { roots: options.readRoot, beside: dirname(configFile) };
  const unfit = roots && readRootsFault(roots.roots);
  if (unfit !== undefined) return fail(invalid("usage.invalid", unfit, "give --read-root the repository's folder"));
  const { table, problems } = await loadLeafTable(tableFile);
  tellProblems(problems);
  if (table === undefined) return sayNo();
  const bytes = readWhole(configFile, CONFIG_BOUNDS.bytes);
  if (typeof bytes === "string" && bytes !== "too-large")
    return fail(invalid("usage.invalid", `${quoted(configFile)} cannot be read: ${bytes}`, "name a JSON or YAML file"));
  const applied = bytes === "too-large" ? tooLarge(table) : await applyToConfig(table, bytes, caller, roots);
  if (!applied.ok) sayNo();
  printJson(applied);
  for (const { key, reason, hint } of applied.diagnostics)
    if (hint !== undefined) tell(`${key || configFile}: error[${reason}]: ${hint}`);
  const { notEnforced, links } = applied.coverage;
  if (notEnforced.length > 0)
    tell(`note: remit does not enforce ${listed(notEnforced, "or")}; the program that uses this config must`);
  if (applied.ok && links === "not-analyzed" && table.leaves.some(({ type }) => type === "path" || type === "glob"))
    tell("note: paths were checked as text; --read-root DIR also refuses links that lead out of DIR");
}

export function define(command: Command): void {
  command
    .command("apply")
    .description("print what a leaf table lets through from an untrusted config")
    .argument("<table>", "a leaf table, in KDL")
    .argument("<config>", "a JSON or YAML file")
    .option("--caller <json>", "your own settings, which the config is combined with")
    .option("--read-root <dir>", "refuse a path that leaves it by a link; may be repeated", repeated)
    .option("--json", "print JSON (it always does)")
    .action(apply);
}
