import type { Gate } from "../../gate/types.ts";
import { withCall } from "../../gate/with-call.ts";
import { maySee, type Principal } from "../../model/caller.ts";
import { family } from "./exposition.ts";

const SECONDS = [0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 30];
/** Stands for each name that is no tool, so that an agent cannot make series, and for each that a key may not see. */
export const OTHER = "(other)";

/** `buckets[n]` counts the calls that took longer than `SECONDS[n - 1]` and at most `SECONDS[n]`. */
type Series = { seconds: number; readonly buckets: number[] };
/** By tool, then by outcome. */
type Table = Map<string, Map<string, Series>>;

function seriesOf(table: Table, tool: string, outcome: string): Series {
  const outcomes = table.get(tool) ?? new Map<string, Series>();
  const series = outcomes.get(outcome) ?? { seconds: 0, buckets: [...SECONDS.map(() => 0), 0] };
  table.set(tool, outcomes.set(outcome, series));
  return series;
}

function add(series: Series, bucket: number, calls: number): void {
  series.buckets[bucket] = (series.buckets[bucket] ?? 0) + calls;
}

function seenBy(table: Table, principal: Principal): (readonly [labels: string, series: Series])[] {
  const seen: Table = new Map();
  for (const [tool, outcomes] of table) {
    for (const [outcome, { seconds, buckets }] of outcomes) {
      const series = seriesOf(seen, principal.metrics || maySee(principal, tool) ? tool : OTHER, outcome);
      series.seconds += seconds;
      for (const [bucket, calls] of buckets.entries()) add(series, bucket, calls);
    }
  }
  return [...seen].flatMap(([tool, outcomes]) =>
    [...outcomes].map(([outcome, series]) => [`tool="${tool}",outcome="${outcome}"`, series] as const),
  );
}

const sum = (counts: readonly number[]): number => counts.reduce((total, count) => total + count, 0);

function histogram([labels, { seconds, buckets }]: readonly [string, Series]): string[] {
  const upTo = [...SECONDS, "+Inf"].map((le, at) => `_bucket{${labels},le="${le}"} ${sum(buckets.slice(0, at + 1))}`);
  return [...upTo, `_sum{${labels}} ${seconds}`, `_count{${labels}} ${sum(buckets)}`];
}

export type CallCounts = (principal: Principal) => string[];

/** The same gate with its calls counted, and those counts as one principal may see them. */
export function measured(inner: Gate): { readonly gate: Gate; readonly counts: CallCounts } {
  const table: Table = new Map();
  let inFlight = 0;

  const call: Gate["call"] = async (caller, asked) => {
    const { tool } = asked;
    const began = performance.now();
    inFlight++;
    const result = await inner.call(caller, asked);
    inFlight--;
    const seconds = (performance.now() - began) / 1000;
    const outcome = result.ok ? "ok" : result.pending === undefined ? result.error.class : "pending";
    const series = seriesOf(table, inner.guard.tools.has(tool) ? tool : OTHER, outcome);
    series.seconds += seconds;
    add(series, SECONDS.findLastIndex((bound) => bound < seconds) + 1, 1);
    return result;
  };

  const counts: CallCounts = (principal) => {
    const seen = seenBy(table, principal);
    const totals = seen.map(([labels, { buckets }]) => `{${labels}} ${sum(buckets)}`);
    return [
      family("remit_calls_total", "counter", "Calls that have ended.", totals),
      family("remit_call_duration_seconds", "histogram", "From the decision to the result.", seen.flatMap(histogram)),
      family("remit_calls_in_flight", "gauge", "Calls that have begun and not ended.", [` ${inFlight}`]),
    ];
  };

  return { gate: withCall(inner, call), counts };
}
