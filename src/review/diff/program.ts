import { showDuration, showSize } from "../../base/limits.ts";
import { isWithin } from "../../decide/ceiling.ts";
import type { Guard } from "../../model/guard.ts";
import { type FilesystemNeed, type Sandbox, type SandboxPath, sandboxWords } from "../../model/sandbox.ts";
import { byField, type Comparers, SKIP } from "./alike.ts";
import { brief, type Finding, narrower, shown, wider } from "./change.ts";
import { placeIn } from "./path-gaps.ts";
import { compareBound, compareList } from "./values.ts";

function comparePaths(verb: string, before: readonly SandboxPath[], after: readonly SandboxPath[]): Finding[] {
  const beyond = (these: typeof before, those: typeof before): string[] =>
    these.filter(({ path }) => !those.some((other) => isWithin(other.path, path))).map(({ text }) => shown(text));
  return [
    ...beyond(after, before).map((text) => wider("scope", `now also ${verb} ${text} from its sandbox`)),
    ...beyond(before, after).map((text) => narrower("scope", `no longer ${verb} all of ${text} from its sandbox`)),
  ];
}

export const visiblePaths = ({ read, write }: FilesystemNeed): SandboxPath[] => [...read, ...write];

function compareNeed<T extends { readonly required: boolean; readonly at: unknown }>(
  what: string,
  before: T | undefined,
  after: T | undefined,
  comparers: Comparers<T>,
): Finding[] {
  if (after === undefined) return [wider("scope", `no longer has its ${what} confined`)];
  if (before === undefined) return [narrower("scope", `now has its ${what} confined`)];
  const required = (): Finding[] => [
    after.required
      ? narrower("scope", `no longer runs where its ${what} cannot be confined`)
      : wider("scope", `now also runs where its ${what} cannot be confined`),
  ];
  return byField("its sandbox", before, after, { ...comparers, required });
}

export function compareSandbox(before: Sandbox | undefined, after: Sandbox | undefined): Finding[] {
  if (after === undefined) return [wider("tool", "no longer runs in a sandbox")];
  if (before === undefined) return [narrower("tool", `now runs ${brief(sandboxWords(after))}`)];
  return byField("its sandbox", before, after, {
    filesystem: (was, now) => [
      ...(was && now ? comparePaths("reads", visiblePaths(was), visiblePaths(now)) : []),
      ...compareNeed("files", was, now, { read: SKIP, write: (a, b) => comparePaths("writes", a, b) }),
    ],
    network: (was, now) =>
      compareNeed("network", was, now, {
        allow: (a, b) => compareList("destination", a, b, (endpoint) => `connects to ${shown(endpoint)}`),
      }),
    resources: (was, now) =>
      compareNeed("resources", was, now, {
        memoryBytes: compareBound("memory", showSize),
        cpuSeconds: compareBound("CPU", (seconds) => showDuration(seconds * 1000)),
        fileBytes: compareBound("a file's size", showSize),
      }),
  });
}

type Started = { readonly cwd?: string; readonly passEnv: readonly string[]; readonly sandbox?: Sandbox };

/** What a command and a stdio upstream have in common. */
export function launchComparers(guard: Guard): Comparers<Started> {
  const folder = (cwd: string | undefined): string => (cwd === undefined ? "remit's own folder" : placeIn(guard, cwd));
  return {
    cwd: (was, now) => [wider("scope", `now starts in ${folder(now)}, not ${folder(was)}`)],
    passEnv: (was, now) => compareList("destination", was, now, (name) => `gets the variable ${shown(name)}`),
    sandbox: compareSandbox,
  };
}
