import type { Code } from "../../base/codes.ts";
import { isRefusal, type Refusal, type Sent, withSent } from "../../base/failure.ts";
import type { JsonObject } from "../../base/json.ts";
import { LOCAL } from "../../model/caller.ts";
import { deserialize, type Result, sentOf, serialize } from "../../model/outcome.ts";
import type { Tool } from "../../model/tool.ts";
import { noStateKey, runInterrupted, runStopped } from "../../state/blocked.ts";
import { type NewRun, RunLease } from "../../state/runs/lease.ts";
import { placeOfRequest, type StepRow } from "../../state/runs/run.ts";
import type { Seal } from "../../state/seal.ts";
import type { Journal } from "../call.ts";
import type { Gate } from "../types.ts";

/** Nobody saw the result of a step that the operator vouched for. */
const VOUCHED: Result = { ok: true, form: "json", coverage: { recalled: true }, result: null, text: "null" };
/** Obstacles that may be gone when the next attempt comes. */
const TEMPORARY: readonly Code[] = ["state.unavailable", "vault.locked"];

/** One attempt of a run: the journal that wraps each step of its action. */
export class Attempt implements Journal {
  readonly run: string;
  /** Settles once the run is in the store and this attempt holds it. */
  readonly begun: Promise<void>;
  readonly #gate: Gate;
  readonly #lease: RunLease;
  readonly #seal: Seal;
  readonly #fresh: ((approval: string | undefined) => NewRun) | undefined;
  readonly #abort = new AbortController();
  #announce = (): void => {};
  #earlier: readonly StepRow[] | undefined;
  #next = 0;
  #changing = false;
  #interrupted = false;

  /** `fresh` describes the run, if this attempt is its first. */
  constructor(gate: Gate, seal: Seal, run: string, fresh?: (approval: string | undefined) => NewRun) {
    this.run = run;
    this.#lease = new RunLease(gate.state.store, gate.state.leases, run);
    this.#gate = gate;
    this.#seal = seal;
    this.#fresh = fresh;
    this.begun = new Promise((announce) => {
      this.#announce = announce;
    });
  }

  get signal(): AbortSignal {
    return this.#abort.signal;
  }

  get hasBegun(): boolean {
    return this.#earlier !== undefined;
  }

  async begin(record: number, approval: string | undefined): Promise<Refusal | undefined> {
    const earlier = await this.#lease.begin(record, this.#fresh?.(approval));
    if (isRefusal(earlier)) return earlier;
    this.#earlier = earlier;
    this.#announce();
    return undefined;
  }

  async step(tool: Tool, take: () => Promise<Result>, args: JsonObject): Promise<Result> {
    if (this.#interrupted) return this.#giveUp();
    const step = this.#next++;
    const earlier = this.#earlier?.[step];
    if (earlier !== undefined) return this.#recall(earlier, tool);
    this.#changing = tool.trait !== "reads";
    // The mark is synced before a change is sent, so no later attempt can take it for unsent.
    const unmarked = this.#changing ? await this.#markSent(step, tool.name, args) : undefined;
    const result = unmarked === undefined ? await this.#take(step, tool, take) : this.#giveUp();
    this.#changing = false;
    return result;
  }

  /** Stops between two steps. A change that is in flight is left to finish, unless `now`. */
  stop(now: boolean): void {
    this.#interrupted = true;
    if (now || !this.#changing) this.#abort.abort();
  }

  /** Stops if the run was cancelled on another node, or taken over by one. */
  async check(): Promise<void> {
    if (this.hasBegun && !(await this.#lease.isHeld())) this.stop(true);
  }

  /** If the store is down, the lease lapses, and the attempt is closed like that of a process that died. */
  async end(result: Result): Promise<void> {
    if (this.hasBegun && this.#interrupted && !result.ok) await this.#lease.interrupt();
    else if (this.hasBegun) {
      const sealed = this.#seal.encrypt(`result ${this.run}`, serialize(result));
      await this.#lease.finish(result.ok ? "succeeded" : "failed", sealed);
    }
    this.#lease.release();
  }

  /** The mark holds the exact request, which the operator needs if nobody learns its outcome. */
  #markSent(step: number, tool: string, args: JsonObject): Promise<Refusal | undefined> {
    const planned = this.#gate.dryRun({ principal: LOCAL, surface: "api" }, { tool, args, via: "step" });
    const shown = planned.ok ? this.#gate.redactor.json(planned.request) : null;
    const sealed = this.#seal.encrypt(placeOfRequest(this.run, step), shown);
    return this.#lease.mark({ step, tool, status: "sent", sealed });
  }

  async #take(step: number, { name: tool }: Tool, take: () => Promise<Result>): Promise<Result> {
    const result = await take();
    const sent = sentOf(result);
    if (!result.ok && (this.signal.aborted || TEMPORARY.includes(result.error.code))) {
      if (this.#changing && sent === "no") await this.#lease.unmark(step);
      return this.#giveUp(sent);
    }
    const sealed = this.#seal.encrypt(`step ${this.run} ${step}`, serialize(result));
    const unkept = await this.#lease.mark({ step, tool, status: "finished", sealed });
    if (this.#interrupted) this.#abort.abort();
    return unkept === undefined ? result : this.#giveUp(sent);
  }

  #recall({ step, tool, status, sealed }: StepRow, { name }: Tool): Result {
    if (tool !== name || status === "sent") return runStopped("steps-differ");
    if (status === "vouched") return VOUCHED;
    const result = deserialize(this.#seal.decrypt(`step ${this.run} ${step}`, sealed ?? "")) ?? noStateKey("different");
    return result.ok ? { ...result, coverage: { ...result.coverage, recalled: true } } : result;
  }

  #giveUp(sent: Sent = "no"): Refusal {
    this.stop(true);
    return withSent(runInterrupted(), sent);
  }
}
