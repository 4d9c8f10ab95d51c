import type { Command } from "commander";
import { invalid } from "../../base/failure.ts";
import { deeperThan, isObject, type Json, parseJson, stringifyJson } from "../../base/json.ts";
import { GUARDFILE_BYTES, MAX_DEPTH } from "../../base/limits.ts";
import { decodeText, printable, quoted } from "../../base/text.ts";
import { declarationOf, driftBetween } from "../../review/capabilities/declaration.ts";
import { readWhole } from "../../system/files.ts";
import { packagePath } from "../../system/package.ts";
import { type GuardOptions, loadGuard, withGuardOptions } from "../load.ts";
import { fail, print, printJson, sayNo, tell } from "../output.ts";

type Options = GuardOptions & { readonly check?: string; readonly json?: boolean };

function readDeclaration(file: string): Json | undefined {
  const bytes = readWhole(file, GUARDFILE_BYTES);
  const value = typeof bytes === "string" ? undefined : parseJson(decodeText(bytes) ?? "");
  if (isObject(value) && !deeperThan(value, MAX_DEPTH)) return value;
  const fault = typeof bytes === "string" ? `cannot be read: ${bytes}` : "is not a declaration";
  return fail(invalid("usage.invalid", `${quoted(file)} ${fault}`, "name a file that `remit capabilities` printed"));
}

function check(actual: Json, file: string, json: boolean | undefined): void {
  const declared = readDeclaration(file);
  if (declared === undefined) return;
  const drift = driftBetween(declared, actual);
  if (drift.length > 0) sayNo();
  if (json) printJson({ ok: drift.length === 0, drift });
  else for (const { change, at, value } of drift) print(printable(`${change}: ${at}: ${stringifyJson(value)}`));
  tell(drift.length === 0 ? "nothing drifted" : "hint: if this is meant, save what the command prints without --check");
}

async function capabilities(files: string[], options: Options): Promise<void> {
  const guard = files.length === 0 ? undefined : await loadGuard(files, options, { quiet: true });
  const actual = files.length === 0 ? readDeclaration(packagePath("capabilities.json")) : guard && declarationOf(guard);
  if (actual === undefined) return;
  return options.check === undefined ? printJson(actual) : check(actual, options.check, options.json);
}

export function define(command: Command): void {
  withGuardOptions(command)
    .argument("[file...]", "guardfiles; with none, remit declares itself")
    .option("--check <json-file>", "compare with a saved declaration, and fail if anything drifted")
    .option("--json", "print the drift as JSON")
    .action(capabilities);
}
