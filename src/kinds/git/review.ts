import { byField, SKIP } from "../../review/diff/change.ts";
import type { CommandSide } from "../command/review/flag-gaps.ts";
import { commandReviewer, commandRuleReviewer } from "../command/review/index.ts";
import type { Reviewer, Side } from "../reviewers.ts";
import { asCommand } from "./types.ts";

const commandSide = ({ guard, tool }: Side<"git">): CommandSide => ({ guard, tool: asCommand(tool) });

const asCommandIfGit = (side: Side): Side =>
  side.tool.effect.kind === "git" ? commandSide(side as Side<"git">) : side;

/** A git tool is granted as a command, and reviewed as the command that it wraps. */
export const gitReviewer: Reviewer<"git"> = {
  describe: (side) => commandReviewer.describe(commandSide(side)),
  compare: (before, after) => [
    ...commandReviewer.compare(commandSide(before), commandSide(after)),
    ...byField("what it does", before.tool.effect, after.tool.effect, { command: SKIP }),
  ],
  rules: {
    ...commandRuleReviewer,
    gaps: (before, after, rule) => commandRuleReviewer.gaps(commandSide(before), asCommandIfGit(after), rule),
  },
  sample: (side, partial) => commandReviewer.sample(commandSide(side), partial),
  flows: (tool) => commandReviewer.flows(asCommand(tool)),
  warnings: (side) => commandReviewer.warnings(commandSide(side)),
  restrictGroup: () => "command",
  argumentsIn: () => undefined,
  grantLine: (tool, name) => commandReviewer.grantLine(asCommand(tool), name),
};
