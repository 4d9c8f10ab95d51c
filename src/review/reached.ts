import type { Launch } from "../kinds/command/types.ts";
import { kindOf } from "../kinds/policies.ts";
import type { Guard } from "../model/guard.ts";
import type { Reach } from "../model/reach.ts";
import type { Effect, Tool } from "../model/tool.ts";
import type { Source } from "../model/value.ts";

/** Where a program starts, and what it is given. */
export type Setting = Pick<Launch, "cwd" | "passEnv" | "sandbox">;

/** Something that a tool can touch. */
export type Reached<K extends Reach["kind"] = Reach["kind"]> = {
  readonly tool: Tool;
  readonly reach: Extract<Reach, { kind: K }>;
  /** Of the program, if the tool starts one. */
  readonly setting?: Setting;
};

function settingOf(effect: Effect): Setting | undefined {
  if (effect.kind === "command") return effect;
  return effect.kind === "upstream" && effect.upstream.server.transport === "stdio"
    ? effect.upstream.server
    : undefined;
}

/** Unlisted tools too: an action's steps and an upstream's resources are reached through them. */
export function everyTool(guard: Guard): Tool[] {
  return [...guard.tools.values(), ...guard.inner.values()];
}

export function reached<K extends Reach["kind"]>(guard: Guard, kind: K): Reached<K>[] {
  return everyTool(guard).flatMap((tool) =>
    kindOf(tool.effect)
      .reaches(tool.effect)
      .filter((reach): reach is Extract<Reach, { kind: K }> => reach.kind === kind)
      .map((reach) => ({ tool, reach, setting: settingOf(tool.effect) })),
  );
}

/** Every place that a value may be read from: the guardfiles' own, and the profile's for the origins that they use. */
export function valueSources(guard: Guard): Source[] {
  const used = new Set(reached(guard, "host").flatMap(({ tool, reach }) => (tool.trusted ? [] : reach.origin)));
  const attached = guard.profile.origins
    .filter(({ origin }) => used.has(origin))
    .flatMap(({ auth }) => [...auth.headers.flatMap(([, parts]) => parts), ...auth.query.map(([, value]) => value)]);
  return [...guard.values, ...attached].flatMap((value) => (typeof value === "string" ? [] : value.sources));
}

export function isFileSource({ provider, exec }: Source): boolean {
  return provider === "file" && exec === undefined;
}

/** Every file and folder that a guard would use at run time, as an absolute path. */
export function pathsNamedBy(guard: Guard): string[] {
  const settings = everyTool(guard).flatMap(({ effect }) => settingOf(effect) ?? []);
  const mounts = settings.flatMap(({ sandbox }) => [sandbox?.filesystem?.read, sandbox?.filesystem?.write].flat());
  return [
    ...reached(guard, "folder").map(({ reach }) => reach.root),
    ...valueSources(guard).flatMap((source) => (isFileSource(source) ? source.address : [])),
    ...settings.flatMap(({ cwd }) => cwd ?? []),
    ...mounts.flatMap((mount) => mount?.path ?? []),
  ];
}
