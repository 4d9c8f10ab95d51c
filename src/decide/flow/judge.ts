import { blocked, denied, isRefusal, type Refusal } from "../../base/failure.ts";
import type { JsonObject } from "../../base/json.ts";
import { memoize } from "../../base/lazy.ts";
import type { Span } from "../../base/problem.ts";
import { counted, listed } from "../../base/text.ts";
import { type Planning, reachesOf } from "../../kinds/policies.ts";
import { type After, type Budget, flowOf, type Hold, type LabelRule, type ToolFlow } from "../../model/flow.ts";
import {
  type History,
  type Labels,
  labelMark,
  MAX_MARKS,
  type Mark,
  newHistory,
  withLabels,
} from "../../model/history.ts";
import type { Tool } from "../../model/tool.ts";
import { checkKeep } from "./keep.ts";
import { documentParts, isExcepted, meets } from "./meets.ts";
import { asFarAsKnown } from "./undiscovered.ts";
import { causeWords, conditionWords, exceptionWords } from "./words.ts";

/** How a call stands to one that was allowed before it. remit sets this, for a step, a redirect or a replay. */
export type Follows = {
  /** The earlier call has spent the budget for both. */
  readonly counted?: boolean;
  /** The blocks that ask nobody: all once a person has approved, and else those from which the action was excepted. */
  readonly lifted?: "all" | readonly After[];
  /** The labels as they stood when the agent chose the arguments. */
  readonly labels?: Labels;
  /** Labels that it gives whatever its arguments are. */
  readonly gives?: readonly string[];
  /** For a step: the session's `cleared` when its action began. */
  readonly cleared?: number;
};

/** Why an `after` block holds a call. */
type Reason = Readonly<{ because: string; hint?: string; details: JsonObject; at: Span }>;

/** `marks` is what the call adds to its session, once it is recorded. */
export type Verdict = { readonly asks?: Reason; readonly marks: readonly Mark[] };

const NOTHING: Verdict = { marks: [] };
const EMPTY = newHistory();
const MAX_NAMED = 4;

/** What is left of a tool's rules under these labels. A thousand rules that do not hold then cost nothing. */
const under = memoize((labels: Labels) =>
  memoize((rules: ToolFlow) => ({
    missing: rules.labels.filter(({ name }) => !labels.has(name)),
    holding: rules.holds.filter(({ after }) => after.labels.every((name) => labels.has(name))),
  })),
);

/** What comes in through a tunnel can go out through it again, so it is judged with the labels that it gives. */
export const isTwoWay: (tool: Tool) => boolean = memoize((tool: Tool) =>
  reachesOf(tool).some((reach) => reach.kind === "host" && reach.method === "CONNECT"),
);

function reasonOf({ after, exceptions, at }: Hold, labels: Labels): Reason {
  const causes = after.labels.map((label) => ({ label, ...labels.get(label) }));
  const each = causes.map((cause) => `${cause.label} since ${causeWords(cause)}`);
  const hint =
    exceptions.length === 0 ? undefined : `nobody is asked if ${exceptions.map(exceptionWords).join("; or ")}`;
  return { because: `this session is labelled ${listed(each, "and")}`, hint, details: { labels: causes }, at };
}

function refusedBy({ name }: Tool, { because, details, at }: Reason, always: boolean): Refusal {
  const hint = `this holds ${always ? "in every session" : "until the session ends"}; do not look for another way`;
  return { ...denied("flow.refused", `${name} is refused, as ${because}`, hint, { tool: name, ...details }), rule: at };
}

function checkBudget(
  { tools, max, at }: Budget,
  { name }: Tool,
  { marks }: History,
  cost: number,
): Refusal | undefined {
  const counts = tools.flatMap((tool) => marks.get(`count ${tool}`) ?? []);
  const left = max - counts.reduce((sum, { value }) => sum + Number(value), 0);
  if (cost <= left) return undefined;
  const cause = counts.map((one) => one.cause).sort((a, b) => (b.record ?? 0) - (a.record ?? 0))[0];
  const of = tools.length > MAX_NAMED ? `${name} and ${tools.length - 1} other tools` : listed(tools, "and");
  const [message, hint] =
    max === 0
      ? [`${name} has a budget of no calls`, "only the guardfile can change that"]
      : left > 0
        ? [`this counts as ${cost} calls of ${of}, and this session has ${left} left`, "send fewer mutations"]
        : [
            `this session has used up its ${counted(max, "call")} of ${of}${cause ? `; the last was ${causeWords(cause)}` : ""}`,
            "more need a new session",
          ];
  return { ...denied("flow.budget", message, hint, { tool: name, max, cause }), rule: at };
}

