import { block, kdlString } from "../../../review/kdl.ts";
import { type Address, addressOf, baseLines } from "./address.ts";
import { cargo, go, npm, python, type Setup } from "./package-tools.ts";
import type { Project } from "./project.ts";

type Parts = { readonly agent: string[]; readonly wraps: string[][]; readonly notes: string[] };

function wrapOf(name: string, tool: string, { url, hadCredential }: Address, project: Project): string[] {
  const value = `value env "${name.toUpperCase()}_TOKEN"`;
  const scheme = tool === "npm" ? `auth bearer { ${value} }` : `auth basic { user "NAME"; ${value} }`;
  return block(`wrap ${name}`, [
    ...baseLines(url, project.env),
    ...(hadCredential ? [`// Your own settings have a credential for this. To let remit add it: ${scheme}`] : []),
    "auth none",
    `route ${name}_packages { method GET HEAD; path "/{+rest}" }`,
  ]);
}

function agentLines({ env = {}, files = {} }: Setup): string[] {
  return [
    ...Object.entries(env).map(([name, text]) => `env ${name} ${kdlString(text)}`),
    ...Object.entries(files).map(
      ([path, lines]) => `file "${path}" ${kdlString(`${lines.join("\n")}\n`).replaceAll("\\u{a}", "\\n")}`,
    ),
  ];
}

/** Routes to the registries that the project's tools use outside, and the settings that make them use those inside. */
export function registryParts(project: Project): Parts {
  const parts: Parts = { agent: [], wraps: [], notes: [] };
  const routed = new Set<string>();
  for (const [tool, read] of Object.entries({ npm, python, cargo, go })) {
    const setup = read(project, (text) => {
      const address = addressOf(text, project.env);
      if (address === undefined)
        parts.notes.push(`a registry for ${tool} has no route: its address is not HTTP, or may hold a secret`);
      return address;
    });
    if (setup === undefined) continue;
    parts.agent.push(...agentLines(setup));
    const fresh = setup.routes.filter(({ url }) => !routed.has(url) && routed.add(url));
    for (const [index, address] of fresh.entries()) {
      const name = index === 0 ? tool : `${tool}_${index + 1}`;
      parts.wraps.push(wrapOf(name, tool, address, project));
      if (address.hadCredential)
        parts.notes.push(`your credential for ${address.url} was not copied; \`wrap ${name}\` says how to add it`);
    }
  }
  parts.wraps[0]?.unshift("// Packages can be fetched, and not published.");
  return parts;
}
