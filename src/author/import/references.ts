import { homedir } from "node:os";
import { basename, dirname, resolve, sep } from "node:path";
import { isVariableName } from "../../compile/program.ts";
import { fromHome } from "../../system/files.ts";
import type { Config } from "./config.ts";

/** A value that the client would fill in. `input` is one that VS Code asks for. */
export type Reference = {
  readonly from: "env" | "file" | "input";
  readonly name: string;
  readonly fallback?: string;
};

export type Parts = readonly (string | Reference)[];

/** Why a server cannot be carried over. It names places, never values. */
export class Unfit extends Error {}

const SPELLINGS: Readonly<Record<Config["client"], RegExp | undefined>> = {
  "claude-code": /\$\{([^{}]+)\}/,
  gemini: /\$\{([^{}]+)\}|\$([A-Za-z_]\w*)/,
  opencode: /\{((?:env|file):[^{}]+)\}/,
  cursor: /\$\{([^{}]+)\}/,
  vscode: /\$\{([^{}]+)\}/,
  codex: undefined,
  "claude-desktop": undefined,
};

/** Places are written out: as values they would be masked in every result. */
function placeOf(name: string, { folder }: Config): string | undefined {
  if (/^(HOME|USERPROFILE|userHome)$/.test(name)) return homedir();
  if (/^(workspaceFolder|workspaceRoot|cwd|PWD|CLAUDE_PROJECT_DIR)$/.test(name)) return folder;
  if (name === "workspaceFolderBasename") return basename(folder);
  return name === "/" || name === "pathSeparator" ? sep : undefined;
}

function partOf(whole: string, inner: string, config: Config): string | Reference {
  const [, kind, name = "", fallback] = /^(?:(\w+):(?!-))?(.*?)(?::-(.*))?$/s.exec(inner) ?? [];
  const isEditor = config.client === "cursor" || config.client === "vscode";
  if (kind === "input") return { from: "input", name };
  if (kind === "file") return { from: "file", name: resolve(dirname(config.path), fromHome(name)) };
  if (kind !== undefined && kind !== "env") throw new Unfit(`only the client can fill in its \${${kind}:…}`);
  // An editor leaves `${NAME}` for the server, and any client what cannot be a name.
  const isLeft = (isEditor && kind === undefined) || !isVariableName(name);
  return placeOf(name, config) ?? (isLeft ? whole : { from: "env", name, fallback });
}

/** Splits a text at the references that this client knows. Those that `isLeft` names stay text. */
export function splitReferences(text: string, config: Config, isLeft = (_name: string): boolean => false): Parts {
  const spelling = SPELLINGS[config.client];
  const parts: (string | Reference)[] = [];
  const add = (part: string | Reference): void => {
    if (typeof part === "string" && typeof parts.at(-1) === "string") parts.push(`${parts.pop()}${part}`);
    else if (part !== "") parts.push(part);
  };
  let from = 0;
  for (const { 0: whole, 1: braced, 2: bare, index } of spelling ? text.matchAll(new RegExp(spelling, "g")) : []) {
    const inner = braced ?? bare ?? "";
    add(text.slice(from, index));
    add(isLeft(inner) ? whole : partOf(whole, inner, config));
    from = index + whole.length;
  }
  add(text.slice(from));
  return parts;
}

export const isReference = (part: string | Reference): part is Reference => typeof part !== "string";

/** The text that the configuration itself spells out. */
export const literalOf = (parts: Parts): string => parts.filter((part) => !isReference(part)).join("");
