import { isRefusal } from "../../../base/failure.ts";
import { type Json, type JsonObject, stringifyJson } from "../../../base/json.ts";
import type { Call } from "../../../decide/decide.ts";
import { allSteps } from "../../../decide/flow/steps.ts";
import type { ListedTool } from "../../../decide/listing.ts";
import type { CallContext, Progress } from "../../../gate/call.ts";
import type { Gate } from "../../../gate/types.ts";
import { hasSteps } from "../../../kinds/policies.ts";
import { authorityOf } from "../../../model/caller.ts";
import { CLIENTS, type Client, type ClientName } from "../../../model/client.ts";
import { flowOf } from "../../../model/flow.ts";
import type { Guard } from "../../../model/guard.ts";
import type { Result } from "../../../model/outcome.ts";
import type { Tool } from "../../../model/tool.ts";
import { enclose } from "../../../system/fence.ts";
import type { Exchange } from "../exchange.ts";
import { Pages, textRoom } from "./pages.ts";
import { type Plain, plainOf } from "./text.ts";
import { type Judged, untrustedOf } from "./untrusted.ts";

const KEEP_ALIVE_MS = 5000;
/** Progress must grow, and must not run ahead of an upstream's own. */
const STEP = 0.001;
const WAITING = "If this waits for approval, run in a terminal: remit approvals list";

const PAGE_TOOL = {
  description: "Get another page of a long result, as its coverage.next says. Any page may be asked for.",
  inputSchema: {
    type: "object",
    properties: { id: { type: "string" }, page: { type: "integer", minimum: 1 } },
    required: ["id", "page"],
  },
  annotations: { readOnlyHint: true, openWorldHint: false },
};

function pageToolOf(guard: Guard, name = "remit_page"): string {
  return guard.tools.has(name) || guard.denials.has(name) ? pageToolOf(guard, `${name}_`) : name;
}

const mayAsk = (guard: Guard, tool: Tool): boolean =>
  [tool, ...allSteps(guard, tool)].some(
    (one) =>
      (one.controls.confirm ?? one.controls.review) !== undefined ||
      flowOf(guard, one).holds.some(({ does }) => does === "confirm"),
  );

/** After a reload, what an earlier guard allowed may be hidden. After a clearing, the session has no label for it. */
function ownerOf({ server: { gate }, principal }: Exchange): string {
  const cleared = gate.guard.flow && gate.state.sessions.peek(gate.sessionOf(principal))?.cleared;
  return `${gate.guard.digest} ${cleared ?? 0} ${authorityOf(principal)}`;
}

function toolResult({ head, text, media, isError, untrusted }: Plain): JsonObject {
  const texts = [
    Object.keys(head).length > 0 ? stringifyJson(head) : "",
    untrusted && text ? enclose(text) : text,
  ].filter(Boolean);
  return { content: [...texts.map((one) => ({ type: "text", text: one })), ...media], isError: isError || undefined };
}

/** `serve --for CLIENT`: fits tools and results to what that client shows its model. */
export class Fit {
  readonly #pages: Pages;
  readonly #client: Client;

  constructor(client: ClientName) {
    this.#client = CLIENTS[client];
    this.#pages = new Pages(CLIENTS[client].page);
  }

  /** No result has structured content here, and a client would insist on it for a tool with an output schema. */
  list({ server }: Exchange, tools: readonly ListedTool[]): Json[] {
    const plain = tools.map(({ outputSchema: _dropped, ...tool }) => tool);
    return tools.length === 0 ? [] : [...plain, { name: pageToolOf(server.gate.guard), ...PAGE_TOOL }];
  }

  show(exchange: Exchange, result: Judged): JsonObject {
    const plain = result.untrusted ? untrustedOf(result) : plainOf(result);
    // A failed test's output must stay readable, and its first line says that it failed.
    const isError = plain.isError && !(this.#client.escapesErrors && "error" in plain.head && plain.text !== "");
    return toolResult(
      this.#pages.first({ ...plain, isError }, ownerOf(exchange), pageToolOf(exchange.server.gate.guard)),
    );
  }

  /** The answer, if the call asks for a later page. */
  laterPage(exchange: Exchange): Promise<JsonObject> | undefined {
    const tool = pageToolOf(exchange.server.gate.guard);
    return exchange.params.name === tool ? this.#laterPage(exchange, tool) : undefined;
  }

  async #laterPage(exchange: Exchange, tool: string): Promise<JsonObject> {
    const { gate } = exchange.server;
    // Another process may have cleared the session.
    const history = gate.guard.flow && (await gate.state.sessions.read(gate.sessionOf(exchange.principal)));
    const page = isRefusal(history) ? history : this.#pages.later(exchange.params.arguments, ownerOf(exchange), tool);
    return toolResult(isRefusal(page) ? plainOf(page) : page);
  }

  /** Makes a call for this client. An effect that has pages of its own leaves room on each for a fence, if one may come. */
  async call(gate: Gate, caller: CallContext, call: Call): Promise<Judged> {
    const tool = gate.guard.tools.get(call.tool);
    const mayWait = caller.consent === undefined && tool !== undefined && mayAsk(gate.guard, tool);
    let untrusted = false;
    const onUntrusted = (): void => {
      untrusted = true;
    };
    const page = { ...textRoom(this.#client.page, gate.guard.flow !== undefined), splitsLines: true };
    const result = await this.#keepAlive({ page, onUntrusted, ...caller }, mayWait, (fitted) =>
      gate.call(fitted, call),
    );
    // A web page comes fenced. An action may have joined it to other text, or cut it, and has no pages of its own.
    if (result.ok && result.coverage.untrusted === true) untrusted = tool === undefined || hasSteps(tool);
    return untrusted ? { ...result, untrusted } : result;
  }

  /** Makes a call, and reports progress while it lasts, as some clients give up on one that is silent. */
  async #keepAlive(
    caller: CallContext,
    mayWait: boolean,
    call: (caller: CallContext) => Promise<Result>,
  ): Promise<Result> {
    const { progress: send } = caller;
    if (send === undefined) return call(caller);
    let last: Progress = { progress: 0 };
    const advance = (made: Progress): Progress => {
      last = { ...made, progress: Math.max(made.progress, last.progress + STEP) };
      return last;
    };
    const timer = setInterval(() => {
      const message = [last.message, mayWait && WAITING].filter(Boolean).join(". ") || undefined;
      send({ ...advance(last), message });
    }, KEEP_ALIVE_MS);
    const progress = (made: Progress): void => send(advance(made));
    return call({ ...caller, progress }).finally(() => clearInterval(timer));
  }
}
