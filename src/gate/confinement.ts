import { join } from "node:path";
import { checkEgress } from "../decide/events.ts";
import { programOf } from "../model/program.ts";
import type { Confinement } from "../programs/sandbox/confinement.ts";
import { readSettings } from "../state/settings.ts";
import type { AllowedCall, Context } from "./context.ts";
import { recordEvent } from "./record.ts";

const socketFolder = ({ state }: Context): string => join(state.location.folder, "sandboxes");

/** Where a guard has a sandbox, removes the sockets that a crashed run left. Closing the gate waits for it. */
export function sweepLeftovers(context: Context): void {
  if (![...context.guard.tools.values()].some((tool) => programOf(tool)?.sandbox !== undefined)) return;
  const swept = import("../system/sandbox/sockets.ts")
    .then(({ sweepSockets }) => sweepSockets(socketFolder(context)))
    .catch(() => context.log("warning", "the sockets of a crashed run could not be removed from the state folder"));
  context.keep("sweep", () => ({ close: () => swept }));
}

/** `passage` and `record` are absent for a program that outlives any one call, such as an upstream. */
export function confinementFor(context: Context, passage?: AllowedCall, record?: string): Confinement {
  return {
    folder: socketFolder(context),
    settings: () => readSettings(context.state),
    async egress(need, endpoint, upstream) {
      const refusal = checkEgress(need, endpoint);
      const whose =
        upstream === undefined && passage !== undefined
          ? { tool: passage.tool.name, caller: passage.caller, parent: record }
          : { tool: upstream ?? "upstream" };
      const unrecorded = await recordEvent(context, { event: "egress", target: endpoint, refusal, ...whose });
      return refusal ?? unrecorded;
    },
  };
}
