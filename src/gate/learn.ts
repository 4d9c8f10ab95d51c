import { cancelled, type Refusal } from "../base/failure.ts";
import type { Upstream } from "../kinds/mcp/types.ts";
import type { Context } from "./context.ts";
import { isUpstreamTool } from "./offers.ts";
import type { Watch } from "./watch.ts";

/** How long a list of tools waits for an upstream. One that comes later is announced as a change. */
const LIST_WAIT_MS = 20_000;

// A guard with no upstream never loads this.
let watches: Promise<typeof import("./watch.ts")> | undefined;
async function watchOf(context: Context, upstream: Upstream): Promise<Watch> {
  watches ??= import("./watch.ts");
  return (await watches).watchOf(context, upstream);
}

function unless<T>(signal: AbortSignal | undefined, work: Promise<T>): Promise<T | Refusal> {
  if (signal === undefined) return work;
  return new Promise((resolve, reject) => {
    const cancel = (): void => resolve(cancelled());
    if (signal.aborted) cancel();
    signal.addEventListener("abort", cancel);
    work.then(resolve, reject).finally(() => signal.removeEventListener("abort", cancel));
  });
}

/** Makes sure that the guard holds the reviewed definition of an upstream's tool. Any other tool passes at once. */
export async function learn(context: Context, name: string, signal?: AbortSignal): Promise<Refusal | undefined> {
  const { guard } = context;
  const tool = guard.tools.get(name) ?? guard.inner.get(name);
  if (!isUpstreamTool(tool)) return undefined;
  const watch = await watchOf(context, tool.effect.upstream);
  if (!watch.due()) return watch.verdict(tool);
  const refusal = (await unless(signal, watch.look())) ?? watch.verdict(tool);
  // A reload in the meantime has brought other tools, of which this look says nothing.
  if (refusal === undefined && context.guard.upstreams !== guard.upstreams) return learn(context, name, signal);
  return refusal && { rule: tool.at, ...refusal };
}

/** Asks every upstream that has a tool with no definition yet, before the tools are listed. */
export async function learnAll(context: Context): Promise<void> {
  if (watches !== undefined) (await watches).endUnused(context);
  const unknown = [...context.guard.tools.values()]
    .filter(isUpstreamTool)
    .filter(({ effect }) => effect.definition === undefined);
  if (unknown.length === 0) return;
  const upstreams = [...new Set(unknown.map(({ effect }) => effect.upstream))];
  const looks = upstreams.map(async (upstream) => (await watchOf(context, upstream)).look());
  await unless(AbortSignal.timeout(LIST_WAIT_MS), Promise.all(looks));
}
