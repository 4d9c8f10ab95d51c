import { bug, shuttingDown } from "../base/failure.ts";
import { maySee, type Principal } from "../decide/caller.ts";
import type { Guard } from "../model/guard.ts";
import type { Result } from "../model/outcome.ts";
import { Redactor } from "../secrets/redactor.ts";
import { maskKnownCredentials } from "../secrets/sources.ts";
import type { StateLocation } from "../state/location.ts";
import { openState } from "../state/state.ts";
import { Client } from "../system/client.ts";
import type { Caller } from "./caller.ts";
import type { Closable, Log } from "./capability/index.ts";
import { sweepLeftovers } from "./confinement.ts";
import type { Context, GateOptions } from "./context.ts";
import { learnAll } from "./learn.ts";
import { type ListedTool, listTools } from "./listing.ts";
import { pass } from "./pass.ts";

/** A guard at work: what every surface is given. */
export type Gate = {
  readonly context: Context;
  /** What this principal sees. */
  list(principal: Principal): Promise<ListedTool[]>;
  /** Never rejects. `inner` reaches what is granted and is no tool, such as an upstream's resources. */
  call(caller: Caller, tool: string, args: unknown, inner?: boolean): Promise<Result>;
  /** Calls `listener` whenever the tools may have changed, until the function that it returns is called. */
  watch(listener: () => void): () => void;
  /** Takes no more calls, waits for those in flight, and releases everything. Cancel them first to be quick. */
  close(): Promise<void>;
};

export function openGate(first: Guard, location: StateLocation, options: GateOptions = {}): Gate {
  const redactor = new Redactor();
  const kept = new Map<string, Closable>();
  const listeners = new Set<() => void>();
  let inFlight = 0;
  let onIdle: (() => void) | undefined;
  let guard = first;
  let closing: Promise<void> | undefined;

  const log: Log = (level, message, fields) =>
    options.log?.(level, redactor.text(message), fields && redactor.json(fields));
  const context: Context = {
    get guard() {
      return guard;
    },
    profile: first.profile,
    state: openState(location),
    client: options.client ?? new Client(),
    options,
    redactor,
    log,
    keep<T extends Closable>(key: string, make: () => T): T {
      if (!kept.has(key)) kept.set(key, make());
      return kept.get(key) as T;
    },
    change(next) {
      guard = next;
      maskKnownCredentials(context);
      for (const listener of listeners) listener();
    },
  };
  maskKnownCredentials(context);
  sweepLeftovers(context);

  async function call(caller: Caller, tool: string, args: unknown, inner?: boolean): Promise<Result> {
    if (closing !== undefined) return shuttingDown();
    inFlight++;
    try {
      return await pass(context, caller, { tool, args, inner });
    } catch (error) {
      log("error", error instanceof Error ? (error.stack ?? error.message) : String(error));
      return bug();
    } finally {
      if (--inFlight === 0) onIdle?.();
    }
  }

  async function close(): Promise<void> {
    if (inFlight > 0) await new Promise<void>((resolve) => (onIdle = resolve));
    await Promise.allSettled([...kept.values()].map(async (held) => held.close()));
    context.client.close();
    await context.state.close();
  }

  return {
    context,
    call,
    async list(principal) {
      await learnAll(context);
      return redactor.json(listTools(guard).filter(({ name }) => maySee(principal, name)));
    },
    watch(listener) {
      listeners.add(listener);
      return () => listeners.delete(listener);
    },
    close: () => (closing ??= close()),
  };
}
