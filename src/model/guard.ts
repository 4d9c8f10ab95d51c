import { basename } from "node:path";
import type { Glob } from "../base/glob.ts";
import type { JsonObject } from "../base/json.ts";
import type { Span } from "../base/problem.ts";
import type { Upstream } from "../kinds/mcp/types.ts";
import type { Agent } from "./agent.ts";
import type { Surface } from "./caller.ts";
import type { Flow } from "./flow.ts";
import type { Profile } from "./profile.ts";
import type { ExactSet } from "./rules.ts";
import type { Tool } from "./tool.ts";
import type { Value } from "./value.ts";

/** A name that refuses, and says why: `never`, `cannot` or `withhold`. */
export type Denial = {
  readonly name: string;
  readonly words: readonly string[];
  readonly message: string;
  readonly alternative?: string;
  /** A `withhold` is listed to the agent; other denials are not. */
  readonly listed: boolean;
  readonly at: Span;
};

/** One glob of a `hide` node. `except` are that node's exceptions, which take nothing out of any other. */
export type Hidden = {
  readonly glob: Glob;
  readonly except?: readonly Glob[];
  readonly trusted: boolean;
  readonly at: Span;
};

/** Paths that nothing shows or changes, whatever a grant says. */
export type Hiding = {
  /** File globs, relative to every root. */
  readonly globs: readonly Hidden[];
  /** Absolute paths, links resolved, with all below them: the state folder and every `file` value source. */
  readonly secret: readonly string[];
  /** Absolute paths, links resolved, that may be read and never written: the policy's files, and its programs. */
  readonly unwritable: readonly string[];
  /** Absent paths that a program would run in its script's place. No file tool creates one; a sandbox cannot cover them. */
  readonly shadows: readonly string[];
  /** Absolute paths that no file tool writes: remit's own code, and under `protectsSettings` what links and git name. */
  readonly obeyed: readonly string[];
  /** The folders that `globs` are read from, whichever tool asks. */
  readonly roots: readonly string[];
  /** The folders in which some tool or sandbox may write. */
  readonly writable: readonly string[];
  /** Under a service profile `.git` is always hidden, since CI leaves a token in its config. */
  readonly hidesGit: boolean;
  /** Where there is an agent, and under `serve --for`, no tool may write what git, a client or an editor obeys. */
  readonly protectsSettings: boolean;
};

/** One line of a `test` block. */
export type Example = {
  /** `remembers` has a remembered set's name as its `tool`, and the values as `args.args`. */
  readonly expects: "allows" | "asks" | "refuses" | "remembers";
  /** The lines of one `sequence` have the same, and share a session. */
  readonly sequence?: Span;
  readonly tool: string;
  readonly args: JsonObject;
  readonly code?: string;
  /** The surface that the call is taken to come from. */
  readonly from: Surface;
  readonly at: Span;
};

export type Resource = {
  readonly name: string;
  readonly uri: string;
  readonly text: string;
  readonly mimeType: string;
  readonly title?: string;
  readonly description?: string;
  readonly priority?: number;
  readonly audience?: readonly string[];
};

export type Prompt = {
  readonly name: string;
  readonly text: string;
  readonly title?: string;
  readonly description?: string;
  readonly arguments: readonly Readonly<{ name: string; title?: string; description?: string; required: boolean }>[];
};

export type Icon = { readonly src: string; readonly mimeType?: string; readonly sizes?: readonly string[] };
export type AcceptedRisk = { readonly id: string; readonly pattern: string; readonly why: string };

/** What a profile left out of untrusted files. It names keys and reasons, never values. */
export type Filtered = {
  readonly ignored: readonly { readonly key: string; readonly reason: string }[];
  readonly dropped: readonly { readonly grant: string; readonly reason: string }[];
};

/** Guardfiles and a profile, compiled. Immutable data. */
export type Guard = {
  /** The server's name: the first file's, less its endings. */
  readonly name: string;
  readonly description: string;
  readonly instructions: string;
  /** SHA-256 over everything that the compiler read, and the profile. */
  readonly digest: string;
  /** The profile that it was compiled under. */
  readonly profile: Profile;
  /** The absolute folders of the files that were named. */
  readonly folders: readonly string[];
  /** The text of each trusted guardfile that was read, by the name that spans use. */
  readonly sources: ReadonlyMap<string, string>;
  /** Sorted by name. */
  readonly tools: ReadonlyMap<string, Tool>;
  /** Never listed, and reached only from inside: a grant that an action replaces, an upstream's resources. */
  readonly inner: ReadonlyMap<string, Tool>;
  /** For each upstream, the call that asks it for its tools. */
  readonly discovery: ReadonlyMap<string, Tool>;
  readonly denials: ReadonlyMap<string, Denial>;
  readonly sets: ReadonlyMap<string, ExactSet>;
  readonly hiding: Hiding;
  readonly agent?: Agent;
  /** Absent where there is no rule across calls. No session is kept then. */
  readonly flow?: Flow;
  /** Every value that a call may read, the profile's among them. */
  readonly values: readonly Value[];
  readonly upstreams: readonly Upstream[];
  readonly resources: readonly Resource[];
  readonly prompts: readonly Prompt[];
  readonly icons: readonly Icon[];
  readonly examples: readonly Example[];
  readonly acceptedRisks: readonly AcceptedRisk[];
  readonly filtered: Filtered;
};

/** The tool that a step, or a record, names. An inner tool stands in for a listed one of its name. */
export function findTool({ inner, tools }: Pick<Guard, "tools" | "inner">, name: string): Tool | undefined {
  return inner.get(name) ?? tools.get(name);
}

/** Unlisted tools too: an action's steps and an upstream's resources are reached through them. */
export function everyTool(guard: Pick<Guard, "tools" | "inner">): Tool[] {
  return [...guard.tools.values(), ...guard.inner.values()];
}

/** The tools that can be called by name. */
export function callableTools({ tools }: Pick<Guard, "tools">): Tool[] {
  return [...tools.values()].filter(({ proxyOnly }) => !proxyOnly);
}

/** A guardfile's name, less its folder and its endings. */
export const guardNameOf = (path: string): string => basename(path).replace(/(\.mcp|\.guardfile)?\.kdl$/, "");
