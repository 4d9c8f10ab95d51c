import type { Failure, Refusal } from "../base/failure.ts";
import type { Json, JsonObject } from "../base/json.ts";
import type { conform } from "../base/schema/conform.ts";
import type { DocumentPart } from "../decide/document.ts";
import type { Caller } from "../model/caller.ts";
import { everyTool, findTool, type Guard } from "../model/guard.ts";
import type { Redirect } from "../model/outcome.ts";
import type { FixedProgram } from "../model/program.ts";
import type { RawClaim, RawReply, RawRequest, Unread } from "../model/raw.ts";
import type { Reach } from "../model/reach.ts";
import type { Tool } from "../model/tool.ts";
import { actionPolicy } from "./action/policy/index.ts";
import { commandPolicy } from "./command/policy/index.ts";
import { filePolicy } from "./file/policy/index.ts";
import { gitPolicy } from "./git/policy/index.ts";
import { gitRemotePolicy } from "./git-remote/policy/index.ts";
import { httpPolicy } from "./http/policy/index.ts";
import { infoPolicy } from "./info/policy.ts";
import { mcpPolicy } from "./mcp/policy/index.ts";
import { routePolicy } from "./route/policy/index.ts";
import { sqlPolicy } from "./sql/policy.ts";
import { tunnelPolicy } from "./tunnel/policy.ts";
import type { Effect, Kind, KindRule, Request } from "./types.ts";
import { webPolicy } from "./web/policy.ts";

/** A call whose arguments have passed the tool's schema. */
export type Planning<K extends Kind = Kind> = {
  readonly guard: Guard;
  readonly caller: Caller;
  readonly tool: Tool<K>;
  readonly args: JsonObject;
};

/** What follows a redirect: arguments to decide afresh, or a request that the wrap allows outright. */
export type Hop<K extends Kind = Kind> = { readonly args: JsonObject } | { readonly request: Request<K> };

/** The pure part of a kind. Every member is required; `null` says that the kind has no such thing. */
export type Policy<K extends Kind = Kind> = {
  /** Completes the template. The tool's rules are checked afterwards. */
  plan(call: Planning<K>): Request<K> | Refusal;
  /** The kind's own rules. They are checked against the planned request, which is what will be sent. */
  readonly rules: {
    check(rule: KindRule<K>, request: Request<K>, call: Planning<K>): Refusal | undefined;
    words(rule: KindRule<K>): string;
    /** What these rules judge in a request, where the record should keep it. */
    bound?(request: Request<K>): Refusal["bound"];
  } | null;
  readonly redirect: ((to: Redirect, request: Request<K>, call: Planning<K>) => Hop<K> | Refusal) | null;
  /** The inputs to change for the page that a reply points to, with null for one to leave out; or why none can ask for it. */
  readonly nextPage: ((to: Redirect, request: Request<K>, call: Planning<K>) => JsonObject | string) | null;
  /** Completes the tools whose schemas a discovery call has found. A refusal says why one cannot be completed. */
  readonly define: ((tools: readonly Tool<K>[], found: Json) => Map<string, Tool | Refusal>) | null;
  /** Reads a raw request back into a call. */
  readonly proxy: {
    claim(effect: Effect<K>, request: RawRequest): RawClaim | undefined;
    /** `body` is as much of the body as the claim needs. */
    read(tool: Tool<K>, request: RawRequest, body: Uint8Array): { readonly args: JsonObject } | Unread;
    /** A refusal in the client's own protocol, where it would not show the usual one: the parts that differ. */
    refuse(tool: Tool<K>, failure: Failure, body: Uint8Array): Partial<RawReply> | undefined;
  } | null;
  /** For calls that are written in a query language. */
  readonly document: {
    /** The operations in the call, each of which must meet a condition by itself. Absent for a tool with no document. */
    parts(call: Planning<K>): readonly DocumentPart[] | undefined;
    /** Whether a document that the guardfile spells out has these arguments side by side. */
    hasArguments(effect: Effect<K>, names: readonly string[]): boolean;
    /** A result under the names of its fields, whatever the document called them. A field that it asks for twice makes two. */
    byField(call: Planning<K>, data: Json): readonly Json[];
  } | null;
  /** Everything that any call of the tool can touch. */
  reaches(effect: Effect<K>): readonly Reach[];
  /** What this request will touch. Its capability reaches nothing else. */
  touches(request: Request<K>): readonly Reach[];
  /** The names of the tools that it calls: those that it names itself, and those that it finds in `guard`. */
  steps(effect: Effect<K>, guard?: Pick<Guard, "tools">): readonly string[];
  /** The inputs that are sent in a URL, a header or a placeholder: where, under which name, and how they are spelt. */
  parameters(effect: Effect<K>): readonly Readonly<{ input: string; name: string; in: string; style?: string }>[];
  /** Checks a call's arguments, where the schema is another program's and not remit's own. */
  readonly conform: typeof conform | null;
  /** Whether its result is an MCP server's own, and not wrapped in `{coverage, result}`. */
  readonly relaysResult: boolean;
  /** What its entry in `tools/list` has beside the usual. */
  listed(tool: Tool<K>): JsonObject & { readonly annotations?: JsonObject };
  /** One line for the audit record: never a body, a query value or a secret. */
  target(request: Request<K>): string;
  /** The whole request, for a dry run and for a person who approves it. Secrets appear as references. */
  show(request: Request<K>): JsonObject;
  /** What the tool does, in plain words: `GET https://host/path`. */
  words(effect: Effect<K>): string;
};

