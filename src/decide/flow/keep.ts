import { denied, isRefusal, type Refusal } from "../../base/failure.ts";
import { own } from "../../base/json.ts";
import { memoize } from "../../base/lazy.ts";
import { type InputPath, propertiesOf, scalarText, valuesAt } from "../../base/schema/schema.ts";
import { quoted } from "../../base/text.ts";
import { type Planning, policyOf } from "../../kinds/policies.ts";
import type { Keep } from "../../model/flow.ts";
import type { History, Mark } from "../../model/history.ts";
import type { Tool } from "../../model/tool.ts";
import { inputsNamed, ruleOn } from "../bind.ts";
import { rowsOf } from "../document.ts";
import { checkRestrictedNames, spellsOneOf, uncheckedKey, wireNamesOf } from "../restricted-names.ts";
import { slotsAt } from "./conditions.ts";
import { documentParts } from "./meets.ts";
import { causeWords } from "./words.ts";

/** For each of a keep's names, the inputs that have it. An upstream's schema may be known only after the compile. */
export const keptInputs: (tool: Tool) => (keep: Keep) => InputPath[][] = memoize((tool: Tool) =>
  memoize(({ names }: Keep) => {
    const sent = propertiesOf(tool.schema).map(([input]) => ({
      input,
      name: String(own(tool.wireNames, input) ?? input),
    }));
    return inputsNamed({ ...tool, wireNames: { ...tool.wireNames, ...wireNamesOf(sent, names) } }, names);
  }),
);

/** Whether these names can be arguments, side by side, in the tool's document, whoever writes it. */
export const namedInDocument = (tool: Tool, names: readonly string[]): boolean =>
  tool.takesDocument ?? policyOf(tool).document?.hasArguments(tool.effect, names) ?? false;

/** For each of a keep's names, the different texts that a call gives it. */
type Used = readonly (readonly (string | undefined)[])[];

function usedInDocument({ names }: Keep, call: Planning): Used | undefined {
  const rows = documentParts(call).flatMap((part) =>
    rowsOf(
      part,
      names.map((name) => [name]),
    ),
  );
  // A place that lacks one of them could mean every value.
  const textsOf = (at: number): (string | undefined)[] =>
    rows.flatMap((row) => slotsAt(row, [String(at)])).map(scalarText);
  return rows.length === 0 ? undefined : names.map((_, at) => [...new Set(textsOf(at))]);
}

function usedInArguments(keep: Keep, { tool, args }: Planning): Used | Refusal | undefined {
  const { names, at } = keep;
  const inputs = keptInputs(tool)(keep);
  const rules = inputs.flat().map((path) => ruleOn({ names, globs: [], at }, [path]));
  const lower = names.map((name) => name.toLowerCase());
  const extra = Object.keys(args).find(
    (key) => own(tool.schema.properties, key) === undefined && spellsOneOf(key, lower),
  );
  const stray =
    extra === undefined
      ? checkRestrictedNames({ kind: "restricted-names", names: lower, at }, { ...tool, rules }, args)
      : uncheckedKey(extra);
  if (stray !== undefined) return { ...stray, rule: at };
  if (inputs.some((paths) => paths.length === 0)) return undefined;
  const used = inputs.map((paths) => [...new Set(paths.flatMap((path) => valuesAt(args, path)).map(scalarText))]);
  // An input at the top that is left out could mean every value. One further in goes with the object that holds it.
  if (used.every((texts) => texts.length === 0) && inputs.flat().every((path) => path.length > 1)) return undefined;
  return used;
}

function usedIn(keep: Keep, call: Planning): Used | Refusal | undefined {
  const inArguments = call.tool.takesDocument ? undefined : usedInArguments(keep, call);
  if (isRefusal(inArguments) || !namedInDocument(call.tool, keep.names)) return inArguments;
  const inDocument = usedInDocument(keep, call);
  // An authored document has them, so if none is found, it was too large to be read.
  if (inDocument === undefined) return call.tool.takesDocument ? undefined : [[]];
  return inDocument.map((texts, at) => [...new Set([...texts, ...(inArguments?.[at] ?? [])])]);
}

/** The mark that this call leaves, if it is the first to use a value. */
export function checkKeep(keep: Keep, call: Planning, history: History): Mark | Refusal | undefined {
  const [{ subject, at }, { tool }] = [keep, call];
  // The call is decided again once its upstream has given the schema.
  if (tool.discovery !== undefined) return undefined;
  const used = usedIn(keep, call);
  if (used === undefined || isRefusal(used)) return used;
  const refuse = (message: string, hint: string, details = {}): Refusal => ({
    ...denied("flow.other-value", message, hint, { input: subject, ...details }),
    rule: at,
  });
  if (used.some((texts) => texts.length !== 1 || texts[0] === undefined))
    return refuse(
      `a session keeps to one ${quoted(subject)}, and this call does not name just one`,
      "give exactly one value",
    );
  const [key, value] = [`kept ${subject}`, history.digest(JSON.stringify(used))];
  const first = history.marks.get(key);
  if (first === undefined) return { key, value, cause: { tool: tool.name } };
  if (first.value === value) return undefined;
  const message = `this session keeps to the ${quoted(subject)} that it used in ${causeWords(first.cause)}`;
  return refuse(message, "use that one, spelt the same; another needs a new session", { cause: first.cause });
}
