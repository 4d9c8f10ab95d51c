// A condition, or `restrict … like`, sees only the text of a path. A link or a folder would take a call past it.
import { isAbsolute } from "node:path";
import { invalid, type Refusal } from "../../../base/failure.ts";
import { type Glob, globMatches } from "../../../base/glob.ts";
import { memoize } from "../../../base/lazy.ts";
import type { InputPath } from "../../../base/schema/schema.ts";
import { quoted } from "../../../base/text.ts";
import { argumentsMeet } from "../../../decide/flow/conditions.ts";
import { leadsToGrant } from "../../../decide/paths.ts";
import { type Condition, conditionsIn, flowOf, type ToolFlow } from "../../../model/flow.ts";
import type { GlobRule } from "../../../model/rules.ts";
import type { Tool } from "../../../model/tool.ts";
import type { Planning } from "../../policies.ts";
import type { PathTest } from "../types.ts";

export const namesPath = ([name = ""]: InputPath): boolean => ["path", "from", "to"].includes(name);

export const conditionsOnPaths: (rules: ToolFlow) => Condition[] = memoize((rules: ToolFlow) =>
  conditionsIn(rules).filter(({ is, inputs }) => is !== "absent" && is !== "link-free" && inputs.some(namesPath)),
);

const likesOnPaths = memoize(({ rules }: Tool): GlobRule[] =>
  rules.filter((rule) => rule.kind === "glob").filter(({ like, input }) => like && namesPath(input)),
);

/** What all that is below the call's paths must pass too. Absent if nothing has gone by a path's text. */
export function pathTestsOf(call: Planning<"file">): PathTest[] | undefined {
  const { guard, tool, args } = call;
  const met = conditionsOnPaths(flowOf(guard, tool)).filter((one) => argumentsMeet(one, call));
  const likes = likesOnPaths(tool);
  if (met.length + likes.length === 0) return undefined;
  const test = ([input = ""]: InputPath, demand: { globs: readonly Glob[] } | { without: string }): PathTest[] => {
    const given = String(args[input] ?? "");
    // A folder that is named in full, as by a set's member, is meant with all that is in it.
    const isNamed = "globs" in demand && demand.globs.some(({ text }) => text === given && !/[*?[]/.test(text));
    if (isNamed) return [];
    return [{ input, prefix: isAbsolute(given) ? `${tool.effect.scope.root}/` : "", ...demand }];
  };
  return [
    ...likes.flatMap(({ input, globs }) => test(input, { globs })),
    ...met.flatMap((one) => {
      const [input = []] = one.inputs;
      if (one.is === "like") return test(input, { globs: one.globs });
      return one.is === "without" ? test(input, { without: one.text }) : [];
    }),
  ];
}

/** Whether a call that gave `path` as this input would have passed. A folder passes if something in it could. */
export function passesTests(tests: readonly PathTest[], input: string, path: string, isFolder = false): boolean {
  return tests.every((test) => {
    if (test.input !== input) return true;
    const text = test.prefix + path;
    if ("without" in test) return !text.includes(test.without);
    return test.globs.some((glob) => globMatches(glob, text)) || (isFolder && leadsToGrant(test, text));
  });
}

/** `a//b` and `a/./b` are without "a/b" only until they are made plain. */
export function checkRespelt(tests: readonly PathTest[], input: string, plain: string): Refusal | undefined {
  const ofText = tests.filter((test) => "without" in test);
  if (passesTests(ofText, input, plain)) return undefined;
  const message = `${quoted(input)} meets a rule only by the way that it is spelt`;
  return invalid("path.malformed", message, `write it as ${quoted(plain)}`, { input });
}
