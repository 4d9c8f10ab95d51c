import { own } from "../../base/json.ts";
import { propertiesOf } from "../../base/schema/schema.ts";
import { didYouMean, quoted } from "../../base/text.ts";
import { grammarOf } from "../../kinds/grammars.ts";
import { reachesOf } from "../../kinds/policies.ts";
import { SURFACES } from "../../model/caller.ts";
import type { Controls, Tool } from "../../model/tool.ts";
import type { Node } from "../node.ts";
import { checkCacheLater, knownWords, type Shared } from "../wrap.ts";

/** Reads a node that names `tool` as its first argument, and gives the tool with that control on it. */
type Control = (node: Node, tool: Tool, shared: Shared) => Tool | undefined;

const DAY = 24 * 36e5;

const controlled = (tool: Tool, controls: Controls): Tool => ({ ...tool, controls: { ...tool.controls, ...controls } });

const cache: Control = (node, tool, shared) => {
  const cacheMs = node.duration("ttl");
  if (!node.props.has("ttl") || (cacheMs ?? 0) > DAY)
    return node.error("cache.ttl", "cache needs a ttl= of at most 24h", 'add ttl="5m"');
  if (tool.trait !== "reads") {
    const hint = "remove this, or mark the grant read-only if it is";
    return node.error("cache.not-a-read", `${tool.name} changes something, so it cannot be cached`, hint);
  }
  checkCacheLater(shared, node, tool.name);
  return controlled(tool, { cacheMs });
};

const pin: Control = (node, tool, { values }) => {
  const read = grammarOf(tool).pin;
  return read
    ? read(node, tool, values)
    : node.reject("pin.wrong-tool", `${tool.name} has no query to pin`, "a command pins a flag inside its grant");
};

const rejectEmptyArgument: Control = (node, tool) => {
  const input = node.prop("field") ?? "";
  // An upstream's inputs may not be known until it is asked.
  if (input === "" || (own(tool.schema.properties, input) === undefined && tool.schema.additionalProperties !== true)) {
    const known = propertiesOf(tool.schema).map(([name]) => name);
    const hint = didYouMean(input, known, 'name one of its inputs with field="…"');
    return node.error("input.unknown", `${tool.name} has no input ${quoted(input)}`, hint);
  }
  return { ...tool, rules: [...tool.rules, { kind: "not-empty", input, at: node.at }] };
};

const extract: Control = (node, tool) => {
  if (node.prop("as") === "pdf-text") {
    const hint = "return the PDF as a blob, or grant a command that converts it";
    return node.reject("node.unsupported", "pdf-text is not supported", hint);
  }
  if (node.prop("as") !== "feed-entries")
    return node.reject("value.unknown", "extract needs to know what to extract", 'add as="feed-entries"');
  const feedEntries = node.integer(1, 250, "max-items") ?? 25;
  if (!grammarOf(tool).isRaw(tool.effect)) {
    const hint = "add raw-response to its grant";
    return node.error("extract.not-raw", `${tool.name} has no raw-response to extract from`, hint);
  }
  return { ...tool, shaping: { ...tool.shaping, feedEntries } };
};

const unattended: Control = (node, tool) => {
  const reason = node.need("reason", 'reason "why nobody need watch"')?.text() ?? "";
  if (reachesOf(tool).some((reach) => reach.kind === "program" && reach.freeArguments)) {
    const message = `${tool.name} takes free-form arguments, so it cannot run unattended`;
    return node.error("unattended.free-arguments", message, "give it typed inputs, or seal it");
  }
  if (node.file.depth > 0) {
    const hint = "repeat it in the file that is served, if it is meant";
    return node.warn("unattended.inherited", "an inherited unattended has no force", hint);
  }
  return controlled(tool, { unattended: { reason, at: node.at } });
};

const sources: Control = (node, tool) => {
  const surfaces = knownWords(node, node.texts(2)?.slice(1) ?? [], SURFACES);
  return { ...tool, rules: [...tool.rules, { kind: "sources", surfaces, at: node.at }] };
};

/** The nodes beside `wrap` that name a tool, in the order in which they are applied. */
export const CONTROLS: Readonly<Record<string, Control>> = {
  confirm: (node, tool) =>
    controlled(tool, { confirm: { message: node.prop("message") ?? `Allow ${tool.name}?`, at: node.at } }),
  review: (node, tool) => controlled(tool, { review: { at: node.at } }),
  cache,
  pin,
  "reject-empty": (_node, tool) => ({ ...tool, shaping: { ...tool.shaping, rejectEmpty: true } }),
  "reject-empty-argument": rejectEmptyArgument,
  extract,
  unattended,
  sources,
};
