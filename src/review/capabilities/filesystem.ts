import { NO_AGENT } from "../../model/agent.ts";
import type { Guard } from "../../model/guard.ts";
import type { SandboxPath } from "../../model/sandbox.ts";
import { isFileSource } from "../../model/value.ts";
import { distinct, named, portable, type Reached, reached, valueSources } from "../reached.ts";
import { hiddenWords } from "../words.ts";
import { databasesOf, statementWords } from "./databases.ts";
import { unconfinedPrograms } from "./subprocess.ts";

type Tree = { readonly tree: string; readonly what: string };

const STATE: Tree = { tree: "<state>/**", what: "remit's own state, with the audit log; no tool can reach it" };

function treeAt(guard: Guard, root: string, glob: string): string {
  const folder = portable(guard, root);
  return folder === "." ? glob : `${folder.replace(/\/$/, "")}/${glob}`;
}

function granted(guard: Guard, writes: boolean): Tree[] {
  const byTools = reached(guard, "folder").flatMap(({ tool, reach }) =>
    (reach.access === "write") === writes || reach.reveals
      ? reach.globs.map(({ text }) => ({ tree: treeAt(guard, reach.root, text), what: tool.name }))
      : [],
  );
  const { read, write } = guard.agent ?? NO_AGENT;
  const byAgent = (writes ? write : [...read, ...write]).map((one) => ({
    tree: sandboxTree(guard, one),
    what: "the agent under `remit run`, in its sandbox",
  }));
  const databases = databasesOf(guard, "sqlite")
    .filter(({ reach }) => reach.writes || !writes)
    .map((one) => ({
      tree: `${one.place}*`,
      what: `${one.tool.name}: a SQLite database and its journal, by ${statementWords(one)}`,
    }));
  const byPrograms = reached(guard, "program").flatMap((program) => byProgram(guard, program, writes));
  return [...byTools, ...byAgent, ...databases, ...byPrograms];
}

function sandboxTree(guard: Guard, { path, text }: SandboxPath): string {
  return text.startsWith("~") ? `${text}/**` : treeAt(guard, path, "**");
}

function byProgram(guard: Guard, { tool, reach }: Reached<"program">, writes: boolean): Tree[] {
  const { bin, cwd, sandbox } = reach.program;
  const what = (where: string): string => `${tool.name}: ${portable(guard, bin)}, ${where}`;
  const scratch = reach.adapter ? [{ tree: "<tmp>/remit-*/**", what: what("with a config of remit's own") }] : [];
  const filesystem = sandbox?.filesystem;
  if (filesystem === undefined) {
    const tree = cwd === undefined ? "<cwd>/**" : treeAt(guard, cwd, "**");
    return writes && tool.trait === "reads" ? scratch : [...scratch, { tree, what: what("in its working folder") }];
  }
  const paths = writes ? filesystem.write : [...filesystem.read, ...filesystem.write];
  const trees = paths.map((one) => sandboxTree(guard, one));
  return [...scratch, ...trees.map((tree) => ({ tree, what: what("in its sandbox") }))];
}

function confinementOf(guard: Guard): string {
  const hidden = guard.hiding.globs.map(hiddenWords);
  const loose = unconfinedPrograms(guard);
  return [
    "File tools stay inside these trees, links resolved. Relative trees start at the first guardfile's folder.",
    ...(hidden.length > 0 ? [`Hidden in every tree: ${named(hidden)}.`] : []),
    ...(guard.agent ? ["The agent also sees the system's programs, its own installation and a HOME of its own."] : []),
    ...(loose.length > 0 ? [`Not held to these trees, for want of a required sandbox: ${named(loose)}.`] : []),
  ].join(" ");
}

export function filesystemOf(guard: Guard): { reads: Tree[]; writes: Tree[]; confinement: string } {
  const values = valueSources(guard)
    .filter(isFileSource)
    .map(({ address }) => ({ tree: portable(guard, address), what: "a value that remit reads; hidden from tools" }));
  return {
    reads: distinct([...granted(guard, false), ...values, STATE]),
    writes: distinct([...granted(guard, true), STATE]),
    confinement: confinementOf(guard),
  };
}
