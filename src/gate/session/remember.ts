import { failed, isRefusal, type Refusal } from "../../base/failure.ts";
import type { Json } from "../../base/json.ts";
import { scalarText, valuesAt } from "../../base/schema/schema.ts";
import { quoted } from "../../base/text.ts";
import { valueKey } from "../../decide/flow/conditions.ts";
import { sessionFull } from "../../decide/flow/judge.ts";
import { evaluate } from "../../expression/evaluate.ts";
import { policyOf } from "../../kinds/policies.ts";
import { flowOf, type RememberedSet } from "../../model/flow.ts";
import { type History, MAX_MARKS, type Mark } from "../../model/history.ts";
import { dataOf, type Reply, type Result, type Success, sayIfSent } from "../../model/outcome.ts";
import type { Eventually } from "../../system/eventually.ts";
import type { AllowedCall } from "../call.ts";
import { clean } from "../clean/index.ts";
import { notParsed } from "../clean/shape.ts";
import { sessionName } from "./name.ts";

function selected(set: RememberedSet, select: string, data: Json): string[] | Refusal {
  const found = evaluate(select, data);
  const texts =
    "fault" in found ? [] : valuesAt(found.value, []).flatMap((value) => (value === null ? [] : [scalarText(value)]));
  if ("value" in found && texts.every((text) => text !== undefined)) return texts;
  const why =
    "fault" in found ? `could not be evaluated: ${quoted(found.fault)}` : "gives objects, and not texts or numbers";
  return failed("result.expression", `the select of \`remember ${set.name}\` ${why}`, "correct it in the guardfile");
}

async function store(call: AllowedCall, data: Json, record: number): Promise<Refusal | undefined> {
  const { guard, tool, caller, runtime } = call;
  const found: (readonly [RememberedSet, string[]])[] = [];
  for (const reading of policyOf(tool).document?.byField(call, data) ?? [data])
    for (const { set, select } of flowOf(guard, tool).remembers) {
      const texts = selected(set, select, reading);
      if (isRefusal(texts)) return texts;
      if (texts.length > MAX_MARKS) return sessionFull();
      found.push([set, texts]);
    }
  let fits = true;
  const marksFor = (history: History): Mark[] => {
    const keys = new Set(found.flatMap(([set, texts]) => texts.map((text) => valueKey(guard, history, set, text))));
    const [fresh, cause] = [[...keys].filter((key) => !history.marks.has(key)), { tool: tool.name, record }];
    fits = history.marks.size + fresh.length <= MAX_MARKS;
    return fits ? fresh.map((key) => ({ key, value: "", cause })) : [];
  };
  const [{ store, sessions }, name] = [runtime.services.state, sessionName(runtime.services, caller.principal)];
  const stored = await store.write(() => sessions.change(name, marksFor), "committed");
  return isRefusal(stored) ? stored : fits ? undefined : sessionFull();
}

/** A cut can shorten a text into another, so what is remembered comes from the whole reply, or not at all. */
async function uncut(
  call: AllowedCall,
  result: Success,
  reply: Reply | Refusal | undefined,
): Promise<Result | undefined> {
  if (result.coverage.unparsed !== undefined) return notParsed();
  if (result.coverage.truncated !== true) return result;
  const limits = { ...call.permit.limits, resultBytes: Number.POSITIVE_INFINITY };
  return reply && clean({ ...call, permit: { ...call.permit, limits } }, reply);
}

/** Fills the session's sets from a result, before the agent has it. What cannot be remembered is not shown. */
export function remember(
  call: AllowedCall,
  result: Result,
  record: number,
  reply?: Reply | Refusal,
): Eventually<Result> {
  if (!result.ok || flowOf(call.guard, call.tool).remembers.length === 0) return result;
  return uncut(call, result, reply)
    .then((whole) => (whole?.ok ? store(call, dataOf(whole), record) : whole))
    .then((refusal) => (refusal === undefined ? result : sayIfSent(call.tool, refusal, "yes")));
}
