import { hash } from "node:crypto";
import { posix, resolve } from "node:path";
import { isWithin } from "../../../base/paths.ts";
import { nearest, quoted } from "../../../base/text.ts";
import type { Node } from "../../../compile/node.ts";
import type { Wrap } from "../../../compile/wrap.ts";
import type { Program } from "../../../model/program.ts";
import type { Argument } from "../types.ts";
import type { Input } from "./inputs.ts";

type Argv = { readonly argv: readonly Argument[]; readonly embedded: Program["embedded"] };

const EMBED_BYTES = 4 * 1024 * 1024;

async function readEmbed({ loader }: Wrap, node: Node): Promise<Program["embedded"]> {
  const name = node.text();
  if (name === undefined) return [];
  const path = loader.sources.real(resolve(node.file.folder, name));
  if (!/^[\w.-][\w./-]*$/.test(name) || posix.normalize(name) !== name || !isWithin(node.file.folder, path)) {
    const hint = "give a plain relative path of letters, digits and `._/-`";
    return node.error("embed.path", `${quoted(name)} is not a file below the guardfile's folder`, hint) ?? [];
  }
  const bytes = await loader.read(node, name, path, EMBED_BYTES);
  return bytes === undefined ? [] : [{ path, sha256: hash("sha256", bytes) }];
}

/** Only a declared input's name is filled in: other braces are the program's own, as in a Go template. */
function readArgument(node: Node, text: string, inputs: readonly Input[]): Argument {
  const names = inputs.map(({ name }) => name);
  const parts: Argument[number][] = [];
  for (const piece of text.split(/(\{[\w-]+\})/).filter(Boolean)) {
    const name = /^\{([\w-]+)\}$/.exec(piece)?.[1];
    const meant = name === undefined ? undefined : nearest(name, names);
    const last = parts.at(-1);
    if (name !== undefined && names.includes(name)) parts.push({ input: name });
    else if (typeof last === "string") parts[parts.length - 1] = last + piece;
    else parts.push(piece);
    if (meant !== undefined && meant !== name) {
      const hint = `did you mean {${meant}}?`;
      node.warn("argv.not-an-input", `${piece} names no input, so it is passed as it stands`, hint);
    }
  }
  return parts;
}

function checkPlace(node: Node, argument: Argument, before: Argument | undefined, inputs: readonly Input[]): void {
  const placed = inputs.filter(({ name }) => argument.some((part) => typeof part !== "string" && part.input === name));
  const [lead] = argument;
  const [first] = placed;
  if (first === undefined) return;
  if (typeof lead === "string" && /^-$|^--[^=]*$/.test(lead))
    node.error("argv.option", `{${first.name}} would finish the name of an option`, 'write "--name={input}"');
  if (argument.length > 1 && placed.some(({ placing }) => placing.flag !== undefined)) {
    const hint = "remove flag=, or the text around it";
    node.error("argv.place", "an input with flag= must be an argument by itself", hint);
  }
  if (
    placed.filter(({ list }) => list).length > 1 ||
    (first.list && argument.filter((part) => typeof part !== "string").length > 1)
  )
    node.error("argv.place", "a list shares its argument with another input", "give each an argument of its own");
  const [flag] = before?.length === 1 ? before : [];
  const mayBeAbsent = !first.required && first.placing.default === undefined && first.placing.flag === undefined;
  const isItsFlag = typeof flag === "string" && (/^-\w$/.test(flag) || flag === `--${first.name.replaceAll("_", "-")}`);
  if (mayBeAbsent && isItsFlag && typeof lead !== "string") {
    const message = `without ${first.name}, ${flag} is left standing and may take the next argument`;
    node.warn("argv.dangling-flag", message, `move it to the input, as flag="${flag}", or make the input required`);
  }
}

/** A grant's `argv` and `embed` children, in order; `undefined` if it has neither. */
export async function readArgv(wrap: Wrap, grant: Node, inputs: readonly Input[]): Promise<Argv | undefined> {
  const nodes = grant.children("argv", "embed");
  const argv: Argument[] = [];
  const embedded: Program["embedded"][number][] = [];
  for (const node of nodes) {
    const files = node.name === "embed" ? await readEmbed(wrap, node) : [];
    embedded.push(...files);
    argv.push(...files.map(({ path }) => [path]));
    for (const text of (node.name === "argv" && node.texts(0, undefined, true)) || []) {
      const argument = readArgument(node, text, inputs);
      checkPlace(node, argument, argv.at(-1), inputs);
      argv.push(argument);
    }
  }
  const used = argv.flat().flatMap((part) => (typeof part === "string" ? [] : [part.input]));
  for (const { name, node } of inputs.filter((input) => !used.includes(input.name)))
    node.error("input.unplaced", `the input ${quoted(name)} has no place in argv`, `add "{${name}}" to argv`);
  return nodes.length === 0 ? undefined : { argv, embedded };
}
