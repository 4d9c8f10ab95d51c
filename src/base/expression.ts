import { entries, isEmpty, isList, type Json, type JsonObject } from "./json.ts";
import { jmespath } from "./lazy.ts";

type Searchable = Parameters<ReturnType<typeof jmespath>["search"]>[0];
type Interpreter = ReturnType<typeof jmespath>["TreeInterpreter"];
type Budget = { left: number };
type Evaluation = { readonly value: Json } | { readonly fault: string };

const MAX_VALUES = 8_000_000;
/** These functions can return more data than they were given. */
const GROWING = ["MultiSelectList", "MultiSelectHash", "Function", "Projection", "ValueProjection", "FilterProjection"];

/** What is wrong with a JMESPath expression, if anything. */
export function expressionFault(expression: string): string | undefined {
  try {
    jmespath().compile(expression);
    return undefined;
  } catch (error) {
    return error instanceof Error ? error.message : String(error);
  }
}

/** Evaluates JMESPath, with each of `variables` bound as `$name`. */
export function evaluate(expression: string, value: Json, variables: JsonObject = {}): Evaluation {
  try {
    const { compile, TreeInterpreter } = jmespath();
    // A fresh interpreter has functions of its own, so what `map` and `sort_by` evaluate is metered too.
    const fresh = metered(new (TreeInterpreter.constructor as new () => Interpreter)(), { left: MAX_VALUES });
    // `search` forgets the scope, so it is used only to set the root that `$` stands for.
    fresh.search(compile("@"), value as Searchable);
    const scoped = fresh.withScope(variables as Record<string, Searchable>);
    return { value: plain(scoped.visit(compile(expression), value as Searchable)) };
  } catch (error) {
    return { fault: error instanceof Error ? error.message : String(error) };
  }
}

/** Charges for every step on the way: `[@,@][]`, thirty times over, would fill the heap before it gave anything. */
function metered(interpreter: Interpreter, budget: Budget): Interpreter {
  const [visit, withScope] = [interpreter.visit.bind(interpreter), interpreter.withScope.bind(interpreter)];
  interpreter.withScope = (scope) => metered(withScope(scope), budget);
  interpreter.visit = (node, value) => {
    const result = visit(node, value);
    charge(GROWING.includes(node.type) ? result : null, budget);
    return result;
  };
  return interpreter;
}

function charge(value: unknown, budget: Budget): void {
  budget.left -= typeof value === "string" ? 1 + (value.length >> 4) : 1;
  if (budget.left < 0) throw new Error("the expression gives too much");
  if (typeof value !== "object" || value === null) return;
  for (const item of Array.isArray(value) ? value : Object.values(value)) charge(item, budget);
}

// The library finds inherited members such as `constructor`.
function plain(value: unknown): Json {
  if (value === undefined || typeof value === "function") return null;
  if (typeof value !== "object" || value === null) return value as Json;
  if (isList(value)) return value.map((item) => plain(item));
  return Object.fromEntries(entries(value as JsonObject).map(([key, item]) => [key, plain(item)]));
}

/** JMESPath's truth: `0` is true, and `""`, `[]` and `{}` are not. */
export function isTrue(value: Json): boolean {
  return typeof value === "string" ? value !== "" : value !== false && !isEmpty(value);
}
