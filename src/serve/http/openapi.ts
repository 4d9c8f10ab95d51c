import { EXIT_CODES } from "../../base/failure.ts";
import { entries, isList, isObject, type Json, type JsonObject } from "../../base/json.ts";
import type { ListedTool } from "../../decide/listing.ts";
import type { Gate } from "../../gate/types.ts";
import { policyOf } from "../../kinds/policies.ts";
import { VERSION } from "../../system/package.ts";
import { json } from "./reply.ts";
import type { Route } from "./route.ts";

const TEXT = { type: "string" };
const ref = (path: string): JsonObject => ({ $ref: `#/components/${path}` });
const content = (schema: JsonObject): JsonObject => ({ "application/json": { schema } });
const record = (required: JsonObject, optional: JsonObject = {}): JsonObject => ({
  type: "object",
  required: Object.keys(required),
  properties: { ...required, ...optional },
});

const SCHEMAS = {
  Result: record({
    coverage: { type: "object", description: "What was cut, hidden or left out, and how to get the next page." },
    result: {},
  }),
  UpstreamResult: { type: "object", description: "An upstream MCP tool's result, in its own shape." },
  Failure: record({
    error: record(
      {
        class: { enum: Object.keys(EXIT_CODES) },
        code: { ...TEXT, description: "Stable, and dotted." },
        message: TEXT,
        hint: TEXT,
        details: { type: "object" },
      },
      { sent: { enum: ["no", "yes", "unknown"], description: "Whether the request left remit. Absent means no." } },
    ),
  }),
};

const FAILURES = {
  400: "invalid: bad arguments",
  401: "denied: no valid key",
  403: "denied: policy refuses, or the tool is not granted",
  409: "blocked: something stands in the way; or invalid: a conflict",
  429: "blocked: no free slot; see Retry-After",
  502: "failed: the upstream or the program failed",
  default: "any other failure",
};

const IDEMPOTENCY_KEY = {
  name: "Idempotency-Key",
  in: "header",
  description: "A call that repeats this key and its arguments gets the first call's result, and has no effect.",
  schema: TEXT,
};

/** A schema's references start at its own root, which here lies deep in the document. */
function rooted(value: Json, root: string): Json {
  if (isList(value)) return value.map((item) => rooted(item, root));
  if (!isObject(value)) return value;
  const local = (key: string, item: Json): item is string =>
    key === "$ref" && typeof item === "string" && /^#(\/|$)/.test(item);
  return Object.fromEntries(
    entries(value).map(([key, item]) => [key, local(key, item) ? root + item.slice(1) : rooted(item, root)]),
  );
}

function toolOperation({ name, description }: ListedTool, relayed: boolean): JsonObject {
  const result = ref(relayed ? "schemas/UpstreamResult" : "schemas/Result");
  const requestBody = { required: true, content: content(ref(`schemas/${name}.input`)) };
  const responses = { 200: { description: "the result", content: content(result) } };
  return { operationId: name, description, parameters: [ref("parameters/IdempotencyKey")], requestBody, responses };
}

function document({ guard }: Gate, tools: readonly ListedTool[], routes: readonly Route[]): JsonObject {
  const paths: Record<string, JsonObject> = {};
  const failures = Object.fromEntries(Object.keys(FAILURES).map((status) => [status, ref(`responses/${status}`)]));
  const add = (path: string, method: string, operation: JsonObject): void => {
    const responses = { ...failures, ...(isObject(operation.responses) && operation.responses) };
    paths[path] = { ...paths[path], [method.toLowerCase()]: { ...operation, responses } };
  };
  const relayed = [...guard.tools.values()].filter((tool) => policyOf(tool).relaysResult).map(({ name }) => name);
  for (const tool of tools) add(`/api/${tool.name}`, "POST", toolOperation(tool, relayed.includes(tool.name)));
  for (const { path, method, operation } of routes) if (operation !== undefined) add(path, method, operation);

  const inputs = tools.map(({ name, inputSchema }) => [
    `${name}.input`,
    rooted(inputSchema, `#/components/schemas/${name}.input`),
  ]);
  const responses = Object.entries(FAILURES).map(([status, description]) => [
    status,
    { description, content: content(ref("schemas/Failure")) },
  ]);
  return {
    openapi: "3.1.0",
    info: { title: guard.name, description: guard.description, version: VERSION },
    security: [{ key: [] }],
    paths,
    components: {
      securitySchemes: { key: { type: "http", scheme: "bearer" } },
      parameters: { IdempotencyKey: IDEMPOTENCY_KEY },
      responses: Object.fromEntries(responses),
      schemas: { ...SCHEMAS, ...Object.fromEntries(inputs) },
    },
  };
}

/** Describes the tools that the caller may see, and each of `routes` that has an operation. */
export function openApiRoute(gate: Gate, routes: readonly Route[]): Route {
  return {
    method: "GET",
    path: "/openapi.json",
    access: "key",
    answer: async ({ principal }) => json(document(gate, await gate.list({ principal, surface: "api" }), routes)),
  };
}
