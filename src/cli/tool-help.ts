import { propertiesOf, requiredOf, typesOf } from "../base/schema/schema.ts";
import { printable } from "../base/text.ts";
import type { Guard } from "../model/guard.ts";
import type { Tool } from "../model/tool.ts";
import { describeTool, toolLines } from "../review/describe.ts";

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
