import { resolve } from "node:path";
import { type Glob, parseGlob } from "../base/glob.ts";
import { quoted } from "../base/text.ts";
import type { Node } from "./node.ts";
import { readGlobs } from "./restrict.ts";
import type { Shared } from "./wrap.ts";

/** `root` or `cwd`: a folder from the guardfile's own, made absolute and with links resolved. */
export function readFolder({ loader }: Pick<Shared, "loader">, node: Node | undefined): string | undefined {
  const text = node?.text();
  if (node === undefined || text === undefined) return undefined;
  if (/^~(\/|$)/.test(text)) node.error("path.tilde", "~ is not expanded", "write the folder's whole path");
  return loader.sources.real(resolve(node.file.folder, text));
}

/** The file globs of `path` or `matches` nodes; without any, every path. `docs/` stands for `docs/**`. */
export function readPathGlobs(nodes: readonly Node[]): Glob[] {
  if (nodes.length === 0) return [parseGlob("**", "file")];
  return nodes.flatMap((node) => {
    const texts = (node.texts(1) ?? []).map((text) => text.replace(/\/$/, "/**").replace(/^(\.\/)+/, ""));
    for (const text of texts.filter((one) => /(^|\/)\.{0,2}(\/|$)/.test(one))) {
      const hint = 'write it without a leading / or dots, such as "docs/**"; "**" is everything';
      node.error("glob.not-relative", `${quoted(text)} would match nothing: globs are relative to the root`, hint);
    }
    return readGlobs(node, texts, "file");
  });
}
