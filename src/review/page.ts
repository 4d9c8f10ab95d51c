import { place } from "../base/problem.ts";
import { propertiesOf, requiredOf } from "../base/schema/schema.ts";
import { counted, listed } from "../base/text.ts";
import type { Guard } from "../model/guard.ts";
import { TRAITS } from "../model/tool.ts";
import type { DescribedTool, Description } from "./describe.ts";
import { code, prose } from "./markdown.ts";
import { warningsFor } from "./warnings/index.ts";

const MAX_MEMBERS = 50;

function section(title: string, lines: readonly string[], intro?: string): string[] {
  return lines.length === 0 ? [] : ["", `## ${title}`, "", ...(intro ? [intro, ""] : []), ...lines];
}

// A table's cell ends at a bar, even inside a code span.
const row = (cells: readonly string[]): string =>
  `| ${cells.map((cell) => cell.replace(/(\\*)\|/g, "$1$1\\|")).join(" | ")} |`;

function table(head: readonly string[], rows: readonly (readonly string[])[]): string[] {
  return rows.length === 0 ? [] : [row(head), row(head.map(() => "---")), ...rows.map(row)];
}

function toolSection({
  name,
  description,
  trait,
  does = "",
  inputSchema,
  uses = [],
  rules = [],
  controls = [],
  at,
}: DescribedTool): string[] {
  const required = requiredOf(inputSchema);
  const inputs = propertiesOf(inputSchema).map(
    ([input]) => code(input) + (required.includes(input) ? "" : " (optional)"),
  );
  const facts = [
    `Does: ${prose(does)} (it ${trait})`,
    `Described to the agent as: ${prose(description)}`,
    ...(inputs.length === 0 ? [] : [`Inputs: ${inputs.join(", ")}`]),
    ...uses.map((value) => `Uses: ${code(value)}`),
    ...rules.map((rule) => `Rule: ${prose(rule.text)} (${code(rule.at)})`),
    ...controls.map((control) => `Control: ${prose(control)}`),
    `Granted at ${code(at)}`,
  ];
  return ["", `### ${code(name)}`, "", ...facts.map((fact) => `- ${fact}`)];
}

function oversight({ tools }: Guard, name: string): string {
  const { confirm, review, unattended } = tools.get(name)?.controls ?? {};
  const words = [
    confirm && "approves each call",
    review && "sees the result first",
    unattended && "need not be watching",
  ];
  return words.filter(Boolean).join("; ");
}

function setLines({ sets }: Guard): string[] {
  return [...sets.values()].flatMap(({ name, description, members }) => [
    `- ${code(name)}, ${counted(members.size, "member")}${description && `: ${prose(description)}`}`,
    ...(members.size > MAX_MEMBERS ? [] : [`  - ${[...members].map(code).join(", ")}`]),
  ]);
}

/** The page for a reviewer or an auditor: the most powerful tools first, then where everything goes, then each rule. */
export function describeMarkdown(guard: Guard, described: Description): string {
  const granted = TRAITS.flatMap((trait) => described.tools.filter((tool) => tool.trait === trait));
  const byTrait = TRAITS.map(
    (trait) => `${granted.filter((tool) => tool.trait === trait).length} that can ${trait.slice(0, -1)}`,
  );
  const detailed = (title: string, tools: readonly DescribedTool[], intro?: string): string[] =>
    section(title, tools.flatMap(toolSection).slice(1), intro);
  const lines = [
    `# What ${code(described.name)} lets an agent do`,
    ...(described.description === "" ? [] : ["", prose(described.description)]),
    "",
    `It grants ${counted(granted.length, "tool")}: ${listed(byTrait, "and")}. Everything else is refused.`,
    "",
    ...(guard.sources.size === 0 ? [] : [`- Trusted files: ${[...guard.sources.keys()].map(code).join(", ")}`]),
    `- Profile: ${code(described.profile)}`,
    `- Digest, as in each audit record: ${code(described.digest)}`,
    ...section(
      "Tools",
      table(
        ["Tool", "Effect", "Does", "A person"],
        granted.map(({ name, trait = "", does = "" }) => [code(name), trait, prose(does), oversight(guard, name)]),
      ),
    ),
    ...section(
      "What is reached, and with what",
      table(
        ["Reached", "Credentials and other values", "By"],
        described.reaches.map(({ target, uses, tools }) => [
          prose(target),
          uses.map(code).join(", "),
          tools.map(code).join(", "),
        ]),
      ),
    ),
    ...section(
      "Providers",
      described.providers.map((provider) => `- ${prose(provider)}`),
    ),
    ...section("Warnings", [
      ...new Set(warningsFor(guard).map(({ at, message }) => `- ${code(place(at))}: ${prose(message)}`)),
    ]),
    ...section(
      "Accepted risks",
      guard.acceptedRisks.map(({ id, pattern, why }) => `- ${code(id)} (${code(pattern)}): ${prose(why)}`),
    ),
    ...section("Sets", setLines(guard)),
    ...section(
      "Hidden paths",
      described.hide.map(({ glob, byRepository }) => `- ${code(glob)}${byRepository ? " (by the repository)" : ""}`),
    ),
    ...section(
      "Refused by name",
      described.tools
        .filter(({ refuses }) => refuses)
        .map(({ name, description }) => `- ${code(name)}: ${prose(description)}`),
    ),
    ...section("Left out by the profile", [
      ...described.dropped.map(({ grant, reason }) => `- ${code(grant)}: ${prose(reason)}`),
      ...described.ignored.map(({ key, reason }) => `- ${code(key)}: ${prose(reason)}`),
    ]),
    ...section("Text for the agent", [
      ...(guard.instructions === "" ? [] : [`- Instructions: ${prose(guard.instructions)}`]),
      ...described.offers.map((offer) => `- The ${prose(offer)}`),
    ]),
    ...detailed("Each tool", granted),
    ...detailed(
      "Not listed as tools",
      described.inner,
      "An action's steps, and an upstream's resources and prompts, reach these.",
    ),
  ];
  return lines.join("\n");
}
