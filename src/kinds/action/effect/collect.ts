import { failed, invalid, isRefusal, type Refusal } from "../../../base/failure.ts";
import { isList, type Json } from "../../../base/json.ts";
import { scalarText } from "../../../base/schema/schema.ts";
import { counted } from "../../../base/text.ts";
import { readValue } from "../policy/arguments.ts";
import type { CollectStep } from "../types.ts";
import type { StepContext, StepResult } from "./step.ts";

function pageSize({ limit, defaultLimit }: CollectStep, { known }: StepContext): number | Refusal {
  const read = limit === undefined ? { value: undefined } : readValue(limit, known);
  if (isRefusal(read)) return read;
  const text = scalarText(read.value ?? defaultLimit) ?? "";
  if (/^[1-9]\d{0,8}$/.test(text)) return Number(text);
  return invalid("argument.bound", "the size of a page must be a whole number above 0", "leave it out, or correct it");
}

/** Joins pages 1, 2, … until the last, or until a bound is met, which the coverage then names. */
export async function collect(step: CollectStep, context: StepContext): Promise<StepResult | Refusal> {
  const asked = pageSize(step, context);
  if (isRefusal(asked)) return asked;
  const pages: (readonly Json[])[] = [];
  const joined = (more?: string): StepResult => ({
    ok: true,
    value: pages.flat(),
    coverage: { pages: pages.length, truncated: more !== undefined, more },
  });
  let bytes = 0;
  let previous = "";
  // A short first page is the last one, or all that the server will give at a time. The second page tells which.
  let probing = false;
  for (let page = 1; page <= step.maxPages; page++) {
    const reply = await context.call({ [step.pageInput]: page, [step.limitInput]: asked });
    if (!reply.ok) return probing && reply.error.details.status === 404 ? joined() : reply;
    const items = reply.result ?? [];
    if (!isList(items)) {
      const hint = "have the step's grant `select` the list out of each page";
      return failed("action.not-a-list", `page ${page} of ${step.tool} is not a JSON array`, hint);
    }
    if (items.length === 0) return joined();
    if (reply.text === previous)
      return joined(probing ? undefined : "the upstream sent one page twice, so it may ignore paging");
    pages.push(items);
    bytes += Buffer.byteLength(reply.text);
    context.capability.progress?.({ progress: page, message: `page ${page}: ${counted(items.length, "item")}` });
    const promised = reply.coverage.next !== undefined;
    if (!promised && items.length < (pages[0]?.length ?? 0)) return joined();
    if (bytes > context.capability.limits.bodyBytes) return joined("the pages passed body-bytes; narrow the request");
    probing = !promised && page === 1 && items.length < asked;
    previous = reply.text;
  }
  return joined(`max-pages is ${step.maxPages}, and there may be more; narrow the request`);
}
