import { basename } from "node:path";
import { type JsonObject, own } from "../base/json.ts";
import { kdlString } from "../base/kdl.ts";
import { printable } from "../base/text.ts";
import { toolName } from "../kinds/mcp/policy/define.ts";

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

function serverLines(target: readonly string[]): string[] {
  const [first = "", ...argv] = target;
  const inner = isUrl(target)
    ? [`url ${kdlString(first)}`, '// auth bearer { value env "TOKEN" }']
    : [
        `command ${kdlString(first)}`,
        ...(argv.length === 0 ? [] : [`argv ${argv.map(kdlString).join(" ")}`]),
        '// env TOKEN { value env "TOKEN" }',
      ];
  return [`mcp ${isUrl(target) ? "http" : "stdio"} {`, ...inner.map((line) => `    ${line}`), "}"];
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

/** A guardfile for the MCP server at `target`, a command or a URL: its read-only tools granted, the rest commented out. */
export function mcpStarter(target: readonly string[], offered: ReadonlyMap<string, JsonObject>): string {
  const sorted = [...offered].sort(
    ([a, one], [b, other]) => Number(reads(other)) - Number(reads(one)) || (a < b ? -1 : 1),
  );
  const body = [...serverLines(target), ...sorted.flatMap(([name, definition]) => grantLines(name, definition))];
  return [
    "// The tools granted here are those that the server itself calls read-only: check each.",
    "// `remit lock` on this file pins their definitions.",
    `wrap ${kdlString(nameFor(target))} {`,
    ...body.map((line) => line && `    ${line}`),
    "}\n",
  ].join("\n");
}
