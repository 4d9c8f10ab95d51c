import type { Json } from "../../base/json.ts";
import { SURFACES, type Surface } from "../../model/caller.ts";
import type { Example, Guard } from "../../model/guard.ts";
import { readData } from "../data.ts";
import type { Node } from "../node.ts";
import type { SourceFile } from "../source-file.ts";
import { readAcceptedRisk, readDistinct, readIcon, readInstructions, readPrompt, readResource } from "./content.ts";

type About = Pick<
  Guard,
  "description" | "instructions" | "resources" | "prompts" | "icons" | "examples" | "acceptedRisks"
>;

/** What the files say beside their wraps that grants and restricts nothing. */
export function readAbout(files: readonly SourceFile[]): About {
  const all = (name: string): Node[] => files.flatMap((file) => file.all(name));
  const oneEach = (name: string): Node[] => files.flatMap((file) => file.one(name) ?? []);
  return {
    description: oneEach("description")
      .map((node) => node.text())
      .join("\n\n"),
    instructions: oneEach("instructions").map(readInstructions).join("\n\n"),
    resources: readDistinct(all("resource"), readResource, ({ uri }) => uri),
    prompts: readDistinct(all("prompt"), readPrompt, ({ name }) => name),
    icons: all("icon").map(readIcon),
    examples: all("test").flatMap(readExamples),
    acceptedRisks: readDistinct(all("accept-risk"), readAcceptedRisk, ({ id }) => id),
  };
}

function readExample(node: Node, from: Surface): Example[] {
  const expects = node.name === "allows" ? "allows" : "refuses";
  const [tool, ...words] = node.texts(1, Number.POSITIVE_INFINITY, true) ?? [];
  // On `refuses`, code= is the expected code; an input of that name goes in the block.
  const code = expects === "refuses" ? node.prop("code") : undefined;
  const props = new Map([...node.everyProp()].filter(([name]) => expects === "allows" || name !== "code"));
  node.everyChild();
  const given: Record<string, Json> = words.length === 0 ? {} : { args: words };
  const args = readData(node.with({ props }), given);
  return tool === undefined ? [] : [{ expects, tool, args, code, from, at: node.at }];
}

/** One `test` block. Inputs are spelt as `set` spells data; arguments after the tool's name are a command's `args`. */
export function readExamples(block: Node): Example[] {
  const from = block.choice(SURFACES, "from") ?? "mcp";
  return block.children("allows", "refuses").flatMap((node) => readExample(node, from));
}
