import type { Limits } from "../base/limits.ts";
import { guardNameOf } from "../model/guard.ts";
import type { Controls } from "../model/tool.ts";
import { type Layered, prefixOf } from "./inherit.ts";
import type { Node } from "./node.ts";
import { readLimits, readRate, withDefaultLimits } from "./top-level/limits.ts";

/** One file that the caller named, with all that its wraps inherit. */
export class SourceFile {
  readonly name: string;
  readonly trusted: boolean;
  readonly wraps: readonly Node[];
  readonly limits: Limits;
  readonly rate: Controls["rate"];
  readonly #own: Node;
  readonly #inherited: Node;
  readonly #prefixes = new Map<Node, string>();

  constructor(document: Node, layers: readonly Layered[]) {
    this.name = guardNameOf(document.file.name);
    this.trusted = document.file.trusted;
    this.wraps = layers.map(({ wrap }) => wrap);
    for (const { wrap, beside } of layers) for (const node of beside) this.#prefixes.set(node, prefixOf(wrap));
    this.#own = document.with({
      nodes: [...document.nodes.filter(({ name }) => name !== "wrap" && name !== "mcp-upstream"), ...this.wraps],
    });
    this.#own.children("wrap", "mcp-upstream");
    this.#inherited = document.with({ nodes: [...this.#prefixes.keys()] });
    const blocks = [this.#own.child("limits"), ...this.#inherited.children("limits")];
    this.limits = withDefaultLimits(Object.assign({}, ...blocks.map(readLimits).reverse()));
    this.rate = readRate(this.one("rate-limit"), this.name);
  }

  /** The nodes of this name beside `wrap`: the file's own, then the inherited. */
  all(name: string): Node[] {
    return [...this.#own.children(name), ...this.#inherited.children(name)];
  }

  /** The same, and those inside its wraps too. */
  anywhere(name: string): Node[] {
    return [...this.all(name), ...this.wraps.flatMap((wrap) => wrap.children(name))];
  }

  /** A node that may appear once: the file's own wins, then the nearest parent's. */
  one(name: string): Node | undefined {
    const found = this.#own.child(name) ?? this.#inherited.children(name)[0];
    for (const node of this.#inherited.children(name)) if (node !== found) node.markRead();
    return found;
  }

  /** An inherited node names tools as its own file knew them, without the child's prefix. */
  prefixOf(node: Node): string {
    return this.#prefixes.get(node) ?? "";
  }

  reportUnread(): void {
    this.#own.reportUnread();
    this.#inherited.reportUnread();
  }
}
