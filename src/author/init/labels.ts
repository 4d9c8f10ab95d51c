import { listed } from "../../base/text.ts";
import { seesFiles } from "../../model/agent.ts";
import type { Guard } from "../../model/guard.ts";
import type { Tool } from "../../model/tool.ts";
import { presetOf } from "../../review/agent.ts";
import { flowsOf, seemsPrivate, seemsUntrusted } from "../../review/flow/guess.ts";
import { block, kdlGlob } from "../../review/kdl.ts";

const ON_A_LINE = 5;
const HEADING = [
  "Rules across calls let what a session has read limit what it may do next, with no question before that.",
  "These labels are guesses from the tools' kinds and names. Correct them, and take the // off the lines below.",
];

function labelLines(label: string, tools: readonly Tool[]): string[] {
  const names = tools.map(({ name }) => kdlGlob(name));
  return Array.from(
    { length: Math.ceil(names.length / ON_A_LINE) },
    (_, line) => `label ${label} ${names.slice(line * ON_A_LINE, (line + 1) * ON_A_LINE).join(" ")}`,
  );
}

/** A route that sends would hold its own next request with its label, so it is labelled only if nothing else is. */
function untrustedAmong(tools: readonly Tool[], routes: readonly Tool[], hasOwnFiles: boolean): Tool[] {
  const seeming = tools.filter(seemsUntrusted);
  const others = seeming.filter((tool) => !routes.includes(tool));
  if (others.length > 0) return others;
  if (seeming.length > 0 || !hasOwnFiles) return seeming;
  // A block on `private` alone would hold from the start. What such an agent fetches, others have written.
  return tools.filter((tool) => flowsOf(tool).readsPrivate);
}

/** Labels and an `after` block as comments, for the end of a starter. `exceptions` are lines for that block. */
export function proposedRules(guard: Guard, exceptions: readonly string[] = []): string {
  const tools = [...guard.tools.values()].filter((tool) => presetOf(guard, tool) === undefined);
  const hasOwnFiles = seesFiles(guard.agent);
  const routes = tools.filter((tool) => tool.proxyOnly && tool.trait === "reads" && flowsOf(tool).sends);
  const open = tools.some((tool) => flowsOf(tool).readsPublic);
  const readers = hasOwnFiles ? [] : tools.filter((tool) => seemsPrivate(tool, open));
  const guessed = untrustedAmong(tools, routes, hasOwnFiles);
  const untrusted = guessed.length + readers.length > 0 ? guessed : tools;
  const isPrivate = hasOwnFiles || readers.length > 0;
  const labels = [untrusted.length > 0 && "untrusted", isPrivate && "private"].filter(Boolean);
  if (labels.length === 0) return "";
  const names = listed(
    routes.map(({ name }) => name),
    "and",
  );
  const notes = [
    ...HEADING,
    hasOwnFiles && "The agent reads your files, so its session is private from the start.",
    untrusted.length === 0 && "If a tool gives text that others write, label it untrusted, and add that to `after`.",
    routes.length > 0 && `Even a GET carries data out, so each request to ${names} would then need a person.`,
    routes.length > 0 && "To spare that, add `trusted` to the route, if its host may know whatever the agent asks for.",
  ].filter((line) => line !== false);
  const rules = [
    ...labelLines("untrusted", untrusted),
    ...labelLines("private", readers),
    ...block(`after ${labels.join(" ")}`, ["confirm changes", ...exceptions]),
  ];
  const commented = (lines: readonly string[]): string => lines.map((line) => `// ${line}\n`).join("");
  return `\n${commented(notes)}\n${commented(rules)}`;
}
