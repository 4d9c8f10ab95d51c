import { basename, resolve } from "node:path";
import { quoted } from "../base/text.ts";
import type { Launch } from "../kinds/command/types.ts";
import type { Template } from "../model/value.ts";
import type { Node } from "./node.ts";
import { readFolder } from "./paths.ts";
import { readSandbox } from "./sandbox.ts";
import type { Wrap } from "./wrap.ts";

/** What the grants of a wrap have in common. */
export type Program = Omit<Launch, "embedded"> & { readonly prefix: readonly string[]; readonly shim: string };

const VARIABLE = /^[A-Za-z_][A-Za-z0-9_]*$/;

/** `exec` or `bin`. A name with a `/` in it is a path from the guardfile; any other is looked up on PATH. */
export function readBin({ loader }: Wrap, node: Node | undefined): Pick<Launch, "bin" | "sha256"> {
  const name = node?.text() ?? "";
  const parse = (text: string): string | undefined => (/^[0-9a-f]{64}$/i.test(text) ? text.toLowerCase() : undefined);
  const sha256 = node?.parsed(parse, "64 hexadecimal digits, as sha256sum prints them", "sha256");
  if (node === undefined || !name.includes("/")) return { bin: name, sha256 };
  const bin = resolve(node.file.folder, name);
  // A tool that could rewrite the program could run anything.
  loader.paths.add(loader.sources.real(bin));
  return { bin, sha256 };
}

function variable(node: Node, name: string): string {
  if (!VARIABLE.test(name))
    node.error("env.name", `${quoted(name)} cannot name a variable`, "use letters, digits and `_`");
  return name;
}

function readEnv(wrap: Wrap, nodes: readonly Node[]): Launch["env"] {
  const env = new Map<string, { readonly template: Template; readonly node: Node }>();
  for (const node of nodes) {
    const [name, text] = (node.has("value") ? node.texts(1, 1) : node.texts(2, 2, true)) ?? [];
    const value = node.has("value") ? wrap.values.of(node, true) : text;
    if (name === undefined || value === undefined) continue;
    const first = env.get(variable(node, name))?.node;
    if (first?.file === node.file) node.error("node.repeated", `${name} is set twice`, "keep one of them", first.at);
    env.set(name, { template: [value], node });
  }
  return [...env].map(([name, { template }]) => [name, template]);
}

function readShimName(wrap: Node, bin: string): string {
  const node = wrap.child("replace");
  const name = node?.texts(0, 1)?.[0];
  if (name === undefined || /^\w[\w.+-]*$/.test(name)) return name ?? basename(bin);
  return node?.error("shim.name", `${quoted(name)} cannot name a program`, "give a bare name, without `/`") ?? "";
}

export function readProgram(wrap: Wrap): Program {
  const { node } = wrap;
  const exec = node.child("exec");
  // A child that inherits `exec` can still add to the environment, beside it.
  const inEither = (name: string): Node[] => [...(exec?.children(name) ?? []), ...node.children(name)];
  const { bin, sha256 } = readBin(wrap, exec);
  return {
    bin,
    sha256,
    prefix: exec?.children("argv-prefix").flatMap((one) => one.texts(1, undefined, true) ?? []) ?? [],
    env: readEnv(wrap, inEither("env")),
    passEnv: inEither("pass-env").flatMap((one) => (one.texts(1) ?? []).map((name) => variable(one, name))),
    cwd: readFolder(wrap, node.child("cwd")),
    sandbox: readSandbox(wrap, node),
    shim: readShimName(node, bin),
  };
}
