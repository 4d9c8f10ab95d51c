import { invalid, isRefusal, type Refusal } from "../../base/failure.ts";
import { isObject, type JsonObject } from "../../base/json.ts";
import { quoted } from "../../base/text.ts";
import type { BackgroundActions } from "../../gate/background/actions.ts";
import { mayLabel, resultCleared } from "../../gate/session/cleared.ts";
import type { Gate } from "../../gate/types.ts";
import { maySee, type Principal } from "../../model/caller.ts";
import { deserialize } from "../../model/outcome.ts";
import { type ActionRow, attemptsOf } from "../../state/background/action.ts";
import { noStateKey, outcomeUnknown } from "../../state/blocked.ts";
import { isoTime } from "../../state/time.ts";
import { parseBody } from "./body.ts";
import { json } from "./reply.ts";
import type { Route, RouteRequest, RouteResponse } from "./route.ts";
import { traceOf } from "./trace.ts";

const ACTION: JsonObject = {
  type: "object",
  required: ["id", "tool", "principal", "source", "status", "created", "attempts"],
  properties: {
    id: { type: "string" },
    tool: { type: "string" },
    principal: { type: "string" },
    source: { type: "string" },
    status: { enum: ["running", "queued", "waiting", "succeeded", "failed", "cancelled"] },
    created: { type: "string", format: "date-time" },
    attempts: { type: "array", items: { type: "object" } },
    coverage: { type: "object" },
    result: {},
    error: { type: "object", description: "Why the background action failed, or waits." },
  },
};
const START: JsonObject = {
  type: "object",
  required: ["tool"],
  additionalProperties: false,
  properties: {
    tool: { type: "string", description: "The name of an action, or of any other tool." },
    args: { type: "object" },
  },
};
const ID: JsonObject = { name: "id", in: "path", required: true, schema: { type: "string" } };
const KEY: JsonObject = { name: "Idempotency-Key", in: "header", schema: { type: "string", maxLength: 255 } };

const asJson = (schema: JsonObject): JsonObject => ({ content: { "application/json": { schema } } });
const gives = (status: number): JsonObject => ({
  [status]: { description: "The background action.", ...asJson(ACTION) },
});

type FoundAction = ActionRow & { readonly step?: string };

/** Another principal's action looks like none at all, and so does that of a tool which this token's roles lack. */
async function find({ state }: Gate, id: string, { principal }: RouteRequest): Promise<FoundAction | Refusal> {
  const row = /^[\w-]{1,64}$/.test(id) ? await state.actions.get(id) : undefined;
  if (isRefusal(row) || (row?.principal === principal.name && maySee(principal, row.tool))) return row;
  return invalid(
    "run.not-found",
    `this key has no background action ${quoted(id)}`,
    "one is kept for a day after it ends",
  );
}

async function checkNotCleared(
  gate: Gate,
  { tool: name, created }: FoundAction,
  principal: Principal,
): Promise<Refusal | undefined> {
  const { guard, state } = gate;
  const tool = guard.tools.get(name);
  if (guard.flow === undefined || (tool && !mayLabel(guard, tool))) return undefined;
  const cleared = await state.sessions.clearedAt(gate.sessionOf(principal));
  if (isRefusal(cleared) || cleared < created) return isRefusal(cleared) ? cleared : undefined;
  return resultCleared();
}

async function endOf(gate: Gate, row: FoundAction, principal: Principal): Promise<JsonObject> {
  const { id, status, sealed, step } = row;
  if (step !== undefined) return { error: outcomeUnknown(step).error };
  if (status !== "succeeded" && status !== "failed") return {};
  const seal = (await checkNotCleared(gate, row, principal)) ?? (await gate.state.seal());
  const kept = isRefusal(seal)
    ? seal
    : (deserialize(seal.decrypt(`result ${id}`, sealed ?? "")) ?? noStateKey("different"));
  return kept.ok ? { coverage: kept.coverage, result: kept.result } : { error: kept.error };
}

async function show(gate: Gate, id: string, asked: RouteRequest, status = 200): Promise<RouteResponse> {
  const row = await find(gate, id, asked);
  if (isRefusal(row)) return row;
  const { tool, principal, source } = row;
  const attempts = attemptsOf(row).map((one) => ({ ...one, started: isoTime(one.started), ended: isoTime(one.ended) }));
  const action = { id, tool, principal, source, status: row.status, created: isoTime(row.created), attempts };
  return {
    ...json({ ...action, ...(await endOf(gate, row, asked.principal)) }, status),
    headers: { location: `/runs/${id}` },
  };
}

async function start(gate: Gate, actions: BackgroundActions, asked: RouteRequest): Promise<RouteResponse> {
  const body = parseBody(asked.body);
  if (!body.ok) return body;
  const { tool, args = {}, ...rest } = body.value;
  if (typeof tool !== "string" || !isObject(args) || Object.keys(rest).length > 0)
    return invalid(
      "request.malformed",
      "the body does not describe a background action",
      'send {"tool": "NAME", "args": {…}}',
    );
  const idempotencyKey = asked.request.headers["idempotency-key"]?.toString();
  const [{ principal, request, response }, gone] = [asked, new AbortController()];
  // A client that sent a key will come back for the action.
  if (idempotencyKey === undefined) response.on("close", () => gone.abort());
  if (idempotencyKey === undefined && request.socket.destroyed) gone.abort();
  const trace = traceOf(request, response);
  const id = await actions.start({ surface: "api", principal, idempotencyKey, signal: gone.signal, trace }, tool, args);
  return isRefusal(id) ? id : show(gate, id, asked, 202);
}

async function cancel(gate: Gate, actions: BackgroundActions, asked: RouteRequest): Promise<RouteResponse> {
  const row = await find(gate, asked.parameter, asked);
  if (isRefusal(row)) return row;
  const cancelled = row.status === "cancelled" || (await actions.cancel(row.id));
  if (cancelled === false)
    return invalid("run.conflict", "the background action has already ended", "poll it for its result");
  return isRefusal(cancelled) ? cancelled : show(gate, row.id, asked);
}

export function actionRoutes(gate: Gate, actions: BackgroundActions): Route[] {
  const requestBody = { required: true, ...asJson(START) };
  const summary = "Start a tool in the background, and poll for its result";
  const starting = { operationId: "runs.start", summary, parameters: [KEY], requestBody, responses: gives(202) };
  const polling = {
    operationId: "runs.get",
    summary: "Poll a background action",
    parameters: [ID],
    responses: gives(200),
  };
  const cancelling = { ...polling, operationId: "runs.cancel", summary: "Cancel a background action" };
  const routes: Omit<Route, "access">[] = [
    { method: "POST", path: "/runs", operation: starting, answer: (asked) => start(gate, actions, asked) },
    { method: "GET", path: "/runs/{id}", operation: polling, answer: (asked) => show(gate, asked.parameter, asked) },
    {
      method: "POST",
      path: "/runs/{id}/cancel",
      operation: cancelling,
      answer: (asked) => cancel(gate, actions, asked),
    },
  ];
  return routes.map((route) => ({ ...route, access: "key" }));
}
