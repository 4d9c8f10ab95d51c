import type {
  ArgumentNode,
  DirectiveNode,
  FieldNode,
  ObjectFieldNode,
  SelectionSetNode,
  ValueNode,
} from "graphql/language/index.js";
import type { Refusal } from "../../../../base/failure.ts";
import { type Json, type JsonObject, own, parseJson, put, stringifyJson } from "../../../../base/json.ts";
import { MAX_DEPTH } from "../../../../base/limits.ts";
import { RefusalError } from "../../../../base/refusal-error.ts";
import { quoted } from "../../../../base/text.ts";
import { badDocument, type Parsed, repeatedIn } from "./parse.ts";
import { printDefinitions } from "./print.ts";
import { type Tree, treeOf } from "./tree.ts";

// What an operation asks for, once its fragments, aliases and variables are resolved.

/** A fragment or a variable counts each time that it is used. */
const MAX_SELECTIONS = 5000;
const MAX_VALUE_LENGTH = 1024 * 1024;
/** Any other could tell a server to do what no field says. */
const DIRECTIVES = ["include", "skip"];

/** `key` is the field's name in the reply. A leaf has no `children`. */
export type Selection = Readonly<{ key: string; name: string; args: JsonObject; children?: readonly Selection[] }>;

export type Operation = {
  readonly type: "query" | "mutation";
  readonly name?: string;
  readonly roots: readonly Selection[];
  /** Those of the given variables that the operation declares. */
  readonly variables: JsonObject;
  /** The operation and the fragments that it uses, printed anew. */
  text(): string;
};

const fault = (why: string, hint: string): RefusalError => new RefusalError(badDocument(why, hint));

class Resolver {
  readonly used = new Set<string>();
  readonly usedVariables = new Set<string>();
  readonly omitted = new Set<FieldNode>();
  readonly #kept = new Set<FieldNode>();
  readonly #parsed: Parsed;
  readonly #anyDirective: boolean;
  /** A variable that has no value is here with `undefined`. */
  readonly #variables = new Map<string, { readonly value?: Json; readonly length: number }>();
  #selections = 0;
  #length = 0;

