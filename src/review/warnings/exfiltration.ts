import { type Problem, warning } from "../../base/problem.ts";
import { classOfHost } from "../../decide/addresses.ts";
import { stepTool } from "../../kinds/action/policy/index.ts";
import { kindOf } from "../../kinds/policies.ts";
import type { Guard } from "../../model/guard.ts";
import type { Tool } from "../../model/tool.ts";
import { some } from "../diff/change.ts";

const hasCredential = ({ effect }: Tool): boolean =>
  kindOf(effect)
    .reaches(effect)
    .some((reach) => reach.kind === "host" && reach.values.some(({ credential }) => credential));

/** Files, what a local program prints, and whatever takes a credential to read. */
function readsPrivate(tool: Tool): boolean {
  const { effect, trait } = tool;
  if (effect.kind === "command" || (effect.kind === "upstream" && effect.upstream.server.transport === "stdio"))
    return true;
  return trait === "reads" && (effect.kind === "file" || hasCredential(tool));
}

/** The web, and a public API that asks for no credential. */
function readsPublic(tool: Tool): boolean {
  const { effect, trait } = tool;
  if (effect.kind !== "http" || trait !== "reads" || hasCredential(tool)) return effect.kind === "web";
  const host = effect.base && "origin" in effect.base ? new URL(effect.base.origin).hostname : "";
  return host.includes(".") && (classOfHost(host) ?? "public") === "public";
}

const CORRESPONDENCE =
  /\b(issue|comment|pull|merge request|review|discussion|ticket|message|e?mail|inbox|thread|conversation|notification)s?\b/;
const READING = /\b(get|list|read|search|view|show|fetch|find)\b/;

const wordsOf = (text: string): string =>
  text
    .replace(/([a-z])([A-Z])/g, "$1 $2")
    .replace(/[^A-Za-z]+/g, " ")
    .toLowerCase();

/** Who wrote what lies behind a credential, only a tool's name and path suggest. */
function isCorrespondence({ name, effect }: Tool): boolean {
  if (effect.kind === "file") return false;
  return CORRESPONDENCE.test(wordsOf(effect.kind === "http" ? `${name} ${effect.path}` : name));
}

/** A command or an upstream tool that only reads is often not marked so. */
function readsCorrespondence(tool: Tool): boolean {
  const reads = tool.trait === "reads" || (tool.effect.kind !== "http" && READING.test(wordsOf(tool.name)));
  return reads && isCorrespondence(tool);
}

/** A change that leaves this machine, or a URL on a host of the agent's choosing. */
function sends({ effect, trait }: Tool): boolean {
  if (effect.kind === "web") return effect.prefixes.some(({ host }) => host === undefined);
  if (trait === "reads") return false;
  if (effect.kind !== "command") return effect.kind === "http" || effect.kind === "upstream";
  const network = effect.sandbox?.network;
  return (effect.free || effect.inputs.length > 0) && !(network?.required && network.allow.length === 0);
}

/** The tools that `accept-risk "risk.trio"` names in its pattern. One that is added later is warned of again. */
function acceptedSenders({ acceptedRisks }: Guard): string[] {
  return acceptedRisks.flatMap(({ id, pattern }) => (id === "risk.trio" ? pattern.split(/[^\w-]+/) : []));
}

/** Private data, text that others write, and a way out: with all three, that text can have the data sent. */
export function exfiltrationRisk(guard: Guard): Problem[] {
  const parts = (tool: Tool): Tool[] =>
    tool.effect.kind === "action" ? tool.effect.steps.flatMap((step) => stepTool(guard, step) ?? []) : [tool];
  // Seeing a result first is too late for a call that sends.
  const unwatched = (does: (tool: Tool) => boolean, reviewHelps: boolean): Tool[] => {
    const free = ({ controls }: Tool): boolean => !controls.confirm && !(reviewHelps && controls.review);
    return [...guard.tools.values()].filter(
      (tool) => free(tool) && parts(tool).some((part) => free(part) && does(part)),
    );
  };
  const accepted = acceptedSenders(guard);
  const senders = unwatched(sends, false).filter(({ name }) => !accepted.includes(name));
  const [sender] = senders;
  const [open] = unwatched(readsPublic, true);
  const source = open ?? unwatched(readsCorrespondence, true)[0];
  // A guard that only reads and answers a conversation has nothing else to give away.
  const readers = unwatched((tool) => readsPrivate(tool) && (open !== undefined || !isCorrespondence(tool)), true);
  const reader = readers.find(({ effect }) => effect.kind === "file") ?? readers[0];
  if (sender === undefined || reader === undefined || source === undefined) return [];
  const authors = open ? "anyone can write" : "others write";
  const message = `${reader.name} reads private data, ${source.name} brings in text that ${authors}, and ${sender.name} can send, with no confirmation between them`;
  const rest = senders.length > 1 ? `, and the same for ${some(senders.slice(1).map(({ name }) => name))}` : "";
  const hint = `add \`confirm "${sender.name}"\`${rest}; or split the guard; or name what may send in \`accept-risk "risk.trio" { pattern "${sender.name}"; why "…" }\``;
  return [warning("risk.trio", sender.at, message, hint, source.at)];
}
