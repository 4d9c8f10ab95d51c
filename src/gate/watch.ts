import { isRefusal, type Refusal, upstreamDown } from "../base/failure.ts";
import { type JsonObject, stringifyJson } from "../base/json.ts";
import type { McpConnection } from "../kinds/mcp/effect/connection.ts";
import { linksOf } from "../kinds/mcp/effect/links.ts";
import type { McpEffect, Upstream } from "../kinds/mcp/types.ts";
import type { Tool, ToolOf } from "../model/tool.ts";
import { compare } from "./baseline.ts";
import type { Context } from "./context.ts";
import { meansOf } from "./means.ts";
import { isUpstreamTool } from "./offers.ts";

/** The tools are listed again before every call, and under load twice a second: looks come from a bucket. */
const MAX_LOOKS = 20;
const LOOK_EVERY_MS = 500;

export type Offer = {
  readonly ok: true;
  readonly connection: McpConnection;
  readonly tools: ReadonlyMap<string, JsonObject>;
};

async function connect(context: Context, upstream: Upstream): Promise<McpConnection | Refusal> {
  const link = linksOf(context).open(upstream, meansOf(context));
  return isRefusal(link) ? link : link.connect();
}

/** The whole definition of each tool that an upstream offers now, by name. */
export async function survey(context: Context, upstream: Upstream, again = true): Promise<Offer | Refusal> {
  const connection = await connect(context, upstream);
  if (isRefusal(connection)) return connection;
  connection.stale = false;
  const listed = await connection.list("tools/list", "tools");
  // Listing changes nothing, so it may be tried on a new connection when it finds the old one dead.
  if (isRefusal(listed)) return again && connection.peer.ended ? survey(context, upstream, false) : listed;
  const named = context.redactor
    .json(listed)
    .flatMap((tool) => (typeof tool.name === "string" ? [[tool.name, tool] as const] : []));
  return { ok: true, connection, tools: new Map(named) };
}

/** Keeps the tools of one upstream, in one compilation, to their reviewed definitions. */
export class Watch {
  readonly #context: Context;
  readonly #upstream: Upstream;
  /** As they were compiled. */
  readonly #granted: readonly ToolOf<McpEffect>[];
  #verdicts: ReadonlyMap<string, Refusal> = new Map();
  /** What the last look found, and where. */
  #seen: { readonly connection: McpConnection; readonly text: string } | undefined;
  #looking: Promise<Refusal | undefined> | undefined;
  #bucketFullAt = 0;

  constructor(context: Context, upstream: Upstream) {
    this.#context = context;
    this.#upstream = upstream;
    this.#granted = [...context.guard.tools.values()]
      .filter(isUpstreamTool)
      .filter(({ effect }) => effect.upstream === upstream);
  }

  /** Whether a call must wait for a look. */
  due(): boolean {
    const connection = this.#seen?.connection;
    if (connection === undefined || connection.stale || connection.peer.ended !== undefined) return true;
    return this.#bucketFullAt - performance.now() <= (MAX_LOOKS - 1) * LOOK_EVERY_MS;
  }

  verdict({ name, effect }: ToolOf<McpEffect>): Refusal | undefined {
    return effect.method === "tools/call" ? this.#verdicts.get(name) : undefined;
  }

  /** Brings the upstream up and compares its tools. Calls that come meanwhile share the look. */
  look(): Promise<Refusal | undefined> {
    this.#looking ??= this.#look().finally(() => {
      this.#looking = undefined;
    });
    return this.#looking;
  }

  async #look(): Promise<Refusal | undefined> {
    const [context, upstream] = [this.#context, this.#upstream];
    this.#bucketFullAt = Math.max(this.#bucketFullAt, performance.now()) + LOOK_EVERY_MS;
    if (this.#granted.length === 0) {
      const connection = await connect(context, upstream);
      return isRefusal(connection) ? connection : undefined;
    }
    const seen = this.#seen;
    const offer = await survey(context, upstream);
    if (!offer.ok) return this.#forget(offer);
    const { connection, tools } = offer;
    const text = stringifyJson(this.#granted.map(({ effect }) => tools.get(effect.name ?? "") ?? null));
    if (text !== seen?.text) {
      const found = await compare(context, upstream, this.#granted, tools);
      if (isRefusal(found)) return this.#forget(found);
      this.#verdicts = found.verdicts;
      for (const [tool, { error }] of found.verdicts) context.log("warning", error.message, { tool, code: error.code });
      if (!this.#serve(found.tools)) return this.#forget(upstreamDown("the guardfile was reloaded", "call again"));
    }
    connection.checked = true;
    this.#seen = { connection, text };
    return undefined;
  }

  #forget(why: Refusal): Refusal {
    this.#seen = undefined;
    return why;
  }

  /** Swaps in a guard that has the learnt tools. False if a reload has taken this compilation away. */
  #serve(learnt: readonly Tool[]): boolean {
    const { guard, change } = this.#context;
    if (!guard.upstreams.includes(this.#upstream)) return false;
    const isNew = ({ name }: Tool): boolean => {
      const served = guard.tools.get(name);
      return isUpstreamTool(served) && served.effect.definition === undefined;
    };
    const news = learnt.filter(isNew).map((tool) => [tool.name, tool] as const);
    if (news.length > 0) change(Object.freeze({ ...guard, tools: new Map([...guard.tools, ...news]) }));
    return true;
  }
}

/** Ends the upstreams that a reload has taken away. */
export function endUnused(context: Context): void {
  linksOf(context).retain(context.guard);
}

/** One for each upstream of the guard that is served. */
export function watchOf(context: Context, upstream: Upstream): Watch {
  const { watches } = context.keep("upstream watches", () => ({
    watches: new WeakMap<Upstream, Watch>(),
    close: (): void => {},
  }));
  const known = watches.get(upstream);
  if (known !== undefined) return known;
  endUnused(context);
  const watch = new Watch(context, upstream);
  watches.set(upstream, watch);
  return watch;
}
