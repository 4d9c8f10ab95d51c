import { own } from "../../base/json.ts";
import { showDuration } from "../../base/limits.ts";
import { printable } from "../../base/text.ts";
import { toolName } from "../../kinds/mcp/policy/define.ts";
import { block, kdlString } from "../../review/kdl.ts";
import { type Addition, gapLine } from "../tools-to-come.ts";
import type { Rules } from "./rules.ts";
import type { Server } from "./server.ts";

/** Most clients wait this long for a call, and remit by itself half as long. */
const LEAST_TIMEOUT_MS = 60_000;
const MOST_TIMEOUT_MS = 3_600_000;

const HEADING = `// From \`remit import\`. It grants what the client allowed, so it is a start: take out what the agent does not need.
// A tool is \`read-only\` here if its server says so: check each. After a change, run \`remit lock\` on this file.`;

/** How the client will take tools' names: the room that it has for one, and those that it keeps for itself. */
export type Naming = { readonly room: number; readonly reserved: readonly string[] };

function limitsLine(servers: readonly Server[]): string {
  const longest = Math.max(LEAST_TIMEOUT_MS, ...servers.map(({ timeoutMs }) => Math.ceil(timeoutMs / 1000) * 1000));
  return `limits { timeout "${showDuration(Math.min(longest, MOST_TIMEOUT_MS))}"; result-bytes "1MiB" }`;
}

/** A guardfile that grants nothing, for asking one server for its tools. */
export function probeText(server: Server): string {
  return [limitsLine([]), ...block(`wrap ${kdlString(server.word)}`, server.lines ?? [])].join("\n");
}

/** A grant of `*` would stand for all the others. */
export const canBeGranted = (tool: string): boolean => tool !== "*" && tool !== "";

/** The grants and confirms of a server's tools, as the client had them. Their names are added to `taken`. */
export function grantsOf(
  server: Server,
  prefix: string,
  rules: Rules,
  naming: Naming,
  taken: Set<string>,
): Required<Addition> {
  const [grants, confirms] = [[] as string[], [] as string[]];
  for (const [tool, definition] of [...(server.tools ?? [])].filter(([name]) => canBeGranted(name))) {
    const verdict = rules.verdict(server.name, tool);
    if (verdict === "deny") {
      grants.push(`// Off in the client: can call ${kdlString(tool)}`);
      continue;
    }
    const room = Math.max(naming.room - prefix.length, 12);
    let name = toolName(tool);
    for (let count = 2; name.length > room || taken.has(prefix + name); count++)
      name = `${toolName(tool).slice(0, room - 4)}_${count}`;
    taken.add(prefix + name);
    const reads = own(definition.annotations, "readOnlyHint") === true;
    const inner = [name !== toolName(tool) && `name ${kdlString(name)}`, reads && "read-only"].filter(Boolean);
    grants.push(`can call ${kdlString(tool)}${inner.length === 0 ? "" : ` { ${inner.join("; ")} }`}`);
    if (verdict === "ask") confirms.push(`confirm ${kdlString(prefix + name)}`);
  }
  return { inside: grants, after: confirms };
}

function wrapLines(server: Server, prefix: string, rules: Rules, naming: Naming, taken: Set<string>): string[] {
  const { inside, after } = grantsOf(server, prefix, rules, naming, taken);
  const grants = server.waits ? [gapLine("import")] : inside;
  const head = `wrap ${kdlString(server.word)}${prefix && ` prefix=${kdlString(prefix.slice(0, -1))}`}`;
  const others = '// For its resources and prompts: can read resource "**"; can get prompt "**"';
  return [...block(head, [...(server.lines ?? []), ...grants, others]), ...after];
}

/** A server that is not served stays in the file, as a comment that says why. */
function unservedLines({ name, word, lines, fault = "" }: Server): string[] {
  const why = `// ${kdlString(name)} is not served: ${printable(fault)}`;
  if (lines === undefined) return [why];
  const how = "// To serve it, take out the /- below, name its tools, and run `remit lock`.";
  return [why, how, ...block(`/-wrap ${kdlString(word)}`, [...lines, '// can call "TOOL"'])];
}

/** The guardfile, and the prefix of each server that has a tool whose name another has too. */
export function guardfileOf(
  servers: readonly Server[],
  rules: Rules,
  naming: Naming,
): { readonly text: string; readonly prefixes: ReadonlyMap<Server, string> } {
  const namesOf = ({ name, tools }: Server): string[] =>
    [...(tools?.keys() ?? [])].filter((tool) => rules.verdict(name, tool) !== "deny").map(toolName);
  const clashes = (server: Server): boolean => {
    const others = new Set([...naming.reserved, ...servers.filter((other) => other !== server).flatMap(namesOf)]);
    return namesOf(server).some((name) => others.has(name));
  };
  const prefixes = new Map(servers.filter(clashes).map((server) => [server, `${server.word.replace(/_+$/, "")}_`]));
  const taken = new Set<string>();
  const wraps = servers.map((server) =>
    server.tools || server.waits
      ? wrapLines(server, prefixes.get(server) ?? "", rules, naming, taken)
      : unservedLines(server),
  );
  const blocks = [[HEADING, limitsLine(servers)], ...wraps].map((lines) => lines.join("\n"));
  return { text: `${blocks.join("\n\n")}\n`, prefixes };
}
