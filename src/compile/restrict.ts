import { type Glob, type GlobLanguage, parseGlob } from "../base/glob.ts";
import { propertiesOf } from "../base/schema/schema.ts";
import { counted, didYouMean, listed, quoted } from "../base/text.ts";
import { bind, type Restriction } from "../decide/bind.ts";
import type { GlobRule } from "../decide/rules.ts";
import { splitMember } from "../decide/sets.ts";
import type { Tool } from "../model/tool.ts";
import type { Node } from "./node.ts";
import type { Sets } from "./sets.ts";

/** A wrap's `restrict` clauses, each with the node to blame. */
export type Restrictions = {
  readonly sets: readonly (Restriction & { readonly node: Node })[];
  readonly matches: readonly { readonly name: string; readonly globs: readonly Glob[]; readonly node: Node }[];
};

/** A malformed path glob loads with a warning, as existing files rely on that; any other is an error. */
export function readGlobs(node: Node, texts: readonly string[], language: GlobLanguage): Glob[] {
  return texts.map((text) => {
    const glob = parseGlob(text, language);
    const hint = "close each [class], and put \\ before a character that is meant literally";
    if (text.length > 1024) node.error("glob.too-long", "a glob is longer than 1,024 characters", "shorten it");
    if (glob.steps === undefined)
      node[language === "path" ? "warn" : "error"](
        "glob.malformed",
        `the glob ${quoted(text)} is malformed and matches nothing`,
        hint,
      );
    // Read as ordinary characters, these would hide less, or grant more, than their author meant.
    if (language === "file" && /^!|(?<!\\)\{[^{}]*,[^{}]*\}/.test(text))
      node.error(
        "glob.surprising",
        `${quoted(text)} would be read literally: a file glob has no {a,b} and no leading !`,
        "write a glob for each choice, leave paths out with `hide`, or put \\ before the character",
      );
    if (language === "path" && text.includes("[!"))
      node.warn(
        "glob.surprising",
        `in ${quoted(text)}, ! is an ordinary member of the class`,
        "write [^…] to negate it",
      );
    return glob;
  });
}

function readSubject(node: Node, subject: string): Pick<Restriction, "names" | "separators"> | undefined {
  if (!/[{}]/.test(subject)) return { names: [subject], separators: ["", ""] };
  const pieces = subject.split(/\{([^{}]+)\}/);
  const names = pieces.filter((_, at) => at % 2 === 1);
  const separators = pieces.filter((_, at) => at % 2 === 0);
  const wellFormed = names.length > 0 && new Set(names).size === names.length && !/[{}]/.test(separators.join(""));
  if (wellFormed && !separators.slice(1, -1).includes("")) return { names, separators };
  return node.error(
    "restrict.tuple",
    `${quoted(subject)} is not a tuple`,
    'name each input once, with text between them: "{owner}/{repo}"',
  );
}

export function readRestrictions(wrap: Node, sets: Sets): Restrictions {
  const found = { sets: [] as Restrictions["sets"][number][], matches: [] as Restrictions["matches"][number][] };
  for (const node of wrap.children("restrict")) {
    const [subject, mode, ...rest] = node.texts(3) ?? [];
    if (subject === undefined) continue;
    if (mode === "matches") found.matches.push({ name: subject, globs: readGlobs(node, rest, "path"), node });
    else if (mode !== "in" || rest.length > 1)
      node.error(
        "restrict.form",
        "restrict has two forms, and this is neither",
        "write `restrict INPUT in SET` or `restrict INPUT matches GLOB…`",
      );
    else {
      const set = sets.use(rest[0] ?? "", node);
      const tuple = readSubject(node, subject);
      if (set === undefined || tuple === undefined) continue;
      found.sets.push({ ...tuple, set, at: node.at, node });
      const unfit =
        tuple.separators.join("") === ""
          ? 0
          : [...set.members].filter((member) => splitMember(tuple.separators, member) === undefined).length;
      if (unfit > 0) {
        const message = `${counted(unfit, "member")} of ${set.name} cannot be read as ${quoted(subject)} in just one way, and so will never match`;
        node.warn(
          "restrict.unfit-member",
          message,
          "a member needs the joining text exactly once between each two values",
          set.at,
        );
      }
    }
  }
  return found;
}

function pathInputs({ effect }: Tool, name: string): string[] {
  return effect.kind === "http"
    ? effect.parameters.filter((one) => one.in === "path" && one.name === name).map(({ input }) => input)
    : [];
}

/** Gives each tool the rules of the clauses that bind it. `globbed` says which inputs a `matches` sees. */
export function applyRestrictions(
  { sets, matches }: Restrictions,
  given: readonly Tool[],
  globbed = pathInputs,
): Tool[] {
  let tools = [...given];
  const inputs = (): string[] => given.flatMap(({ schema }) => propertiesOf(schema).map(([name]) => name));
  for (const { name, globs, node } of matches) {
    if (given.length > 0 && !given.some((tool) => globbed(tool, name).length > 0)) {
      const hint = didYouMean(
        name,
        inputs().filter((one) => one !== name),
        "`matches` sees path values only; `restrict INPUT in SET` binds any input",
      );
      node.warn("restrict.binds-nothing", `no path has {${name}}, so this restricts nothing`, hint);
    }
    const rules = (tool: Tool): GlobRule[] =>
      globbed(tool, name).map((input) => ({ kind: "glob", input: [input], globs, at: node.at }));
    tools = tools.map((tool) => ({ ...tool, rules: [...tool.rules, ...rules(tool)] }));
  }
  for (const restriction of sets) {
    const { node, names } = restriction;
    let met = given.length === 0;
    tools = tools.map((tool) => {
      const binding = bind(tool, restriction);
      met ||= binding.kind !== "no-such-input";
      // An action's own inputs need not form the tuple: each of its steps is held to it.
      if (binding.kind === "partial" && tool.effect.kind !== "action") {
        const message = `${tool.name} has part of this tuple and lacks ${listed(binding.missing.map(quoted), "and")}, so it cannot be checked`;
        node.error(
          "restrict.partial-tuple",
          message,
          "move that grant to a wrap of its own, with a restriction that fits it",
          tool.at,
        );
      }
      return binding.kind === "bound" ? binding.tool : tool;
    });
    if (!met)
      node.error(
        "restrict.binds-nothing",
        `no tool in this wrap has the input ${listed(names.map(quoted), "or")}`,
        didYouMean(names[0] ?? "", inputs(), "name an input of its grants, or delete this line"),
      );
  }
  return tools;
}
