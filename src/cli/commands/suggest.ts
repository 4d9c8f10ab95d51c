import { resolve } from "node:path";
import type { Command } from "commander";
import { invalid, isRefusal, type Refusal } from "../../base/failure.ts";
import { GUARDFILE_BYTES } from "../../base/limits.ts";
import { relativePath } from "../../base/paths.ts";
import { decodeText } from "../../base/text.ts";
import { DISK } from "../../compile/loader.ts";
import { outlineOf } from "../../compile/outline.ts";
import { type Recompile, renderNotes, suggest } from "../../review/suggest/suggest.ts";
import { Usage } from "../../review/suggest/usage.ts";
import type { State } from "../../state/state.ts";
import { realPath } from "../../system/files.ts";
import { compileFiles, diskWith, type GuardOptions, loadGuard, withGuardOptions, withOpenState } from "../load.ts";
import { fail, print, printJson } from "../output.ts";

type Options = GuardOptions & { readonly json?: boolean };

async function readUsage({ audit }: State): Promise<Usage | Refusal> {
  const usage = new Usage();
  for (let after: number | undefined = 0; after !== undefined; ) {
    const page = await audit.list({ after, limit: 5000 });
    if (isRefusal(page)) return page;
    for (const record of page) usage.add(record);
    after = page.at(-1)?.seq;
  }
  return usage;
}

async function run(file: string, options: Options): Promise<void> {
  const guard = await loadGuard([file], options, { quiet: true });
  if (guard === undefined) return;
  const bytes = await DISK.read(resolve(file), GUARDFILE_BYTES);
  const text = typeof bytes === "string" ? undefined : decodeText(bytes);
  if (text === undefined || typeof bytes === "string" || bytes.includes(0))
    return fail(invalid("file.encoding", "a patch can be made only for a UTF-8 file", "save the guardfile as UTF-8"));
  const usage = await withOpenState(options.state, readUsage);
  if (isRefusal(usage)) return fail(usage);

  const recompile: Recompile = (changed) =>
    compileFiles([file], options, { profile: guard.profile, sources: diskWith(realPath(file), changed) });
  const subject = { guard, name: file, text, outline: outlineOf(text) };
  const found = await suggest(subject, relativePath(".", file), usage, recompile);
  // The compiler drops a byte order mark, and a patch of the first line must have it.
  const marked = bytes[0] === 0xef && bytes[1] === 0xbb;
  const patch = marked ? found.patch.replace(/^(@@ -1,.*\n[ -])/m, "$1\ufeff") : found.patch;
  if (options.json) return printJson({ ...found, patch });
  print(renderNotes(found, file));
  // A patch must keep the file's own line ends, which only a terminal does without.
  if (process.stdout.isTTY) print(patch);
  else process.stdout.write(patch);
}

export function define(command: Command): void {
  withGuardOptions(command)
    .argument("<file>")
    .option("--json", "print JSON")
    .addHelpText("after", "\nNothing is changed. To take the patch: remit suggest FILE | git apply")
    .action(run);
}
