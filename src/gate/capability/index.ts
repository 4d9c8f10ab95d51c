import type { Refusal } from "../../base/failure.ts";
import type { Relay } from "../../kinds/mcp/effect/relay.ts";
import type { Guard } from "../../model/guard.ts";
import type { Template } from "../../model/value.ts";
import type { Confinement } from "../../programs/sandbox/confinement.ts";
import type { Redactor } from "../../secrets/redactor.ts";
import type { Client } from "../../system/client.ts";

export type Closable = { close(): void | Promise<void> };
export type Progress = { readonly progress: number; readonly total?: number; readonly message?: string };
export type Log = (
  level: "info" | "warning" | "error",
  message: string,
  fields?: Readonly<Record<string, string | number>>,
) => void;

/** What the gate lends to an effect. Nothing here names a target: that is the Permit's alone. */
export type Means = {
  readonly guard: Guard;
  readonly client: Client;
  readonly redactor: Redactor;
  readonly log: Log;
  readonly signal?: AbortSignal;
  /** A command may take over the terminal's stdio. */
  readonly terminal?: boolean;
  readonly relay?: Relay;
  readonly progress?: (progress: Progress) => void;
  /** Reads the values in a template, and has each secret among them masked from then on. */
  fill(template: Template): Promise<string | Refusal>;
  /** Something that outlives the call, such as an upstream's process. It is made once, and closed with the gate. */
  keep<T extends Closable>(key: string, make: () => T): T;
  /** Adds a remark to the call's outcome in the audit log. */
  note(text: string): void;
  confinement(): Confinement;
};
