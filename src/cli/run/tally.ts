import { counted, listedUpTo, printable } from "../../base/text.ts";
import type { Gate } from "../../gate/types.ts";
import { withCall } from "../../gate/with-call.ts";

const [MAX_SHOWN, MAX_KEPT, MAX_LINE] = [8, 1000, 200];

/** What one run's calls came to. */
export class Tally {
  readonly #allowed = new Map<string, number>();
  readonly #refused = new Map<string, number>();
  #refusals = 0;

  /** The same gate, with each call counted. */
  counting(gate: Gate): Gate {
    const call: Gate["call"] = async (caller, asked) => {
      const result = await gate.call(caller, asked);
      // Only a call that was allowed says whether it was sent.
      if (result.ok || result.error.sent !== undefined) this.#add(this.#allowed, asked.tool);
      else if (result.pending === undefined) {
        this.#refusals++;
        const what = printable(gate.redactor.text(result.target ?? asked.tool).slice(0, MAX_LINE));
        this.#add(this.#refused, `${what} (${result.error.code})`);
      }
      return result;
    };
    return withCall(gate, call);
  }

  #add(counts: Map<string, number>, key: string): void {
    if (counts.has(key) || counts.size < MAX_KEPT) counts.set(key, (counts.get(key) ?? 0) + 1);
  }

  /** `suggest` is the command that offers a line for each refusal. */
  lines(suggest: string): string[] {
    const ranked = (counts: Map<string, number>): [string, number][] => [...counts].sort((a, b) => b[1] - a[1]);
    const total = [...this.#allowed.values()].reduce((sum, count) => sum + count, 0);
    const names = listedUpTo(MAX_SHOWN, ranked(this.#allowed), "and", ([name, count]) => `${name} ${count}`);
    const allowed = `allowed ${counted(total, "call")}${total === 0 ? "" : `: ${names}`}`;
    if (this.#refusals === 0) return [`${allowed}; refused none`];
    const refused = ranked(this.#refused)
      .slice(0, MAX_SHOWN)
      .map(([what, count]) => `  ${what}${count > 1 ? `, ${count} times` : ""}`);
    const more = this.#refused.size > MAX_SHOWN ? [`  and ${counted(this.#refused.size - MAX_SHOWN, "other")}`] : [];
    return [
      allowed,
      `refused ${counted(this.#refusals, "call")}:`,
      ...refused,
      ...more,
      `to see how to allow them, and which grants are unused: ${suggest}`,
    ];
  }
}
