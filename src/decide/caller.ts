import { denied, notApproved, type Refusal } from "../base/failure.ts";
import { type Glob, globMatches } from "../base/glob.ts";
import { listed, quoted } from "../base/text.ts";
import type { Surface, Tool } from "../model/tool.ts";

/** Who is calling, and with what authority. A surface establishes it; an agent has no say in it. */
export type Principal = {
  /** What the audit log shows. */
  readonly name: string;
  /** The tools that a key may see and call. Absent means all. */
  readonly tools?: readonly Glob[];
  /** Whether a person is watching. */
  readonly attended: boolean;
};

/** Whoever started this process. */
export const LOCAL: Principal = Object.freeze({ name: "local", attended: true });

export function maySee(principal: Principal, tool: string): boolean {
  return principal.tools?.some((glob) => globMatches(glob, tool)) ?? true;
}

/** Says what `decide` says of a tool that does not exist, so that a key learns nothing of the others. */
export function notForThisKey(name: string): Refusal {
  return denied("tool.not-granted", `no tool named ${quoted(name)} is granted`, "list the tools to see what is");
}

/** Whether this caller may start this tool from this surface. */
export function mayStart(principal: Principal, surface: Surface, tool: Tool): Refusal | undefined {
  const { sources, unattended } = tool.controls;
  if (sources !== undefined && !sources.includes(surface)) {
    const refusal = denied(
      "tool.wrong-source",
      `${tool.name} may not be started from ${surface}`,
      `start it from ${listed(sources, "or")}`,
      { sources },
    );
    return { ...refusal, rule: tool.at };
  }
  if (principal.attended || unattended !== undefined || (tool.trait === "reads" && tool.effect.kind !== "web"))
    return undefined;
  const hint = `use a key created with --attended, or add \`unattended "${tool.name}" { reason "…" }\` to the guardfile`;
  const does = tool.trait === "reads" ? "fetches the web" : "changes something";
  return {
    ...notApproved("approval.unattended", tool.name, `${tool.name} ${does}, and nobody is watching this key`, hint),
    rule: tool.at,
  };
}
