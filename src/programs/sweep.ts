import { join } from "node:path";
import type { Log } from "../base/failure.ts";
import { programsOf } from "../kinds/policies.ts";
import type { Guard } from "../model/guard.ts";
import type { StateLocation } from "../state/location.ts";

/** For the sockets of sandboxes. It lies in the state folder, so no tool sees it. */
export const socketFolder = ({ folder }: StateLocation): string => join(folder, "sandboxes");

/** Where a guard has a sandbox, removes the sockets that a crashed process left. */
export async function sweepLeftovers(guard: Guard, location: StateLocation, log: Log): Promise<void> {
  if (!programsOf(guard).some(({ program }) => program.sandbox !== undefined)) return;
  const { sweepSockets } = await import("../system/sandbox/sockets.ts");
  await sweepSockets(socketFolder(location)).catch(() =>
    log("warning", "the sockets of a crashed run could not be removed from the state folder"),
  );
}
