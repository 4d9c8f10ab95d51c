import { own } from "../../../base/json.ts";
import { propertiesOf, requiredOf } from "../../../base/schema/schema.ts";
import { didYouMean, listed, listedUpTo, quoted } from "../../../base/text.ts";
import type { Node } from "../../../compile/node.ts";
import { readExpression } from "../../../compile/wrap.ts";
import { expressionFault } from "../../../expression/evaluate.ts";
import type { Tool } from "../../../model/tool.ts";
import type { ActionStep, CallStep, CollectStep, PollStep, StepArgument, StepValue } from "../types.ts";
import { type ActionInput, VARIABLE } from "./inputs.ts";

const DEFAULT_PAGES = 100;
const MAX_PAGES = 1000;
const MAX_POLLS = 10_000;

/** What `$name` can mean at a step: the action's inputs, and the results of the steps before it. */
type Names = { readonly inputs: ReadonlyMap<string, ActionInput>; readonly results: Set<string> };

function readValue(node: Node, { inputs, results }: Names): StepValue | undefined {
  const values = node.literals().map(({ value }) => value);
  const refuse = (message: string, hint: string): undefined => node.error("action.reference", message, hint);
  const [first] = values;
  if (first === undefined) return refuse(`${quoted(node.name)} has no value`, "give a literal, $input or $step.field");
  if (!values.some((value) => typeof value === "string" && value.startsWith("$")))
    return { from: "literal", value: values.length === 1 ? first : values };
  if (values.length > 1) return refuse("a list of values cannot hold a reference", "declare one input as an `array`");
  const [, name = "", rest = ""] = /^\$([\w-]*)(.*)$/s.exec(String(first)) ?? [];
  if (rest === "" && inputs.has(name)) return { from: "input", name };
  const expression = rest.replace(/^\./, "") || "@";
  if (!results.has(name))
    return refuse(
      `${quoted(String(first))} names no input and no earlier step`,
      didYouMean(name, [...inputs.keys(), ...results], "declare it with `input`, or with `as` in an earlier call"),
    );
  if (expressionFault(expression) !== undefined)
    return refuse(`${quoted(expression)} is not valid JMESPath`, "write $step.field");
  return { from: "step", name, expression };
}

/** An input of the step's tool, by its own name or by the one that it has upstream. */
function inputOf(node: Node, tool: Tool, name: string): string | undefined {
  const inputs = propertiesOf(tool.schema).map(([input]) => input);
  const found = inputs.find((input) => input === name) ?? inputs.find((input) => own(tool.wireNames, input) === name);
  // An upstream's inputs may not be known until it is asked.
  if (tool.discovery !== undefined) return name;
  const hint = didYouMean(
    name,
    inputs,
    inputs.length === 0 ? "it takes no inputs" : `its inputs are ${listedUpTo(40, inputs, "and", quoted)}`,
  );
  return found ?? node.error("input.unknown", `${quoted(tool.name)} has no input ${quoted(name)}`, hint);
}

function readArguments(step: Node, tool: Tool, names: Names): StepArgument[] {
  const isPair = (name: string): boolean => name === "owner-repo" && own(tool.schema.properties, name) === undefined;
  return (step.child("args")?.everyChild() ?? []).flatMap((node) => {
    const inputs = (isPair(node.name) ? ["owner", "repo"] : [node.name]).map((name) => inputOf(node, tool, name));
    const value = readValue(node, names);
    return value !== undefined && inputs.every((input) => input !== undefined) ? [{ inputs, value }] : [];
  });
}

function readCollect(node: Node, call: CallStep, tool: Tool, names: Names): CollectStep {
  const input = (child: string, example: string): string => {
    const name = node.need(child, `${child} ${example}`)?.text();
    return (name && inputOf(node, tool, name)) ?? child;
  };
  const limit = node.child("limit");
  return {
    ...call,
    kind: "collect",
    pageInput: input("page-param", "page"),
    limitInput: input("limit-param", "limit"),
    limit: limit && readValue(limit, names),
    defaultLimit: node.need("default-limit", "default-limit 50")?.integer(1, 1_000_000) ?? 1,
    maxPages: node.child("max-pages")?.integer(1, MAX_PAGES) ?? DEFAULT_PAGES,
  };
}

function readPoll(node: Node, call: CallStep, { inputs }: Names): PollStep {
  const everyMs = node.need("every", 'every "10s"')?.duration() ?? Number.POSITIVE_INFINITY;
  const timeoutMs = node.need("timeout", 'timeout "10m"')?.duration() ?? 0;
  if (timeoutMs / everyMs > MAX_POLLS) {
    const hint = "lengthen `every`, or shorten `timeout`";
    node.error("action.too-many-polls", `this could poll more than ${MAX_POLLS} times`, hint);
  }
  if (call.args.some(({ value }) => value.from === "input" && inputs.get(value.name)?.fallback !== undefined)) {
    const message = "an input with a default is known only after the first reply, so args cannot use it";
    node.error("action.reference", message, "remove the default");
  }
  const until = readExpression(node.need("until", "until \"status == 'done'\"")) ?? "@";
  const defaults = [...inputs.values()].flatMap(({ name: input, fallback: expression }) =>
    expression === undefined ? [] : [{ input, expression }],
  );
  return { ...call, kind: "poll", until, everyMs, timeoutMs, defaults };
}

/** `call`, `collect` or `poll`, of a tool that has been found already. */
export function readStep(node: Node, tool: Tool, names: Names): ActionStep {
  const args = readArguments(node, tool, names);
  const as = (node.name === "call" ? node.child("as") : node.need("as", "as result"))?.text();
  if (as !== undefined && (!VARIABLE.test(as) || names.results.has(as) || names.inputs.has(as))) {
    const hint = "use a plain name that no input or other step has";
    node.error("action.reference", `${quoted(as)} cannot name this result`, hint);
  }
  const call: CallStep = { kind: "call", tool: tool.name, args, as, at: node.at };
  const step =
    node.name === "collect"
      ? readCollect(node, call, tool, names)
      : node.name === "poll"
        ? readPoll(node, call, names)
        : call;
  if (as !== undefined) names.results.add(as);

  const bound = [
    ...args.flatMap(({ inputs }) => inputs),
    ...(step.kind === "collect" ? [step.pageInput, step.limitInput] : []),
  ];
  const twice = bound.find((input, at) => bound.indexOf(input) !== at);
  const missing = requiredOf(tool.schema).filter((input) => !bound.includes(input));
  if (twice !== undefined) node.error("node.repeated", `this step gives ${quoted(twice)} twice`, "keep one of them");
  if (missing.length > 0) {
    const message = `${quoted(tool.name)} needs ${listed(missing.map(quoted), "and")}, so this step will be refused`;
    node.warn("action.missing-argument", message, "add it to `args`");
  }
  return step;
}
