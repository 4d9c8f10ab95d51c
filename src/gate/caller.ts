import type { Refusal } from "../base/failure.ts";
import type { JsonObject } from "../base/json.ts";
import type { Principal } from "../decide/caller.ts";
import type { Relay } from "../kinds/mcp/effect/relay.ts";
import type { Result } from "../model/outcome.ts";
import type { Surface, Tool } from "../model/tool.ts";
import type { Progress } from "./capability/index.ts";
import type { Consent } from "./consent.ts";

/** Stands around each step of an action, so that a run can keep what has finished and never send a change twice. */
export type Journal = {
  /** The run's id, for the records. */
  readonly run: string;
  /** Called once the action itself is admitted, approved and recorded. What it refuses does not start. */
  begin(record: number, approval: string | undefined): Promise<Refusal | undefined>;
  step(tool: Tool, take: () => Promise<Result>, args?: JsonObject): Promise<Result>;
};

/** Everything that a surface knows about a call, beside the tool and its arguments. */
export type Caller = {
  readonly surface: Surface;
  readonly principal: Principal;
  readonly signal?: AbortSignal;
  /** A command may take over this process's stdio. */
  readonly terminal?: boolean;
  readonly progress?: (progress: Progress) => void;
  /** How to ask the person; absent where nobody can be asked. */
  readonly consent?: Consent;
  readonly relay?: Relay;
  readonly journal?: Journal;
  readonly idempotencyKey?: string;
};
