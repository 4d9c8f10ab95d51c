import { expressionFault } from "../base/expression.ts";
import type { JsonObject } from "../base/json.ts";
import type { Limits } from "../base/limits.ts";
import type { Upstream } from "../kinds/mcp/types.ts";
import type { Denial, Hiding } from "../model/guard.ts";
import type { Profile } from "../model/profile.ts";
import type { Tool } from "../model/tool.ts";
import type { Loader } from "./loader.ts";
import type { Node } from "./node.ts";
import type { Restrictions } from "./restrict.ts";
import type { Sets } from "./sets.ts";
import type { Values } from "./values.ts";

/** What one compilation shares among all its wraps. */
export type Shared = {
  readonly profile: Profile;
  readonly loader: Loader;
  readonly sets: Sets;
  readonly values: Values;
  readonly hide: Hiding["globs"];
  /** `remit lock` compiles from the originals. */
  readonly locks: "use" | "ignore";
};

/** What a dialect is given. `node` has its inherited children already; `node.file.depth` tells them from its own. */
export type Wrap = Shared & {
  readonly node: Node;
  readonly words: readonly string[];
  /** `prefix="x"` gives `x_`. */
  readonly prefix: string;
  readonly limits: Limits;
  readonly restrictions: Restrictions;
};

/** What `remit lock` would write. */
export type LockDraft = { readonly path: string; readonly content: JsonObject };

/** What a dialect gives back. `restrict` is applied to `tools` and `inner` afterwards, unless `restricted`. */
export type Compiled = {
  readonly tools: readonly Tool[];
  readonly inner?: readonly Tool[];
  readonly denials?: readonly Denial[];
  readonly upstreams?: readonly Upstream[];
  readonly drafts?: readonly LockDraft[];
  readonly restricted?: boolean;
};

export type Dialect = (wrap: Wrap) => Compiled | Promise<Compiled>;

/** A JMESPath child, with its syntax checked. */
export function readExpression(node: Node | undefined): string | undefined {
  const text = node?.text();
  const fault = text === undefined ? undefined : expressionFault(text);
  if (fault === undefined) return text;
  return node?.error(
    "expression.syntax",
    `${node.name} is not valid JMESPath${node.file.trusted ? `: ${fault}` : ""}`,
    "numbers need backticks (n == `1`), and text single quotes",
  );
}

type Defaults = Pick<Tool, "name" | "description" | "words">;

/** What any grant may say (`name`, `describe`, `select`, `exclusive`), as all of a Tool that is not the dialect's. */
export function readGrant(
  wrap: Wrap,
  node: Node,
  defaults: Defaults,
): Omit<Tool, "schema" | "rules" | "trait" | "effect"> {
  const name = wrap.prefix + (node.child("name")?.text() ?? defaults.name);
  const exclusive = node.child("exclusive");
  return {
    name,
    description: node.child("describe")?.text() ?? defaults.description,
    words: defaults.words,
    positionals: [],
    shaping: { select: readExpression(node.child("select")) },
    controls: { exclusive: exclusive && (exclusive.texts(0, 1)?.[0] ?? name) },
    limits: wrap.limits,
    wrap: wrap.words.join(" "),
    trusted: node.file.trusted,
    at: node.at,
  };
}
