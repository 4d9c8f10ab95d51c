import { setTimeout as sleep } from "node:timers/promises";
import { type ListedTool, listTools } from "../decide/listing.ts";
import { discoveryCall } from "../decide/lookup.ts";
import { maySee } from "../model/caller.ts";
import type { CallContext } from "./call.ts";
import { pass } from "./pass.ts";
import type { Services } from "./runtime.ts";

/** How long a list of tools waits for an upstream. One that comes later is announced as a change. */
const LIST_WAIT_MS = 20_000;

/** Lists the tools, after asking each upstream that has one whose schema is not yet known. */
export async function listAfterDiscovery(services: Services, caller: CallContext): Promise<ListedTool[]> {
  const runtime = services.current();
  const visible = [...runtime.guard.tools.values()].filter(({ name }) => maySee(caller.principal, name));
  const asking = [...new Set(visible.flatMap(({ discovery }) => discovery ?? []))].map(async (key) => {
    const found = await pass(services, { caller, call: discoveryCall(key) });
    if (found.ok) runtime.define(key, found.result);
  });
  if (asking.length > 0) await Promise.race([Promise.all(asking), sleep(LIST_WAIT_MS, undefined, { ref: false })]);
  return services.redactor.json(listTools(services.current().guard, caller.principal));
}
