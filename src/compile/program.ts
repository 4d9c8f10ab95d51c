import { resolve } from "node:path";
import { quoted } from "../base/text.ts";
import type { Program } from "../model/program.ts";
import type { Sandbox } from "../model/sandbox.ts";
import type { Template } from "../model/value.ts";
import type { Node } from "./node.ts";
import { readFolder } from "./paths.ts";
import { readSandbox } from "./sandbox.ts";
import type { Values } from "./values.ts";
import type { Shared } from "./wrap.ts";

type Context = Pick<Shared, "loader" | "values">;

/** A name with a `/` in it is a path from the guardfile; any other is looked up on PATH. */
export function readBin(node: Node | undefined, name = node?.text() ?? ""): Pick<Program, "bin" | "sha256"> {
  const parse = (text: string): string | undefined => (/^[0-9a-f]{64}$/i.test(text) ? text.toLowerCase() : undefined);
  const sha256 = node?.parsed(parse, "64 hexadecimal digits, as sha256sum prints them", "sha256");
  return { bin: node !== undefined && name.includes("/") ? resolve(node.file.folder, name) : name, sha256 };
}

export const isVariableName = (name: string): boolean => /^[A-Za-z_]\w*$/.test(name);

export function variable(node: Node, name: string): string {
  if (!isVariableName(name))
    node.error("env.name", `${quoted(name)} cannot name a variable`, "use letters, digits and `_`");
  return name;
}

/** `env NAME "text"`, or `env NAME { value … }`. */
function readEnv(values: Values, nodes: readonly Node[], credential: boolean): Program["env"] {
  const env = new Map<string, { readonly template: Template; readonly node: Node }>();
  for (const node of nodes) {
    const [name, text] = (node.has("value") ? node.texts(1, 1) : node.texts(2, 2, true)) ?? [];
    const value = node.has("value") ? values.of(node, credential) : text;
    if (name === undefined || value === undefined) continue;
    const first = env.get(variable(node, name))?.node;
    if (first?.file === node.file) node.error("node.repeated", `${name} is set twice`, "keep one of them", first.at);
    env.set(name, { template: [value], node });
  }
  return [...env].map(([name, { template }]) => [name, template]);
}

/**
 * The one reader of a command, a stdio upstream and a provider. `env` and `pass-env` are read from all of `holders`, and
 * `cwd` and `sandbox` from the last. `outer` is a sandbox around that; without `credential`, a literal is not masked.
 */
export function readProgram(
  context: Context,
  bin: Pick<Program, "bin" | "sha256">,
  holders: readonly [...Node[], Node],
  { outer, credential = true }: { readonly outer?: Sandbox; readonly credential?: boolean } = {},
): Program {
  const last = holders.at(-1) as Node;
  const all = (name: string): Node[] => holders.flatMap((holder) => holder.children(name));
  return {
    ...bin,
    embedded: [],
    env: readEnv(context.values, all("env"), credential),
    passEnv: all("pass-env").flatMap((one) => (one.texts(1) ?? []).map((name) => variable(one, name))),
    cwd: readFolder(context, last.child("cwd")),
    sandbox: readSandbox(context, last, outer),
  };
}
