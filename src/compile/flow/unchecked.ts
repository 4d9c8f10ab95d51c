import { entries, own } from "../../base/json.ts";
import { type Problem, type Span, warning } from "../../base/problem.ts";
import { quoted } from "../../base/text.ts";
import { keptInputs, namedInDocument } from "../../decide/flow/keep.ts";
import { type Flow, flowOf } from "../../model/flow.ts";
import type { Tool } from "../../model/tool.ts";

/**
 * Some rules hold nothing back if their input is misspelt. Where only an upstream with no lock could have that input,
 * nothing shows whether it is.
 */
export function uncheckedInputs(flow: Flow, tools: readonly Tool[]): Problem[] {
  const [doubted, seen] = [new Map<Span, string>(), new Set<Span>()];
  for (const tool of tools.some(({ discovery }) => discovery !== undefined) ? tools : []) {
    const { labels, requires, keeps } = flowOf({ flow }, tool);
    const note = ({ at, subject }: { at: Span; subject: string }, has: boolean): void => {
      if (tool.discovery !== undefined) doubted.set(at, subject);
      else if (has) seen.add(at);
    };
    for (const one of [...requires, ...labels.flatMap(({ unless }) => unless)])
      if (one.optional || one.is === "absent")
        note(
          one,
          one.inputs.every(([name = ""]) => own(tool.schema.properties, name)),
        );
    for (const keep of keeps)
      note(
        keep,
        keptInputs(tool)(keep).every((paths) => paths.length > 0),
      );
  }
  return [...doubted]
    .filter(([at]) => !seen.has(at))
    .map(([at, subject]) => {
      const message = `the upstream has no lock to show that it has the input ${quoted(subject)}; if not, this line holds nothing back`;
      return warning("flow.unchecked-input", at, message, "run `remit lock`");
    });
}

/** A condition goes by an input's own name. A tool may send a value under that name from another input. */
export function renamedInputs(flow: Flow, tools: readonly Tool[]): Problem[] {
  return tools.flatMap((tool) => {
    const { labels, requires } = flowOf({ flow }, tool);
    // In a document, a condition holds for each argument of its name anyway.
    const renamed = entries(tool.wireNames).filter(([, sent]) => !namedInDocument(tool, [String(sent)]));
    if (renamed.length === 0) return [];
    return [requires, ...labels.map(({ unless }) => unless)].flatMap((conditions) => {
      const tested = new Set(conditions.flatMap(({ inputs }) => inputs.map(([name]) => name)));
      return conditions.flatMap(({ inputs, at }) =>
        renamed
          .filter(([input, sent]) => !tested.has(input) && inputs.some(([name]) => name === sent))
          .map(([input, sent]) => {
            const message = `${tool.name} sends its input ${quoted(input)} as ${quoted(String(sent))}, and this line does not test it`;
            return warning("flow.unchecked-input", at, message, `add the same line for ${quoted(input)}`);
          }),
      );
    });
  });
}
