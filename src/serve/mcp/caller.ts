import { isObject, type Json, type JsonObject, own } from "../../base/json.ts";
import type { Caller } from "../../gate/caller.ts";
import { type Answer, type Consent, type PendingQuestion, questionText } from "../../gate/consent.ts";
import type { Relay } from "../../kinds/mcp/effect/relay.ts";
import { isId, LOG_LEVELS, META, missingCapability } from "../../kinds/mcp/protocol.ts";
import type { Exchange } from "./exchange.ts";
import { notification } from "./rpc.ts";

/** A call's line to its client. */
export type ClientChannel = {
  /** The request that the call will be the reply to. */
  readonly exchange: Exchange;
  /** False while no request is open to send anything on. */
  readonly open: boolean;
  ask(requests: JsonObject): Promise<JsonObject | undefined>;
};

const FORM = { method: "elicitation/create" };

export function inputRequired(inputRequests: JsonObject, requestState: string): JsonObject {
  return { resultType: "input_required", inputRequests, requestState };
}

function elicitation(question: PendingQuestion): JsonObject {
  const { notice } = question;
  const waive = { type: "boolean", title: "Stop asking on this connection", description: notice, default: false };
  const message = notice === undefined ? questionText(question) : `${questionText(question)}\n\n${notice}`;
  const requestedSchema = { type: "object", properties: notice === undefined ? {} : { waive } };
  return { approval: { ...FORM, params: { message, requestedSchema } } };
}

function answerIn(responses: Json | undefined): Answer | undefined {
  const response = own(responses, "approval");
  if (!isObject(response)) return undefined;
  return { approved: response.action === "accept", by: "elicitation", waive: own(response.content, "waive") === true };
}

function consentOf(talk: ClientChannel, ticketed: boolean): Consent {
  const { modern, params, connection } = talk.exchange;
  const retry = {
    ticket: ticketed ? String(params.requestState) : undefined,
    answer: answerIn(params.inputResponses),
    pending: (question: PendingQuestion, ticket: string) => inputRequired(elicitation(question), ticket),
  };
  return {
    ask: async (question) => answerIn(await talk.ask(elicitation(question))),
    waived: connection.waived,
    retry: modern ? retry : undefined,
  };
}

function capabilitiesOf({ modern, params, connection, principal, send }: Exchange): JsonObject {
  // Before 2026 a question needs a stream to go out on.
  const declared = modern ? own(params._meta, META.capabilities) : send && connection.capabilities;
  if (!isObject(declared)) return {};
  // Whatever answers for a key that nobody is watching is not a person.
  return principal.attended ? declared : { ...declared, elicitation: undefined };
}

function tell(talk: ClientChannel, method: string, params: JsonObject): void {
  if (talk.open) talk.exchange.send?.(notification(method, params), true);
}

function relayOf(talk: ClientChannel, capabilities: JsonObject, ticketed: boolean): Relay {
  const { modern, params, connection } = talk.exchange;
  const logLevel = modern ? own(params._meta, META.logLevel) : connection.logLevel;
  const least = LOG_LEVELS.indexOf(logLevel ?? null);
  // A ticket and its answer are remit's own, and no upstream's business.
  const round = ticketed ? {} : { inputResponses: params.inputResponses, requestState: params.requestState };
  return {
    connection,
    capabilities,
    logLevel: least < 0 ? undefined : logLevel,
    log(message) {
      if (least >= 0 && LOG_LEVELS.indexOf(message.level ?? null) >= least)
        tell(talk, "notifications/message", message);
    },
    ask: (requests) => talk.ask(requests),
    round: modern ? (round as Relay["round"]) : undefined,
  };
}

/** `ticketed` says that the request brings the answer to a `confirm`. */
export function callerOf(talk: ClientChannel, ticketed: boolean): Caller {
  const { principal, controller, params } = talk.exchange;
  const capabilities = capabilitiesOf(talk.exchange);
  const progress: Caller["progress"] = (made) => {
    const progressToken = own(talk.exchange.params._meta, "progressToken");
    if (isId(progressToken)) tell(talk, "notifications/progress", { ...made, progressToken });
  };
  return {
    surface: "mcp",
    principal,
    signal: controller.signal,
    progress: isId(own(params._meta, "progressToken")) ? progress : undefined,
    consent: missingCapability(capabilities, FORM) === undefined ? consentOf(talk, ticketed) : undefined,
    relay: relayOf(talk, capabilities, ticketed),
  };
}
