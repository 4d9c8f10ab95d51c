import { didYouMean, quoted } from "../../base/text.ts";
import { allSteps } from "../../decide/flow/steps.ts";
import { stepsOf } from "../../kinds/policies.ts";
import type { Exception, Hold } from "../../model/flow.ts";
import type { Guard } from "../../model/guard.ts";
import type { Tool } from "../../model/tool.ts";
import type { Node } from "../node.ts";
import { readCondition, readInput, type SetNames } from "./conditions.ts";
import { isChange, type ToolNames } from "./names.ts";
import type { Placed } from "./remember.ts";

type Context = Readonly<{
  tools: ToolNames;
  names: SetNames;
  given: ReadonlySet<string>;
  guard: Pick<Guard, "tools" | "inner">;
}>;

function readException(node: Node, tools: readonly Tool[], names: SetNames): Exception {
  return {
    conditions: node.children("if").flatMap((one) => readCondition(one, tools, names)),
    free: node.children("free").flatMap((one) => (one.texts(1) ?? []).map((text) => readInput(one, text, tools))),
    at: node.at,
  };
}

/** One `after` block: what it says of each tool, by name. */
export function readAfter({ node, prefix }: Placed, { tools, names, given, guard }: Context): Map<string, Hold> {
  const after = { labels: [...new Set(node.texts(1))].sort(), at: node.at };
  for (const label of after.labels.filter((one) => !given.has(one))) {
    const hint = didYouMean(label, given, `add: label ${label} "TOOL"`);
    node.error("flow.unknown-label", `nothing gives the label ${quoted(label)}, so this block would never hold`, hint);
  }
  if (!node.has("refuse") && !node.has("confirm"))
    node.error("node.missing", "after neither refuses nor confirms anything", "add: confirm changes");

  const exceptions = new Map<string, Exception[]>();
  const excepting = node.children("except").map((one) => {
    // What another's file calls its tools and inputs says nothing of where they send.
    const found = tools.find(one, one.texts(1) ?? [], prefix).filter(({ trusted }) => trusted);
    const exception = readException(one, found, names);
    for (const name of new Set(found.map((tool) => tool.name)))
      exceptions.set(name, [...(exceptions.get(name) ?? []), exception]);
    return [one, found] as const;
  });
  // Asking at an action's start would make the exceptions of its steps useless. Each step is held by itself anyway.
  const isLeftToSteps = (tool: Tool): boolean => {
    const steps = stepsOf(guard, tool).filter((step) => isChangeOrHasOne(guard, step));
    const isCovered = (step: Tool): boolean => exceptions.has(step.name) || isLeftToSteps(step);
    return !exceptions.has(tool.name) && steps.length > 0 && steps.every(isCovered);
  };

  const holds = new Map<string, Hold>();
  for (const does of ["confirm", "refuse"] as const) {
    for (const one of node.children(does)) {
      const texts = one.texts(1) ?? [];
      const named = tools.find(
        one,
        texts.filter((text) => text !== "changes" || guard.tools.has(prefix + text)),
        prefix,
      );
      const serving = tools.all.filter(
        ({ serves }) => serves !== undefined && named.some(({ name }) => name === serves),
      );
      const changes = texts.includes("changes") ? tools.all.filter((tool) => isChangeOrHasOne(guard, tool)) : [];
      for (const { name } of [
        ...named,
        ...serving,
        ...changes.filter((tool) => does === "refuse" || !isLeftToSteps(tool)),
      ])
        holds.set(name, {
          after,
          does,
          exceptions: does === "confirm" ? (exceptions.get(name) ?? []) : [],
          at: one.at,
        });
    }
  }
  for (const [one, found] of excepting) {
    if (found.length === 0 || found.some(({ name }) => holds.get(name)?.does === "confirm")) continue;
    const hint = "remove it: an exception lifts only the `confirm` of its own block";
    one.warn("flow.lifts-nothing", "this block confirms none of these tools", hint);
  }
  return holds;
}

const isChangeOrHasOne = (guard: Context["guard"], tool: Tool): boolean =>
  [tool, ...allSteps(guard, tool)].some(isChange);
