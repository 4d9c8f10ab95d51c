import { own } from "../../base/json.ts";
import { propertiesOf } from "../../base/schema/schema.ts";
import { didYouMean, listed, quoted } from "../../base/text.ts";
import { spellsOneOf } from "../../decide/restricted-names.ts";
import { withPins } from "../../kinds/mcp/policy/pins.ts";
import { kindOf } from "../../kinds/policies.ts";
import type { Controls, Surface, Tool } from "../../model/tool.ts";
import type { Value } from "../../model/value.ts";
import type { Node } from "../node.ts";
import type { Values } from "../values.ts";

/** Reads a node that names `tool` as its first argument, and gives the tool with that control on it. */
type Control = (node: Node, tool: Tool, values: Values) => Tool | undefined;

const SURFACES: readonly Surface[] = ["cli", "mcp", "api", "library", "console"];
const DAY = 24 * 36e5;

const controlled = (tool: Tool, controls: Controls): Tool => ({ ...tool, controls: { ...tool.controls, ...controls } });

const cache: Control = (node, tool) => {
  const cacheMs = node.duration("ttl");
  if (!node.props.has("ttl") || (cacheMs ?? 0) > DAY)
    return node.error("cache.ttl", "cache needs a ttl= of at most 24h", 'add ttl="5m"');
  if (tool.trait !== "reads")
    return node.error(
      "cache.not-a-read",
      `${tool.name} changes something, so it cannot be cached`,
      "remove this, or mark the grant read-only if it is",
    );
  if (tool.controls.confirm ?? tool.controls.review)
    return node.error("cache.confirmed", `${tool.name} asks a person, so it cannot be cached`, "remove one of the two");
  return controlled(tool, { cacheMs });
};

function readPins(node: Node, child: string, values: Values, taken: readonly string[]): [string, Value][] {
  const names = new Set(taken);
  if (!node.has(child)) node.error("node.missing", `pin has no ${child}`, `add: ${child} "name" env "VARIABLE"`);
  return node.children(child).map((pinned) => {
    const [name = "", provider = "literal", address = ""] = pinned.texts(3, 3) ?? [];
    const from = pinned.parsed((text) => /^query:(.+)$/.exec(text)?.[1], '"query:NAME"', "from");
    if (names.has(name))
      pinned.error("pin.clash", `${quoted(name)} is already an input, or pinned`, "remove one of the two");
    names.add(name);
    return [name, values.from(pinned, provider, address, false, from)];
  });
}

const pin: Control = (node, tool, values) => {
  const { effect } = tool;
  if (effect.kind === "upstream") {
    const added = readPins(
      node,
      "argument",
      values,
      effect.pins.map(([name]) => name),
    );
    const pinned = withPins({ ...tool, effect: { ...effect, pins: [...effect.pins, ...added] } });
    return "fault" in pinned ? node.error(pinned.code, pinned.fault, pinned.hint) : pinned;
  }
  if (effect.kind !== "http")
    return node.reject("pin.wrong-tool", `${tool.name} has no query to pin`, "a command pins a flag inside its grant");
  for (const pinned of node.nodes.filter(({ args }) => spellsOneOf(args[0]?.text ?? "", effect.restricted ?? []))) {
    pinned.error(
      "restrict.fixed-value",
      "a set restricts this name, and a pin cannot be held to a set",
      "make it an input of the grant",
    );
  }
  const inputs = effect.parameters.filter((one) => one.in === "query").map(({ name }) => name);
  const taken = [...inputs, ...effect.query.map(([name]) => name), ...new URLSearchParams(effect.fixedQuery).keys()];
  return { ...tool, effect: { ...effect, query: [...effect.query, ...readPins(node, "query", values, taken)] } };
};

const rejectEmptyArgument: Control = (node, tool) => {
  const input = node.prop("field") ?? "";
  // An upstream's inputs may not be known until it is asked.
  if (input === "" || (own(tool.schema.properties, input) === undefined && tool.schema.additionalProperties !== true)) {
    const hint = didYouMean(
      input,
      propertiesOf(tool.schema).map(([name]) => name),
      'name one of its inputs with field="…"',
    );
    return node.error("input.unknown", `${tool.name} has no input ${quoted(input)}`, hint);
  }
  return { ...tool, rules: [...tool.rules, { kind: "not-empty", input, at: node.at }] };
};

const extract: Control = (node, tool) => {
  if (node.prop("as") === "pdf-text")
    return node.reject(
      "node.unsupported",
      "pdf-text is not supported",
      "return the PDF as a blob, or grant a command that converts it",
    );
  if (node.prop("as") !== "feed-entries")
    return node.reject("value.unknown", "extract needs to know what to extract", 'add as="feed-entries"');
  const feedEntries = node.integer(1, 250, "max-items") ?? 25;
  if (tool.effect.kind !== "http" || !tool.effect.raw)
    return node.error(
      "extract.not-raw",
      `${tool.name} has no raw-response to extract from`,
      "add raw-response to its grant",
    );
  return { ...tool, shaping: { ...tool.shaping, feedEntries } };
};

const unattended: Control = (node, tool) => {
  const reason = node.need("reason", 'reason "why nobody need watch"')?.text() ?? "";
  if (
    kindOf(tool.effect)
      .reaches(tool.effect)
      .some((reach) => reach.kind === "program" && reach.freeArguments)
  ) {
    return node.error(
      "unattended.free-arguments",
      `${tool.name} takes free-form arguments, so it cannot run unattended`,
      "give it typed inputs, or seal it",
    );
  }
  if (node.file.depth > 0)
    return node.warn(
      "unattended.inherited",
      "an inherited unattended has no force",
      "repeat it in the file that is served, if it is meant",
    );
  return controlled(tool, { unattended: { reason, at: node.at } });
};

const sources: Control = (node, tool) => {
  const named = node.texts(2)?.slice(1) ?? [];
  for (const name of named.filter((one) => !SURFACES.some((surface) => surface === one))) {
    node.error(
      "value.unknown",
      `${quoted(name)} is not a source`,
      didYouMean(name, SURFACES, `use ${listed(SURFACES, "or")}`),
    );
  }
  return controlled(tool, {
    sources: (tool.controls.sources ?? SURFACES).filter((surface) => named.includes(surface)),
  });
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
