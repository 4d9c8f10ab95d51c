import { basename } from "node:path";
import { blocked, isRefusal, type Refusal } from "../base/failure.ts";
import type { JsonObject } from "../base/json.ts";
import { quoted } from "../base/text.ts";
import { checkForProgram } from "../gate/capability/files.ts";
import type { Means } from "../gate/capability/index.ts";
import type { CommandRequest, Launch } from "../kinds/command/types.ts";
import type { Invocation } from "../system/process.ts";
import { digestOf, findProgram, isFolder } from "../system/programs.ts";
import type { ProcessResult } from "../system/run.ts";

/** A program that has ended, with what its sandbox has to say. */
export type Finished = ProcessResult & { readonly coverage: JsonObject };

async function environmentOf({ env, passEnv }: Launch, means: Means): Promise<Map<string, string> | Refusal> {
  const made = new Map<string, string>();
  for (const name of passEnv) {
    const value = process.env[name];
    if (value !== undefined) made.set(name, value);
  }
  for (const [name, template] of env) {
    const value = await means.fill(template);
    if (isRefusal(value)) return value;
    made.set(name, value);
  }
  return made;
}

/** Makes the checks that need the disk, and gives the program to run. */
export async function prepare(request: CommandRequest, means: Means): Promise<Invocation | Refusal> {
  const { argv, cwd, paths, embedded } = request;
  for (const { scope, path } of paths) {
    const refusal = checkForProgram(means.guard, scope, path);
    if (refusal !== undefined) return refusal;
  }
  const env = await environmentOf(request, means);
  if (isRefusal(env)) return env;
  const path = await locate(request, env.get("PATH"));
  if (isRefusal(path)) return path;
  return { argv: [path, ...argv], cwd, env: Object.fromEntries(env), reads: embedded.map((file) => file.path) };
}

/** Has `run` run the program, inside the sandbox if there is one. */
export async function launch(
  program: Invocation,
  { sandbox }: Launch,
  means: Means,
  run: (program: Invocation) => Promise<ProcessResult>,
): Promise<Finished | Refusal> {
  if (sandbox === undefined) return { ...(await run(program)), coverage: {} };
  const { confine } = await import("./sandbox/confine.ts");
  const confined = await confine(program, sandbox, means);
  if (isRefusal(confined)) return confined;
  let ran: ProcessResult;
  try {
    ran = await run(confined.program);
  } finally {
    await confined.release();
  }
  const concluded = confined.conclude();
  return isRefusal(concluded) ? concluded : { ...ran, ...concluded };
}

async function checkDigests({ sha256, embedded }: Launch, path: string): Promise<Refusal | undefined> {
  if (sha256 !== undefined && (await digestOf(path)) !== sha256) {
    const message = `the program ${quoted(basename(path))} is not the one that sha256= pins`;
    return blocked("program.changed", message, "check why it changed, then pin the new digest");
  }
  for (const file of embedded) {
    if ((await digestOf(file.path)) === file.sha256) continue;
    const message = `the embedded file ${quoted(basename(file.path))} has changed since remit read it`;
    return blocked("program.changed", message, "check why it changed, then start remit again");
  }
  return undefined;
}

export function programMissing(bin: string): Refusal {
  const program = basename(bin);
  const message = `the program ${quoted(program)} was not found, or may not be run`;
  return blocked("program.missing", message, "install it, or give its path in the guardfile", { program });
}

/** The program's file, if it can start. It changes nothing and reads no secret, so `remit doctor` asks it too. */
export async function locate(launch: Launch, searchPath?: string): Promise<string | Refusal> {
  if (launch.cwd !== undefined && !isFolder(launch.cwd))
    return blocked(
      "program.no-cwd",
      "the command's cwd is not a folder",
      "create it, or change `cwd` in the guardfile",
    );
  const path = findProgram(launch.bin, searchPath);
  return path === undefined ? programMissing(launch.bin) : ((await checkDigests(launch, path)) ?? path);
}
