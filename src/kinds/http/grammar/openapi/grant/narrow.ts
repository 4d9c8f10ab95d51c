import { entries, isList, type Json, type JsonObject, own } from "../../../../../base/json.ts";
import { conform } from "../../../../../base/schema/conform.ts";
import { objectSchema } from "../../../../../base/schema/schema.ts";
import { didYouMean, listedUpTo, quoted } from "../../../../../base/text.ts";
import { readData } from "../../../../../compile/data.ts";
import type { Node } from "../../../../../compile/node.ts";
import type { Sets } from "../../../../../compile/sets.ts";
import { spellsOneOf } from "../../../../../decide/restricted-names.ts";
import type { SetRule } from "../../../../../model/rules.ts";
import type { Strict } from "../schema/strict.ts";
import type { Input } from "./inputs.ts";

function named(node: Node, inputs: readonly Input[], name: string): Input | undefined {
  const names = inputs.map(({ input }) => input);
  const hint = didYouMean(
    name,
    names,
    names.length === 0 ? "it takes no inputs" : `the inputs are ${listedUpTo(40, names, "and", quoted)}`,
  );
  return (
    inputs.find(({ input }) => input === name) ??
    inputs.find((one) => one.name === name) ??
    node.error("input.unknown", `the operation has no input ${quoted(name)}`, hint)
  );
}

function readAs(one: Pick<Input, "schema">, name: string, value: Json, strict: Strict): ReturnType<typeof conform> {
  const schema = objectSchema([[name, one.schema]]);
  return conform({ ...schema, $defs: strict.inside(schema).$defs }, { [name]: value });
}

/** `body key=value` is sent as it is written, and a server may ignore a misspelt key without a word. */
export function warnIfUnfit(
  grant: Node,
  body: JsonObject,
  fields: readonly Omit<Input, "input">[],
  strict: Strict,
): void {
  const [node] = grant.children("body");
  if (fields.length === 0 || fields.some((one) => one.in === "whole")) return;
  for (const [name, value] of entries(body)) {
    const one = fields.find((field) => field.name === name);
    const read = one && readAs(one, name, value, strict);
    const known = fields.map((field) => field.name);
    const hint = didYouMean(name, known, "it is sent all the same");
    if (read === undefined) node?.warn("input.unknown", `the document's body has no ${quoted(name)}`, hint);
    else if (!read.ok)
      node?.warn("pin.value", `the document does not allow this value: ${read.error.message}`, read.error.hint);
  }
}

/** `pin name=value`: each value is read as a caller's would be. */
function readPins(grant: Node, inputs: readonly Input[], strict: Strict): Map<Input, Json> {
  const pins = new Map<Input, Json>();
  for (const node of grant.children("pin")) {
    if (node.props.size + node.nodes.length === 0)
      node.error("node.empty", "pin fixes nothing", 'write: pin state="open"');
    for (const [name, given] of entries(readData(node))) {
      const one = named(node, inputs, name);
      if (one === undefined) continue;
      const value = one.schema.type === "array" && !isList(given) ? [given] : given;
      const read = readAs(one, name, value, strict);
      if (pins.has(one)) node.error("data.repeated-key", `${quoted(name)} is pinned twice`, "keep one of them");
      else if (one.in === "whole")
        node.error("pin.value", "a whole body cannot be pinned", "give it with `body key=value`");
      else if (!read.ok)
        node.error("pin.value", `the document does not allow this value: ${read.error.message}`, read.error.hint);
      pins.set(one, read.ok ? (own(read.args, name) ?? null) : value);
    }
  }
  return pins;
}

/**
 * `only` and `pin`. A path value stays, and so does a restricted input: leaving out a filter would ask for everything.
 * `restricted` has the names in lower case.
 */
export function narrow(grant: Node, inputs: readonly Input[], restricted: readonly string[], strict: Strict): Input[] {
  const pins = readPins(grant, inputs, strict);
  const clauses = grant.children("only");
  const kept = new Set(clauses.flatMap((node) => (node.texts(0) ?? []).map((name) => named(node, inputs, name))));
  return inputs.flatMap((one) => {
    if (pins.has(one)) return [{ ...one, pinned: pins.get(one) }];
    // Many servers read the query and the body as one set of names.
    const isShadow =
      one.in !== "path" && [...pins.keys()].some(({ name }) => spellsOneOf(one.name, [name.toLowerCase()]));
    if (isShadow && clauses.length === 0) {
      const hint = "pin it too, or choose the inputs with `only`";
      grant.warn("pin.clash", `the input ${quoted(one.input)} is sent under a pinned name`, hint);
    }
    if (clauses.length === 0 || kept.has(one) || one.in === "path" || spellsOneOf(one.name, restricted)) return [one];
    if (one.required)
      clauses[0]?.error("only.required", `the operation needs ${quoted(one.input)}`, "keep it in `only`, or `pin` it");
    return [];
  });
}

/** `field NAME options=SET` binds one input, which may stay optional. */
export function readFieldSets(grant: Node, inputs: readonly Input[], sets: Sets): SetRule[] {
  return grant.children("field").flatMap((node): SetRule[] => {
    const [name, setName] = [
      node.text(),
      node.prop("options") ?? node.error("node.missing", "field has no options=", "add: options=SET"),
    ];
    const set = setName === undefined ? undefined : sets.use(setName, node);
    const one = name === undefined ? undefined : named(node, inputs, name);
    return set && one ? [{ kind: "set", inputs: [[one.input]], separators: ["", ""], set, at: node.at }] : [];
  });
}
