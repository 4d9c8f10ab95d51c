import { globWords } from "../../base/glob.ts";
import type { JsonObject } from "../../base/json.ts";
import { flowOf } from "../../model/flow.ts";
import { inputPathsOf, isInputRule } from "../../model/rules.ts";
import type { Tool } from "../../model/tool.ts";
import { sampleCall } from "../../review/calls/witness.ts";
import { byField, type Finding, SKIP, wider } from "../../review/diff/change.ts";
import { doesSomethingElse } from "../../review/diff/values.ts";
import { factsOf, NO_FLOWS, placeIn, SAID } from "../../review/facts.ts";
import type { Reviewer, Side } from "../reviewers.ts";
import { MOVED_TO } from "./policy/index.ts";
import { conditionsOnPaths, namesPath } from "./policy/path-tests.ts";
import type { FileVerb } from "./types.ts";

const REVEALS: Partial<Record<FileVerb, string>> = {
  edit: "can learn what these files hold, by what it finds in them",
  move: "can bring these files to where another tool reads them",
};

function argumentsIn({ effect: { verb } }: Tool<"file">, target: string): JsonObject | undefined {
  if (!target.startsWith(`${verb} `)) return undefined;
  const path = target.slice(verb.length + 1);
  if (verb !== "move") return { path };
  // A name may hold the arrow too, and then the target does not tell which is which.
  const at = path.indexOf(MOVED_TO);
  if (at < 0 || at !== path.lastIndexOf(MOVED_TO)) return undefined;
  return { from: path.slice(0, at), to: path.slice(at + MOVED_TO.length) };
}

const hasRuleOnPaths = ({ guard, tool }: Side<"file">): boolean =>
  conditionsOnPaths(flowOf(guard, tool)).length > 0 ||
  tool.rules.filter(isInputRule).flatMap(inputPathsOf).some(namesPath);

/** Such a rule goes by the text of a path, which below another root names another file. */
const rulesMoved = ({ guard, tool }: Side<"file">): Finding =>
  wider("scope", `now reads its rules on paths from another root, ${placeIn(guard, tool.effect.scope.root)}`);

export const fileReviewer: Reviewer<"file"> = {
  describe: ({ tool }) => ({
    kind: "file",
    facts: factsOf(tool.effect, {
      kind: SAID,
      verb: (verb) => REVEALS[verb] ?? false,
      scope: SAID,
      skip: (globs) => `enters a folder that matches ${globWords(globs)} only when a call names it`,
    }),
  }),
  // The tool's path rule has its scope too.
  compare: (before, after) =>
    byField("its files", before.tool.effect, after.tool.effect, {
      verb: () => [doesSomethingElse(before, after)],
      scope: (was, now) => (was.root !== now.root && hasRuleOnPaths(before) ? [rulesMoved(after)] : []),
      skip: SKIP,
    }),
  rules: null,
  sample: sampleCall,
  flows: ({ trait, effect }) => ({ ...NO_FLOWS, readsPrivate: trait === "reads" || effect.scope.reveals === true }),
  warnings: () => [],
  restrictGroup: () => "file",
  argumentsIn,
  grantLine: () => undefined,
};
