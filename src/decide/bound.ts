import { isList, type Json, own, put } from "../base/json.ts";
import { memoize } from "../base/lazy.ts";
import { type InputPath, scalarText, valuesAt } from "../base/schema/schema.ts";
import { policyOf } from "../kinds/policies.ts";
import { inputPathsOf } from "../model/rules.ts";
import type { Tool } from "../model/tool.ts";
import type { Allowed } from "./decide.ts";

/** Values as the text that was checked, by the dotted path of their input. An input that lies in a list has a list. */
export type Bound = Readonly<Record<string, string | readonly string[]>>;

/** Ends a value, a list or the whole where something was left out. */
export const CUT = "…";

function isSingle(value: Json | undefined, [name, ...rest]: InputPath): boolean {
  return !isList(value) && name !== "*" && (name === undefined || isSingle(own(value, name), rest));
}

const heldPaths = memoize(({ rules }: Tool) =>
  rules
    .filter(({ kind }) => kind === "set" || kind === "glob")
    .flatMap(inputPathsOf)
    .map((path) => ({ name: path.join("."), path: [...path] })),
);

/** The values of an allowed call that a set, a glob or its kind's rules held: the only arguments that reach the audit log. */
export function boundOf({ tool, args, permit }: Allowed): Bound | undefined {
  const bound: Record<string, Bound[string]> = {};
  for (const { name, path } of heldPaths(tool)) {
    const texts = valuesAt(args, path)
      .map(scalarText)
      .filter((text) => text !== undefined);
    if (texts[0] !== undefined) put(bound, name, isSingle(args, path) ? texts[0] : texts);
  }
  const ofKind = policyOf(tool).rules?.bound?.(permit.request);
  const all = ofKind === undefined ? bound : { ...bound, ...ofKind };
  return Object.keys(all).length === 0 ? undefined : all;
}