  constructor(parsed: Parsed, given: JsonObject, anyDirective: boolean) {
    [this.#parsed, this.#anyDirective] = [parsed, anyDirective];
    const { variableDefinitions = [], directives } = parsed.operation;
    for (const { variable, defaultValue, directives: marks } of variableDefinitions) {
      const name = variable.name.value;
      if (this.#variables.has(name)) throw fault(`declares $${name} twice`, "keep one of them");
      const value = own(given, name) === undefined ? defaultValue && this.#value(defaultValue, 0) : own(given, name);
      this.#variables.set(name, { value, length: stringifyJson(value ?? null).length });
      this.#checkDirectives(marks);
    }
    this.#checkDirectives(directives);
  }

  /** A field that a directive may skip counts all the same. `omit` is what is omitted below this place. */
  selections({ selections }: SelectionSetNode, within: readonly string[], depth: number, omit?: Tree): Selection[] {
    if (depth > MAX_DEPTH) throw fault("nests too deeply", "ask for less at once");
    return selections.flatMap((one) => {
      if (++this.#selections > MAX_SELECTIONS)
        throw fault(`selects more than ${MAX_SELECTIONS} fields`, "ask for less at once");
      if (one.kind === "Field" && this.#omits(one, omit)) return [];
      this.#checkDirectives(one.directives);
      if (one.kind === "Field") return this.#field(one, within, depth, omit?.get(one.name.value));
      if (one.kind === "InlineFragment") return this.selections(one.selectionSet, within, depth + 1, omit);
      const [name, fragment] = [one.name.value, this.#parsed.fragments.get(one.name.value)];
      if (fragment === undefined) throw fault(`has no fragment ${quoted(name)}`, "define it");
      if (within.includes(name)) throw fault(`has the fragment ${quoted(name)} inside itself`, "write the fields out");
      this.used.add(name);
      this.#checkDirectives(fragment.directives);
      return this.selections(fragment.selectionSet, [...within, name], depth + 1, omit);
    });
  }

  #omits(field: FieldNode, omit: Tree | undefined): boolean {
    const isOmitted = omit?.get(field.name.value)?.has("") ?? false;
    (isOmitted ? this.omitted : this.#kept).add(field);
    if (this.omitted.has(field) && this.#kept.has(field))
      throw fault(
        `uses one fragment where ${quoted(field.name.value)} is omitted and where it is not`,
        "write a fragment for each place",
      );
    return isOmitted;
  }

  #field(
    { alias, name, arguments: given = [], selectionSet }: FieldNode,
    within: readonly string[],
    depth: number,
    omit: Tree | undefined,
  ): Selection {
    const children = selectionSet && this.selections(selectionSet, within, depth + 1, omit);
    return { key: (alias ?? name).value, name: name.value, args: this.#object(given, 0), children };
  }

  #checkDirectives(directives: readonly DirectiveNode[] = []): void {
    const other = this.#anyDirective ? undefined : directives.find(({ name }) => !DIRECTIVES.includes(name.value));
    if (other !== undefined)
      throw fault(`has the directive ${quoted(`@${other.name.value}`)}`, "use only @include and @skip");
    for (const { value } of directives.flatMap((one) => one.arguments ?? []))
      if (value.kind === "Variable") this.usedVariables.add(value.name.value);
  }

  #object(members: readonly (ArgumentNode | ObjectFieldNode)[], depth: number): JsonObject {
    const twice = repeatedIn(members.map(({ name }) => name.value));
    if (twice !== undefined) throw fault(`gives ${quoted(twice)} twice in one place`, "give it once");
    const object: Record<string, Json> = {};
    for (const member of members) {
      const value = this.#value(member.value, depth + 1);
      if (value !== undefined) put(object, member.name.value, value);
    }
    return object;
  }

  #value(node: ValueNode, depth: number): Json | undefined {
    if (depth > MAX_DEPTH) throw fault("nests too deeply", "give plainer values");
    const variable = node.kind === "Variable" ? this.#variables.get(node.name.value) : undefined;
    this.#length += variable?.length ?? ("value" in node ? String(node.value).length + 2 : 2);
    if (this.#length > MAX_VALUE_LENGTH) throw fault("has more than 1 MiB of arguments", "send less at once");
    switch (node.kind) {
      case "Variable":
        if (variable === undefined) throw fault(`uses $${node.name.value}, and does not declare it`, "declare it");
        this.usedVariables.add(node.name.value);
        return variable.value;
      case "ListValue":
        return node.values.map((one) => this.#value(one, depth + 1) ?? null);
      case "ObjectValue":
        return this.#object(node.fields, depth);
      case "IntValue":
      case "FloatValue":
        return parseJson(node.value) ?? node.value;
      default:
        return "value" in node ? node.value : null;
    }
  }
}

/** Throws if a name in the reply could be either of two fields, since nobody could then tell which a value came from. */
function checkKeys(selections: readonly Selection[]): void {
  const byKey = new Map<string, Selection[]>();
  for (const one of selections) byKey.get(one.key)?.push(one) ?? byKey.set(one.key, [one]);
  for (const [key, same] of byKey) {
    if (same.some(({ name }) => name !== same[0]?.name))
      throw fault(`calls two different fields ${quoted(key)}`, "give each an alias of its own");
    checkKeys(same.flatMap(({ children }) => children ?? []));
  }
}

/** `anyDirective` is for a document that the guardfile's author wrote. */
export function resolveOperation(
  parsed: Parsed,
  given: JsonObject,
  anyDirective = false,
  omit: readonly string[] = [],
): Operation | Refusal {
  const { operation, fragments } = parsed;
  try {
    const resolver = new Resolver(parsed, given, anyDirective);
    const roots = resolver.selections(operation.selectionSet, [], 0, treeOf(omit));
    checkKeys(roots);
    // A server refuses a variable that only an omitted field used.
    const keeps = (name: string): boolean => resolver.omitted.size === 0 || resolver.usedVariables.has(name);
    const declared = (operation.variableDefinitions ?? []).map(({ variable }) => variable.name.value).filter(keeps);
    const variables = Object.fromEntries(
      declared.flatMap((name) => (own(given, name) === undefined ? [] : [[name, own(given, name)]])),
    );
    const definitions = [operation, ...[...resolver.used].flatMap((name) => fragments.get(name) ?? [])];
    return {
      type: operation.operation === "mutation" ? "mutation" : "query",
      name: operation.name?.value,
      roots,
      variables,
      text: () => printDefinitions(definitions, resolver.omitted, keeps),
    };
  } catch (error) {
    if (error instanceof RefusalError) return error.refusal;
    throw error;
  }
}
