import { cancelled } from "../base/failure.ts";
import { maySee } from "../decide/caller.ts";
import { type Call, type Permit, spend } from "../decide/decide.ts";
import { sendHttp } from "../kinds/http/effect/index.ts";
import type { Outcome, Result } from "../model/outcome.ts";
import type { Request } from "../model/tool.ts";
import type { Means } from "./capability/index.ts";
import { confinementFor } from "./confinement.ts";
import type { AllowedCall, Context } from "./context.ts";
import { meansOf } from "./means.ts";
import type { OpenRecord } from "./record.ts";

function lazy<T>(load: () => Promise<T>): () => Promise<T> {
  let loading: Promise<T> | undefined;
  return () => (loading ??= load());
}

const commands = lazy(() => import("../kinds/command/effect.ts"));
const files = lazy(() => import("../kinds/file/effect/index.ts"));
const upstreams = lazy(() => import("../kinds/mcp/effect/index.ts"));
const web = lazy(() => import("../kinds/web/effect/index.ts"));
const actions = lazy(() => import("../kinds/action/effect/index.ts"));

function isFor<K extends Request["kind"]>(permit: Permit, kind: K): permit is Permit<Extract<Request, { kind: K }>> {
  return permit.request.kind === kind;
}

/** Hands the permit to the one effect that can spend it. */
export async function act(
  context: Context,
  passage: AllowedCall,
  entry: OpenRecord,
  pass: (step: Call) => Promise<Result>,
): Promise<Outcome> {
  const { permit, caller } = passage;
  const { signal, terminal, relay, progress, journal } = caller;
  if (signal?.aborted) return cancelled();
  const confinement = (): ReturnType<Means["confinement"]> => confinementFor(context, passage, entry.id);
  const means = meansOf(context, { signal, terminal, relay, progress, note: entry.note, confinement });

  if (isFor(permit, "http")) return sendHttp(permit, means);
  if (isFor(permit, "command")) return (await commands()).runCommand(permit, means);
  if (isFor(permit, "file")) return (await files()).accessFile(permit, means);
  if (isFor(permit, "upstream")) return (await upstreams()).callUpstream(permit, means);
  if (isFor(permit, "web")) return (await web()).fetchPage(permit, means);
  if (isFor(permit, "action")) {
    return (await actions()).runAction(permit, means, (name, args) => {
      const take = (): Promise<Result> => pass({ tool: name, args, inner: true });
      const tool = context.guard.inner.get(name) ?? context.guard.tools.get(name);
      return journal === undefined || tool === undefined ? take() : journal.step(tool, take, args);
    });
  }
  spend(permit);
  const { name, resources, prompts } = context.guard;
  const tools = [...context.guard.tools.keys()].filter((tool) => maySee(caller.principal, tool));
  const value = {
    status: "ok",
    server: name,
    toolCount: tools.length,
    tools,
    resourceCount: resources.length,
    promptCount: prompts.length,
  };
  return { ok: true, body: { form: "json", value }, coverage: {} };
}