export function sessionFull(): Refusal {
  const message = `a session remembers at most ${counted(MAX_MARKS, "value")}, and forgets none`;
  return blocked("flow.full", message, "ask for less, or begin a new session", { max: MAX_MARKS });
}

/** An action holds what the session had read, and no label would say so any more. */
export function sessionCleared(): Refusal {
  return denied("flow.refused", "the session was cleared after this began", "start it again, if that is safe");
}

const applies = ({ unless }: LabelRule, call: Planning): boolean =>
  unless.length === 0 || !unless.every((one) => meets(one, call));

/** Whether a call gives this label, be it new to the session or not. */
export function givesLabel(call: Planning, label: string, { gives = [] }: Follows = {}): boolean {
  return (
    gives.includes(label) ||
    flowOf(call.guard, call.tool).labels.some((one) => one.name === label && applies(one, call))
  );
}

/** The rules across calls, for a call that every other rule allows. The strictest wins, whatever their order. */
export function judge(call: Planning, follows: Follows = {}): Verdict | Refusal {
  const { guard, caller, tool } = call;
  if (guard.flow === undefined) return NOTHING;
  const [rules, history, cause] = [flowOf(guard, tool), caller.history ?? EMPTY, { tool: tool.name }];
  if (follows.cleared !== undefined && follows.cleared !== (history.cleared ?? 0)) return sessionCleared();
  const { start } = guard.flow;
  const atStart = start.filter((name) => !history.labels.has(name)).map((name) => labelMark(name, {}));
  const marks = [...atStart];
  const given = under(history.labels)(rules)
    .missing.filter((one) => applies(one, call))
    .map(({ name }) => name);
  for (const name of given.length === 0 && !follows.gives ? given : new Set([...given, ...(follows.gives ?? [])]))
    if (!history.labels.has(name) && !start.includes(name)) marks.push(labelMark(name, cause));

  const before = follows.labels ?? history.labels;
  const labels = marks.length === 0 ? before : withLabels(before, isTwoWay(tool) ? marks : atStart);
  const { holding } = under(labels)(rules);
  const refusing = holding.find(({ does }) => does === "refuse");
  if (refusing !== undefined)
    return refusedBy(
      tool,
      reasonOf(refusing, labels),
      refusing.after.labels.every((name) => start.includes(name)),
    );
  const unmet = rules.requires.find((one) => !meets(one, call));
  if (unmet !== undefined) {
    const message = `${tool.name} requires that ${conditionWords(unmet)}`;
    const where = documentParts(call).length > 0 ? ", in every argument of that name in the document" : "";
    const details = { tool: tool.name, input: unmet.subject };
    return { ...denied("flow.refused", message, `use a value that meets this${where}`, details), rule: unmet.at };
  }
  for (const keep of rules.keeps) {
    const first = checkKeep(keep, asFarAsKnown(keep, call), history);
    if (isRefusal(first)) return first;
    if (first !== undefined) marks.push(first);
  }
  if (rules.budgets.length > 0 && !follows.counted) {
    // With aliases, one document could make many changes.
    const cost = tool.takesDocument && tool.trait !== "reads" ? Math.max(1, documentParts(call).length) : 1;
    const spent = rules.budgets.map((budget) => checkBudget(budget, tool, history, cost)).find(isRefusal);
    if (spent !== undefined) return spent;
    const key = `count ${tool.name}`;
    marks.push({ key, value: String(Number(history.marks.get(key)?.value ?? 0) + cost), cause });
  }
  if (rules.remembers.length > 0 && history.marks.size >= MAX_MARKS) return sessionFull();
  const { lifted = [] } = follows;
  const asking =
    lifted === "all"
      ? undefined
      : holding.find((one) => !lifted.includes(one.after) && !isExcepted(one.exceptions, call));
  return { asks: asking && reasonOf(asking, labels), marks };
}

/** For a call that is still sending: the refusal of a block that holds `now`, and did not `before`. */
export function checkNewHold(call: Planning, before: Labels, now: Labels): Refusal | undefined {
  const rules = flowOf(call.guard, call.tool);
  const old = under(before)(rules).holding;
  const hold = under(now)(rules).holding.find((one) => !old.includes(one) && !isExcepted(one.exceptions, call));
  if (hold === undefined) return undefined;
  const { because, details, at } = reasonOf(hold, now);
  const [message, hint] = [`${call.tool.name} was cut off, as ${because}`, "a new request is decided afresh"];
  return { ...denied("flow.refused", message, hint, { tool: call.tool.name, ...details }), rule: at };
}
