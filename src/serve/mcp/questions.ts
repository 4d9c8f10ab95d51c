import { blocked, invalid } from "../../base/failure.ts";
import { canonicalJson, deeperThan, entries, isObject, type Json, type JsonObject, own } from "../../base/json.ts";
import { MAX_DEPTH } from "../../base/limits.ts";
import type { Call } from "../../decide/decide.ts";
import type { Trace } from "../../gate/call.ts";
import { ANSWER_MS, TICKET } from "../../gate/consent.ts";
import { authorityOf } from "../../model/caller.ts";
import type { Result } from "../../model/outcome.ts";
import { traceparentIn } from "../traceparent.ts";
import { type ClientChannel, callerOf, inputRequired } from "./caller.ts";
import type { Exchange } from "./exchange.ts";
import type { Judged } from "./fit/untrusted.ts";

const PARKED = "remit.parked.1.";

const bindingOf = ({ principal, method, params }: Exchange): string =>
  canonicalJson([authorityOf(principal), method, params.name ?? params.uri ?? null, params.arguments ?? {}]);

/**
 * A call, and the questions that it asks on its way. A client of the 2025 revisions is asked while its request is open.
 * One of 2026 is answered `input_required`; the call is parked, and goes on as the reply to the request that comes back.
 */
class AskingCall implements ClientChannel {
  exchange: Exchange;
  record: number | undefined;
  readonly #controller: AbortController;
  /** Ends the open request. Absent while the call is parked. */
  #reply: ((result: Result) => void) | undefined;
  #result: Result | undefined;
  #turn: Promise<unknown> | undefined;

  constructor(exchange: Exchange, reply: (result: Result) => void) {
    this.exchange = exchange;
    this.#controller = exchange.controller;
    this.#reply = reply;
  }

  get open(): boolean {
    return this.#reply !== undefined;
  }

  finish(result: Judged): void {
    const named: Judged = this.record === undefined ? result : { record: this.record, ...result };
    this.#result = named;
    this.#reply?.(named);
    this.#reply = undefined;
  }

  async ask(requests: JsonObject): Promise<JsonObject | undefined> {
    const { exchange } = this;
    if (exchange.modern) {
      const parking = Promise.resolve(this.#turn).then(() => this.#park(requests));
      this.#turn = parking;
      return parking;
    }
    const answers = await Promise.all(
      entries(requests).map(async ([key, request]) => {
        const result = isObject(request) ? await exchange.connection.request(exchange, request) : undefined;
        return [key, result] as const;
      }),
    );
    return answers.every(([, result]) => result !== undefined) ? Object.fromEntries(answers) : undefined;
  }

  #park(requests: JsonObject): Promise<JsonObject | undefined> | undefined {
    const { parked, closing } = this.exchange.server;
    const reply = this.#reply;
    if (reply === undefined || closing.aborted || this.#controller.signal.aborted) return undefined;
    const token = PARKED + crypto.randomUUID();
    return new Promise((answer) => {
      const leave = (responses?: Json): void => {
        parked.delete(token);
        clearTimeout(deadline);
        closing.removeEventListener("abort", abandon);
        answer(isObject(responses) ? responses : undefined);
      };
      const abandon = (): void => {
        leave();
        this.#controller.abort();
      };
      const deadline = setTimeout(abandon, ANSWER_MS).unref();
      closing.addEventListener("abort", abandon);
      const resume = (exchange: Exchange, next: (result: Result) => void): void => {
        this.exchange = exchange;
        exchange.controller.signal.addEventListener("abort", () => this.#controller.abort());
        if (this.#result === undefined) this.#reply = next;
        else next(this.#result);
        leave(exchange.params.inputResponses);
      };
      parked.set(token, { binding: bindingOf(this.exchange), resume });
      this.#reply = undefined;
      const waiting = blocked("mcp.input-required", "the call waits for answers", "call again with them");
      reply({ ...waiting, pending: inputRequired(requests, token) });
    });
  }
}

/** Over stdio a result stays as it was released, unless its client traces the call. */
function traceOf(call: AskingCall): Trace | undefined {
  const { http, params } = call.exchange;
  const parent = traceparentIn(own(params._meta, "traceparent")) ?? http?.traceparent;
  const onRecord = (seq: number): void => {
    call.record ??= seq;
  };
  return http === undefined && parent === undefined ? undefined : { parent, onRecord };
}

const badRound = (why: string): Result => invalid("mcp.bad-round", why, "make the call again from its start");

/** Takes a request through the gate, or back to the call that it answers. */
export function callWithQuestions(exchange: Exchange, call: Call & { readonly args: Json }): Promise<Judged> {
  const { server, modern, params } = exchange;
  return new Promise((reply) => {
    const { requestState = "", inputResponses = {} } = modern ? params : ({} as JsonObject);
    if (typeof requestState !== "string" || !isObject(inputResponses) || deeperThan(inputResponses, MAX_DEPTH))
      return reply(badRound("requestState must be a string, and inputResponses an object"));
    if (!requestState.startsWith(PARKED)) {
      const channel = new AskingCall(exchange, reply);
      const caller = callerOf(channel, requestState.startsWith(TICKET), traceOf(channel));
      const { gate, fit } = server;
      const calling = fit?.call(gate, caller, call) ?? gate.call(caller, call);
      return void calling.then((result) => channel.finish(result));
    }
    const parked = server.parked.get(requestState);
    if (parked !== undefined && !deeperThan(call.args, MAX_DEPTH + 1) && parked.binding === bindingOf(exchange))
      return parked.resume(exchange, reply);
    const lost = "no call waits under this requestState: it has expired, was used, or belongs to another call or node";
    reply(badRound(`${lost}. It may have taken effect before it asked: check before calling again`));
  });
}
