import { denied, type Refusal } from "../base/failure.ts";
import { entries, isList, type Json, type JsonObject } from "../base/json.ts";
import type { InputPath } from "../base/schema/schema.ts";
import { quoted } from "../base/text.ts";
import type { Tool } from "../model/tool.ts";

/** Whether a server could take `key` for one of `names`, which are in lower case: `Owner`, `owner[]`, `a.owner`. */
export function spellsOneOf(key: string, names: readonly string[]): boolean {
  // Upper case first, as some decoders also fold letters such as the long s.
  const folded = key.toUpperCase().toLowerCase();
  return names.includes(folded) || folded.split(/[[\].]/).some((piece) => names.includes(piece.trim()));
}

/**
 * `restrict` binds the inputs that a schema declares. A free-form object, or a schema that holds itself, has keys that
 * it cannot see; so a restricted name is refused wherever no rule checks it.
 */
export function checkRestrictedNames(names: readonly string[], { rules }: Tool, args: JsonObject): Refusal | undefined {
  const checked = rules.flatMap((rule) => (rule.kind === "set" ? rule.inputs : []));
  const isChecked = (path: InputPath): boolean =>
    checked.some((one) => one.length === path.length && one.every((step, at) => step === "*" || step === path[at]));
  const search = (value: Json, path: InputPath): InputPath | undefined => {
    const inside: [InputPath, Json][] = isList(value)
      ? value.map((item) => [path, item])
      : entries(value).map(([key, item]) => [[...path, key], item]);
    for (const [at, item] of inside) {
      const stray = at !== path && path.length > 0 && spellsOneOf(at.at(-1) ?? "", names) && !isChecked(at);
      const found = stray ? at : search(item, at);
      if (found !== undefined) return found;
    }
    return undefined;
  };
  const input = search(args, [])?.join(".");
  if (input === undefined) return undefined;
  const message = `${quoted(input)} has a name that the guardfile restricts, in a place where it cannot be checked`;
  return denied("value.unchecked", message, "leave that key out", { input: input.slice(0, 200) });
}
