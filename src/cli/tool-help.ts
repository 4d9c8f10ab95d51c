import { propertiesOf, requiredOf, typesOf } from "../base/schema/schema.ts";
import { counted, printable } from "../base/text.ts";
import { callableTools, type Guard } from "../model/guard.ts";
import type { Tool } from "../model/tool.ts";
import { describeTool, toolLines } from "../review/describe.ts";
import { asTable } from "./table.ts";

export function toolHelp(guard: Guard, tool: Tool): string {
  const described = describeTool(tool, guard);
  const required = requiredOf(tool.schema);
  const inputs = propertiesOf(described.inputSchema).map(([name, schema]) => {
    const facts = [required.includes(name) ? "required" : undefined, schema.description].filter(Boolean).join("; ");
    return `  --${name} <${typesOf(schema)?.join("|") ?? "json"}>  ${facts}`.trimEnd();
  });
  const positionals = tool.positionals.map((name) => ` [${name}]`).join("");
  const usage = `Usage: remit call FILE ${tool.name}${positionals} [--NAME VALUE...]`;
  return [usage, "", ...toolLines(described), ...(inputs.length === 0 ? [] : ["", "Inputs:", ...inputs])]
    .map(printable)
    .join("\n");
}

/** The tools, and the sets that hold their inputs. A set's members are no more shown here than to an agent. */
export function guardHelp(guard: Guard): string {
  const section = (title: string, rows: readonly (readonly [string, string])[]): string[] =>
    rows.length === 0 ? [] : ["", title, ...asTable(rows.map((row) => ["", ...row])).split("\n")];
  const tools = callableTools(guard).map(({ name, description }) => [name, description.split("\n")[0] ?? ""] as const);
  const sets = [...guard.sets.values()].map(
    ({ name, description, members }) => [name, `${description} (${counted(members.size, "member")})`.trim()] as const,
  );
  const usage = ["Usage: remit call FILE TOOL [--NAME VALUE...]", "       remit call FILE TOOL --help"];
  return [...usage, ...section("Tools:", tools), ...section("Sets:", sets)].map(printable).join("\n");
}
