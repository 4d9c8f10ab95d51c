import { counted, listed, quoted } from "../base/text.ts";
import { reviewerOf } from "../kinds/reviewers.ts";
import { everyTool, type Guard } from "../model/guard.ts";
import type { Tool } from "../model/tool.ts";

import { searchLeaks } from "./flow/leaks.ts";

/** The `agent` blocks as one, with all that their presets bring. */
export type DescribedAgent = {
  /** `grants` names the routes that a preset brings. */
  readonly presets: readonly { readonly name: string; readonly grants: readonly string[] }[];
  readonly read: readonly string[];
  readonly write: readonly string[];
  readonly env: readonly { readonly name: string; readonly text: string }[];
  readonly passEnv: readonly string[];
  readonly decoys: readonly string[];
  readonly files: readonly { readonly path: string; readonly text: string }[];
};

/** The preset that brought a tool, if one did. */
export const presetOf = ({ agent }: Guard, { at }: Tool): string | undefined =>
  agent?.presets.find((name) => at.file === `remit:${name}`);

export function describeAgent(guard: Guard): DescribedAgent | undefined {
  if (guard.agent === undefined) return undefined;
  const { presets, read, write, env, passEnv, decoys, files } = guard.agent;
  const grantsOf = (preset: string): string[] =>
    everyTool(guard).flatMap((tool) => (presetOf(guard, tool) === preset ? tool.name : []));
  return {
    presets: presets.map((name) => ({ name, grants: grantsOf(name) })),
    read: read.map(({ text }) => text),
    write: write.map(({ text }) => text),
    env: env.map(([name, text]) => ({ name, text })),
    passEnv,
    decoys,
    files: files.map(([path, text]) => ({ path, text })),
  };
}

/** Each goes on from "the agent". */
export function agentFacts({ presets, read, write, env, passEnv, decoys, files }: DescribedAgent): string[] {
  const some = (items: readonly string[], words: (list: string) => string): string[] =>
    items.length === 0 ? [] : [words(listed(items, "and"))];
  return [
    ...presets.map(({ name, grants }) => `has the preset ${name}, which grants ${listed(grants, "and") || "no route"}`),
    ...some(
      write.map(quoted),
      (list) =>
        `reads and writes ${list}, except what \`hide\` names; what git, a client or an editor obeys is read-only`,
    ),
    ...some(read.map(quoted), (list) => `reads ${list}, except what \`hide\` names`),
    ...(read.length + write.length === 0 ? ["sees none of your files"] : []),
    ...some(passEnv, (list) => `gets ${list} from remit's environment`),
    ...some(decoys, (list) => `gets a harmless stand-in as ${list}`),
    ...env.map(({ name, text }) => `has the variable ${name} set to ${quoted(text)}`),
    ...files.map(({ path, text }) => `gets the file ${path} (${counted(Buffer.byteLength(text), "byte")})`),
  ];
}

/** What the guardfile takes on trust, and remit cannot check. */
export function assumptionsOf(guard: Guard): string[] {
  const ofTools = everyTool(guard).flatMap((tool) => reviewerOf(tool).flows(tool).assumed ?? []);
  return guard.flow === undefined ? ofTools : [...ofTools, ...searchLeaks(guard).assumed];
}