const POLICIES: { readonly [K in Kind]: Policy<K> } = {
  http: httpPolicy,
  command: commandPolicy,
  git: gitPolicy,
  file: filePolicy,
  web: webPolicy,
  mcp: mcpPolicy,
  sql: sqlPolicy,
  action: actionPolicy,
  info: infoPolicy,
  route: routePolicy,
  "git-remote": gitRemotePolicy,
  tunnel: tunnelPolicy,
};

export const policyOf = ({ effect }: Tool): Policy => POLICIES[effect.kind] as Policy;
export const reachesOf = (tool: Tool): readonly Reach[] => policyOf(tool).reaches(tool.effect);
export const fetchesWeb = (tool: Tool): boolean =>
  tool.shaping.webContent ?? reachesOf(tool).some((reach) => reach.kind === "host" && reach.web);
export const wordsOf = (tool: Tool): string => policyOf(tool).words(tool.effect);

/** Whether a key with nobody watching can start it and choose its program's arguments, as `read-only` allows. */
export const runsFreeUnwatched = (tool: Tool): boolean =>
  tool.trait === "reads" &&
  tool.controls.confirm === undefined &&
  reachesOf(tool).some((reach) => reach.kind === "program" && reach.freeArguments);

/** The tools that `tool` calls as its steps. */
export function stepsOf(guard: Pick<Guard, "tools" | "inner">, tool: Tool): Tool[] {
  return policyOf(tool)
    .steps(tool.effect, guard)
    .flatMap((name) => findTool(guard, name) ?? []);
}

/** Whether a tool is made of steps that its guardfile names, as an action is. */
export const hasSteps = (tool: Tool): boolean => policyOf(tool).steps(tool.effect).length > 0;

/** Every program that a guard can start: its tools', its upstreams' and its providers'. */
export function programsOf(guard: Pick<Guard, "tools" | "inner" | "discovery" | "values">): FixedProgram[] {
  const reaches = [...everyTool(guard), ...guard.discovery.values()].flatMap(reachesOf);
  const sources = guard.values.flatMap((value) => value.sources);
  const providers = sources.flatMap(({ exec, address }) => (exec ? { ...exec, argv: [...exec.argv, address] } : []));
  return [...reaches.filter((reach) => reach.kind === "program"), ...providers];
}
