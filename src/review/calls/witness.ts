import { isObject, type JsonObject, own } from "../../base/json.ts";
import { type InputPath, requiredOf, scalarText, valuesAt } from "../../base/schema/schema.ts";
import { decide } from "../../decide/decide.ts";
import { stepTool } from "../../kinds/action/policy/index.ts";
import type { ActionEffect } from "../../kinds/action/types.ts";
import { sampleArguments } from "../../kinds/command/review/sample.ts";
import type { UrlPrefix } from "../../kinds/web/types.ts";
import type { Guard } from "../../model/guard.ts";
import type { Tool } from "../../model/tool.ts";
import { globLanguage } from "../language/globs.ts";
import { both, findText, fits } from "../language/search.ts";
import { conditionsOn } from "./conditions.ts";
import { withText } from "./inputs.ts";
import { filesOf } from "./paths.ts";
import { completed } from "./sample.ts";

/** A tool, and the guard that it is in. */
export type Side = { readonly guard: Guard; readonly tool: Tool };

export function urlOf({ scheme, host = "example.com", path }: UrlPrefix): string {
  return `${scheme}://${host}${path}`;
}

/** Values for the inputs whose rules the schema knows nothing of: paths and URLs. */
function places({ guard, tool }: Side): JsonObject {
  let partial: JsonObject = {};
  for (const rule of tool.rules) {
    if (rule.kind === "url" && rule.prefixes[0]) partial = { ...partial, url: urlOf(rule.prefixes[0]) };
    if (rule.kind !== "path" || !requiredOf(tool.schema).includes(rule.input)) continue;
    const path = findText(both(filesOf(guard, rule), conditionsOn(tool, [rule.input])), ["example"]);
    if (typeof path === "string") partial = withText(tool.schema, [rule.input], path, partial);
  }
  return partial;
}

/** An action's required inputs, as its own demands and the tools of its steps would have them. */
function stepInputs({ guard, tool }: Side, { steps, demands }: ActionEffect): JsonObject {
  let partial: JsonObject = {};
  for (const step of steps.toReversed()) {
    const called = stepTool(guard, step);
    const sample = called === undefined ? {} : completed(called, {});
    for (const { inputs, value } of step.args) {
      const texts = inputs.map((input) => scalarText(own(sample, input)));
      if (value.from !== "input" || texts.includes(undefined) || !requiredOf(tool.schema).includes(value.name))
        continue;
      const text = texts.join("/");
      if (fits(conditionsOn(tool, [value.name]), text)) partial = withText(tool.schema, [value.name], text, partial);
    }
  }
  for (const { input } of demands) {
    const within = demands.filter((demand) => demand.input === input).map(({ globs }) => globLanguage(globs));
    const text = findText(both(conditionsOn(tool, [input]), { within }), ["example"]);
    if (typeof text === "string") partial = withText(tool.schema, [input], text, partial);
  }
  return partial;
}

/** The inputs that are files to upload. */
export function uploadsOf({ effect }: Tool): InputPath[] {
  const body = effect.kind === "http" ? effect.body : undefined;
  if (body?.encoding === "upload" && body.whole !== undefined) return [[body.whole]];
  return body?.fields.filter(({ upload }) => upload).map(({ input }) => input) ?? [];
}

/** An upload needs content from somewhere, which its schema does not say. */
function withContent(tool: Tool, args: JsonObject): JsonObject {
  return uploadsOf(tool).reduce((call, path) => {
    const [upload] = valuesAt(call, path);
    if (!isObject(upload) || (upload.path ?? upload.base64 ?? upload.content) !== undefined) return call;
    return withText(tool.schema, [...path, "content"], "example", call);
  }, args);
}

/** A whole call that has `partial` in it, and that the tool is likely to allow. */
export function callWith(side: Side, partial: JsonObject): JsonObject {
  const { tool } = side;
  const { effect } = tool;
  const args = effect.kind === "command" && effect.free ? sampleArguments(tool) : [];
  const ofKind = effect.kind === "action" ? stepInputs(side, effect) : args.length > 0 ? { args } : {};
  return withContent(tool, completed(tool, { ...places(side), ...ofKind, ...partial }));
}

export function allows(guard: Guard, tool: string, args: JsonObject, inner: boolean): boolean {
  return decide(guard, guard.profile, { tool, args, inner }).ok;
}

/** A call that `decide` allows on one side and refuses under the `other` guard. */
export function witness(side: Side, other: Guard, candidates: readonly JsonObject[]): JsonObject | undefined {
  const { name } = side.tool;
  const inner = side.guard.tools.get(name) !== side.tool;
  for (const partial of candidates) {
    const args = callWith(side, partial);
    if (allows(side.guard, name, args, inner) && !allows(other, name, args, inner)) return args;
  }
  return undefined;
}
