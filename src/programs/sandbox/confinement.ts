import type { Refusal } from "../../base/failure.ts";
import type { NetworkNeed } from "../../model/sandbox.ts";
import type { Settings } from "../../state/settings.ts";

/** What a sandbox needs of the gate. */
export type Confinement = {
  /** For the sockets of sandboxes. It lies in the state folder, so no tool sees it. */
  readonly folder: string;
  /** Read afresh each time. */
  settings(): Promise<Settings | Refusal>;
  /**
   * Decides one connection and records it. It may be made only if this gives nothing.
   * `upstream` names a program that outlives the call which started it.
   */
  egress(need: NetworkNeed, endpoint: string, upstream?: string): Promise<Refusal | undefined>;
};
