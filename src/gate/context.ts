import type { Allowed } from "../decide/decide.ts";
import type { Guard } from "../model/guard.ts";
import type { Profile } from "../model/profile.ts";
import type { Redactor } from "../secrets/redactor.ts";
import type { State } from "../state/state.ts";
import type { Client } from "../system/client.ts";
import type { Caller } from "./caller.ts";
import type { Closable, Log } from "./capability/index.ts";
import type { Consent } from "./consent.ts";

export type GateOptions = {
  /** Calls in flight on this node, and for one principal on all nodes. */
  readonly maxCalls?: number;
  readonly maxCallsPerKey?: number;
  /** Asked when the caller itself cannot be: the console. */
  readonly consent?: Consent;
  /** Tests of address rules bring a client with their own resolver and connector. */
  readonly client?: Client;
  /** For the operator. Every line passes the redactor first. */
  readonly log?: Log;
};

/** What the steps of one gate share. */
export type Context = {
  /** Swapped whole, by `change`; never altered. */
  readonly guard: Guard;
  readonly profile: Profile;
  readonly state: State;
  readonly options: GateOptions;
  readonly redactor: Redactor;
  readonly client: Client;
  readonly log: Log;
  /** Made once, and closed with the gate. */
  keep<T extends Closable>(key: string, make: () => T): T;
  /** Serves another guard from now on, and tells the surfaces. */
  change(guard: Guard): void;
};

/** An allowed call, on its way through the gate. */
export type AllowedCall = Allowed & {
  readonly caller: Caller;
  /** The id of the record that this call follows from: its action's, or the hop's before it. */
  readonly parent?: string;
};
