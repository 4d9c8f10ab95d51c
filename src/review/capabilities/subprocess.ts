import { isAbsolute } from "node:path";
import type { Guard } from "../../model/guard.ts";
import { confinesFiles, sandboxWords } from "../../model/sandbox.ts";
import { type Reached, reached, valueSources } from "../reached.ts";
import { distinct, portable } from "./wording.ts";

type Spawn = { readonly bin: string; readonly how: string; readonly why: string };

function commandLine(guard: Guard, argv: readonly string[]): string {
  const words = argv.map((word) => (isAbsolute(word) ? portable(guard, word) : word));
  return words.map((word) => (/^[^\s"']+$/.test(word) ? word : JSON.stringify(word))).join(" ");
}

function spawnOf(guard: Guard, { tool, reach, setting }: Reached<"program">): Spawn {
  const clauses = [
    commandLine(guard, [reach.bin, ...reach.argv]),
    ...(reach.freeArguments ? ["then arguments of the caller's, as the tool's rules allow"] : []),
    ...(setting?.cwd === undefined ? [] : [`in the folder ${portable(guard, setting.cwd)}`]),
    setting?.sandbox === undefined ? "with no sandbox" : sandboxWords(setting.sandbox),
  ];
  return { bin: portable(guard, reach.bin), how: clauses.join("; "), why: `the tool ${tool.name}` };
}

function providers(guard: Guard): Spawn[] {
  return valueSources(guard).flatMap(({ provider, address, exec }) => {
    if (exec === undefined) return [];
    const how = `${commandLine(guard, [...exec.argv, address])}; with no sandbox`;
    return { bin: portable(guard, exec.argv[0] ?? ""), how, why: `the provider ${provider} reads a value` };
  });
}

/** What remit starts to build a sandbox around a program. */
function sandboxHelpers(guard: Guard): Spawn[] {
  const sandboxes = reached(guard, "program").flatMap(({ setting }) => setting?.sandbox ?? []);
  const helper = (bin: string, why: string): Spawn => ({ bin, how: "with arguments that remit makes", why });
  return sandboxes.flatMap(({ resources, network }) => [
    helper("bwrap", "builds the sandbox"),
    helper("unshare", "takes the network away where bubblewrap cannot"),
    helper("/bin/sh", "runs remit's own trial of a sandbox mechanism"),
    ...(resources ? [helper("prlimit", "bounds a sandboxed program's resources")] : []),
    ...(network.allow.length > 0 ? [helper("node", "relays a sandboxed program's allowed connections")] : []),
  ]);
}

/** The programs that can do whatever the user who runs remit can. */
export function unconfinedPrograms(guard: Guard): string[] {
  const loose = reached(guard, "program").filter(
    ({ setting }) => !(confinesFiles(setting?.sandbox) && setting?.sandbox?.network.required),
  );
  return [...loose.map(({ reach }) => portable(guard, reach.bin)), ...providers(guard).map(({ bin }) => bin)];
}

export function subprocessOf(guard: Guard): { spawns: Spawn[]; method: string } {
  const tools = reached(guard, "program").map((program) => spawnOf(guard, program));
  const spawns = distinct([...tools, ...providers(guard), ...sandboxHelpers(guard)]);
  const method =
    spawns.length === 0
      ? "No program is started."
      : "An argument list and never a shell of remit's; a small fixed environment; bounded time and output.";
  return { spawns, method };
}
