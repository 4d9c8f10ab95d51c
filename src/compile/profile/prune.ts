import type { Diagnostics } from "../../allowlists/diagnostics.ts";
import { keyPath } from "../../allowlists/keys.ts";
import { type Branch, treeOf } from "../../allowlists/tree.ts";
import type { Node } from "../node.ts";
import { GUARDFILE_LEAVES, type GuardfileLeaf } from "./allowlist.ts";

const TREE = treeOf(GUARDFILE_LEAVES);

type Reasons = Readonly<Record<string, string>>;

/** Leaving out a node at one of these paths cannot let a call through. Elsewhere, the same name might restrict. */
const HARMLESS: Reasons = {
  "providers are off": "provider oauth2-client wrap.provider mcp-upstream.provider",
  "credentials come from the profile": "wrap.auth wrap.mcp.auth mcp-upstream.auth",
  "private hosts are off": "wrap.private-host wrap.can.private-host",
  "relaying is off": "wrap.relay mcp-upstream.relay",
  "unattended flags are off": "unattended",
  "icons are off": "icon",
  "only the caller chooses this":
    "store rate-limit.store state listen serve watch reload module plugin audit-sink profile trust redact",
};

/** Paths that are off, and on which a grant may depend. Any other that is not admitted is `unknown`. */
const OFF: Reasons = {
  "programs are off":
    "wrap.exec wrap.passthrough wrap.cwd wrap.env wrap.pass-env wrap.sandbox wrap.can.argv wrap.can.bin wrap.can.embed " +
    "wrap.mcp.command wrap.mcp.argv wrap.mcp.cwd wrap.mcp.env wrap.mcp.pass-env wrap.mcp.sandbox",
  "proxies are off": "wrap.http-proxy wrap.mcp.http-proxy mcp-upstream.http-proxy",
  "only a trusted file says what an agent may reach": "agent wrap.route wrap.git-remote",
  "only a trusted file declares a database": "wrap.database wrap.can.sql",
  "only a trusted file has rules across calls": "label after remember require budget keep-to-one",
  "it leads outside the read roots": "wrap.inherit",
};

const LITERAL_ONLY = "only literal values are read";

const reasonIn = (reasons: Reasons, path: string): string | undefined =>
  Object.keys(reasons).find((reason) => reasons[reason]?.split(" ").includes(path));

/** A node less all that is not admitted. `lost` is the first such key that may have mattered. */
type Pruned = { readonly node?: Node; readonly lost?: string };

const branchAt = (path: string): Branch<GuardfileLeaf> | undefined =>
  path.split(".").reduce<Branch<GuardfileLeaf> | undefined>((branch, key) => branch?.members.get(key), TREE);

/** `onDocument` says that the node's wrap has a `spec`. */
type Pruning = { readonly ignored: Diagnostics; readonly onDocument?: boolean };

/** Prunes `node`, a child of the node at `parent` (`""` for the top), and reports each key that it leaves out. */
export function prune(node: Node, parent: string, pruning: Pruning): Pruned {
  return pruneBelow(node, parent === "" ? TREE : branchAt(parent), parent, pruning);
}

function pruneBelow(
  node: Node,
  parent: Branch<GuardfileLeaf> | undefined,
  parentKey: string,
  pruning: Pruning,
): Pruned {
  const key = keyPath(parentKey, node.name);
  const branch = node.name.endsWith("=") ? undefined : parent?.members.get(node.name);
  const leaf = branch?.leaf;
  const lose = (name: string, reason: string): Pruned => {
    pruning.ignored.add(name, reason);
    return { lost: name };
  };
  if (branch === undefined || leaf === undefined) {
    const harmless = reasonIn(HARMLESS, key);
    if (harmless === undefined)
      return lose(key, parent?.leaf?.provider === undefined ? (reasonIn(OFF, key) ?? "unknown") : LITERAL_ONLY);
    pruning.ignored.add(key, harmless);
    return {};
  }
  const provider = leaf.provider === undefined ? undefined : node.args[leaf.provider]?.text;
  if (provider !== undefined && provider !== "literal") return lose(key, LITERAL_ONLY);
  const keysAreData = leaf.data === true || (leaf.data === "on-document" && pruning.onDocument);
  if (keysAreData || (node.props.size === 0 && node.nodes.length === 0)) return { node };

  const strangers = [...node.props.keys()].filter((name) => !branch.members.has(`${name}=`));
  const inner = leaf.nests === undefined ? branch : branchAt(leaf.nests);
  const children = node.nodes.map((child) => pruneBelow(child, inner, key, pruning));
  const parts = [...strangers.map((name) => lose(keyPath(key, name), "unknown")), ...children];
  const props = new Map([...node.props].filter(([name]) => !strangers.includes(name)));
  const nodes = children.flatMap((child) => child.node ?? []);
  return { node: node.with({ props, nodes }), lost: parts.find(({ lost }) => lost !== undefined)?.lost };
}
