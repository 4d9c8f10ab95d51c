import type { JsonObject } from "../../base/json.ts";
import { missingCapability } from "../../kinds/mcp/protocol.ts";
import type { Principal } from "../../model/caller.ts";
import type { McpEndpoint } from "./exchange.ts";
import { McpSession } from "./session.ts";

const MAX_KEPT = 4096;
const ID = /^1\.(f?u?s?t?r?)\.[0-9a-f-]{36}$/;

/** A letter for each request that a client may be able to take. */
const ABILITIES: Readonly<Record<string, JsonObject>> = {
  f: { method: "elicitation/create" },
  u: { method: "elicitation/create", params: { mode: "url" } },
  s: { method: "sampling/createMessage" },
  t: { method: "sampling/createMessage", params: { tools: [] } },
  r: { method: "roots/list" },
};

function capabilitiesFrom(letters: string): JsonObject {
  const has = (letter: string): JsonObject | undefined => (letters.includes(letter) ? {} : undefined);
  const elicitation = (has("f") ?? has("u")) && { form: has("f"), url: has("u") };
  return { elicitation, sampling: has("s") && { tools: has("t") }, roots: has("r") };
}

/** The id of a session spells what its client declared, so that any node can take it up, also after a restart. */
export function newSessionId(capabilities: JsonObject): string {
  const able = Object.entries(ABILITIES).filter(
    ([, request]) => missingCapability(capabilities, request) === undefined,
  );
  return `1.${able.map(([letter]) => letter).join("")}.${crypto.randomUUID()}`;
}

/** The HTTP sessions of the 2025 revisions. An id gives no authority: each principal has sessions of its own. */
export class Sessions {
  readonly #server: McpEndpoint;
  /** Oldest first. One that its client ended is `null`. */
  readonly #kept = new Map<string, McpSession | null>();

  constructor(server: McpEndpoint) {
    this.#server = server;
  }

  find(principal: Principal, id: string): McpSession | undefined {
    const key = `${id} ${principal.name}`;
    const kept = this.#kept.get(key);
    if (kept !== undefined) return kept ?? undefined;
    const letters = ID.exec(id)?.[1];
    if (letters === undefined) return undefined;
    const session = new McpSession(this.#server, true);
    session.capabilities = capabilitiesFrom(letters);
    for (const [oldKey, old] of this.#kept) {
      if (this.#kept.size < MAX_KEPT) break;
      if (!old?.busy) this.#kept.delete(oldKey);
    }
    this.#kept.set(key, session);
    return session;
  }

  end(principal: Principal, id: string): void {
    this.find(principal, id)?.cancelAll();
    this.#kept.set(`${id} ${principal.name}`, null);
  }
}
