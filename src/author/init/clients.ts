import { stringifyJson } from "../../base/json.ts";

export const CLIENTS = ["claude-code", "cursor", "vscode", "codex"] as const;
export type ClientName = (typeof CLIENTS)[number];

/** `variables` are those that the guardfile reads. The entry passes them on by name, and holds no value. */
export type ServerEntry = {
  readonly name: string;
  readonly command: string;
  readonly args: readonly string[];
  readonly variables: readonly string[];
};

/** The text to add to a client's configuration, and the file that it belongs in. */
export function clientEntry(
  client: ClientName,
  { name, command, args, variables }: ServerEntry,
): { readonly file: string; readonly text: string } {
  if (client === "codex") {
    const settings = Object.entries({ command, args, ...(variables.length > 0 && { env_vars: variables }) });
    const lines = settings.map(([key, value]) => `${key} = ${JSON.stringify(value)}`);
    return { file: "~/.codex/config.toml", text: [`[mcp_servers.${name}]`, ...lines].join("\n") };
  }
  const reference = (variable: string): string =>
    `\${${client === "claude-code" ? `${variable}:-` : `env:${variable}`}}`;
  const env =
    variables.length === 0
      ? undefined
      : Object.fromEntries(variables.map((variable) => [variable, reference(variable)]));
  const servers = { [name]: { type: "stdio", command, args, env } };
  const file = { "claude-code": ".mcp.json", cursor: ".cursor/mcp.json", vscode: ".vscode/mcp.json" }[client];
  return { file, text: stringifyJson(client === "vscode" ? { servers } : { mcpServers: servers }, 2) };
}
