import { basename } from "node:path";
import { type JsonObject, own } from "../base/json.ts";
import { printable } from "../base/text.ts";
import { isVariableName } from "../compile/program.ts";
import { toolName } from "../kinds/mcp/policy/define.ts";
import type { Discovered } from "../kinds/mcp/types.ts";
import { kdlString } from "../review/kdl.ts";
import { gapLine } from "./tools-to-come.ts";

const SUMMARY_CHARACTERS = 100;

export function isUrl([first = "", ...rest]: readonly string[]): boolean {
  return rest.length === 0 && /^https?:\/\//.test(first);
}

function nameFor(target: readonly string[]): string {
  const [first = ""] = target;
  const launcher = /^(npx|uvx|bunx|node|python[\d.]*)$/.test(basename(first));
  const program = (launcher && target.slice(1).find((word) => !word.startsWith("-"))) || first;
  const pieces = program.split("/").map((piece) => piece.replace(/[.@].*/, ""));
  const telling = pieces.findLast((piece) => !/^(index|main|cli|dist|build|src|bin|)$/.test(piece)) ?? "";
  const name = isUrl(target) && URL.canParse(first) ? new URL(first).hostname : telling;
  return name.replace(/[^\w-]+/g, "-") || "upstream";
}

/** The variables that hold a server's credentials: `--env NAME`, and `--header HEADER=NAME`. Or a login. */
export type Credentials = Readonly<{ env?: readonly string[]; header?: readonly string[]; oauth?: boolean }>;

/** What is wrong with them, if anything. No message repeats one, as it may be the secret itself, given by mistake. */
export function credentialsFault(
  target: readonly string[],
  { env = [], header = [] }: Credentials,
): string | undefined {
  const isSet = (name: string | undefined): boolean => isVariableName(name ?? "") && Boolean(process.env[name ?? ""]);
  if (!env.every(isSet)) return "--env takes the name of a variable that is set here, not its value";
  if (!header.every((one) => isSet(/^[^=]+=(.*)$/.exec(one)?.[1])))
    return "--header takes HEADER=NAME, where NAME is a variable that is set here";
  if (isUrl(target))
    return env.length > 1 ? "a URL takes one --env, for its bearer token; give others with --header" : undefined;
  return header.length > 0 ? "--header is for a URL; give a command its variables with --env" : undefined;
}

function serverLines(target: readonly string[], { env = [], header = [], oauth }: Credentials): string[] {
  const [first = "", ...argv] = target;
  const value = (name = ""): string => `{ value env ${kdlString(name)} }`;
  const line = (name: string): string => `${isUrl(target) ? "auth bearer" : `env ${kdlString(name)}`} ${value(name)}`;
  const headers = header
    .map((one) => one.split("="))
    .map(([key = "", name]) => `header ${kdlString(key)} ${value(name)}`);
  const given = [...[...new Set(env)].map(line), ...headers, ...(oauth ? ["auth oauth"] : [])];
  const address = isUrl(target)
    ? [`url ${kdlString(first)}`]
    : [`command ${kdlString(first)}`, ...(argv.length === 0 ? [] : [`argv ${argv.map(kdlString).join(" ")}`])];
  const inner = [...address, ...(given.length === 0 ? [`// ${line("TOKEN")}`] : given)];
  return [`mcp ${isUrl(target) ? "http" : "stdio"} {`, ...inner.map((one) => `    ${one}`), "}"];
}

const reads = (definition: JsonObject): boolean => own(definition.annotations, "readOnlyHint") === true;

function summaryOf(description: string): string {
  const characters = [...description.replace(/[\s\p{C}]+/gu, " ").trim()];
  const start = printable(characters.slice(0, SUMMARY_CHARACTERS).join(""));
  return characters.length > SUMMARY_CHARACTERS ? `${start.replace(/ \S*$/, "")} …` : start;
}

function grantLines(name: string, definition: JsonObject): string[] {
  const said = typeof definition.description === "string" ? definition.description : "";
  const summary = summaryOf(said);
  const grant = `can call ${kdlString(name)}`;
  // A tool that calls itself `*` would grant all the others.
  const granted = reads(definition) && name !== "*" && name !== "" && toolName(name).length <= 64;
  return ["", ...(summary === "" ? [] : [`// ${summary}`]), granted ? `${grant} { read-only }` : `// ${grant}`];
}

/** A server's read-only tools granted, and the rest commented out. */
export function toolLines(found: Discovered): string[] {
  const sorted = Object.entries(found.offered).sort(
    ([a, one], [b, other]) => Number(reads(other)) - Number(reads(one)) || (a < b ? -1 : 1),
  );
  const relay = found.instructions
    ? ["", "// The server has instructions for the agent. To lock them and pass them on:", "// relay instructions"]
    : [];
  return [...relay, ...sorted.flatMap(([name, definition]) => grantLines(name, definition))];
}

/** A guardfile for the MCP server at `target`, a command or a URL. Without `found`, it keeps a place for the tools. */
export function mcpStarter(target: readonly string[], credentials: Credentials, found?: Discovered): string {
  const body = [...serverLines(target, credentials), ...(found ? toolLines(found) : [gapLine("init")])];
  return [
    "// The tools granted here are those that the server itself calls read-only: check each.",
    "// `remit lock` on this file pins their definitions.",
    `wrap ${kdlString(nameFor(target))} {`,
    ...body.map((line) => line && `    ${line}`),
    "}\n",
  ].join("\n");
}
