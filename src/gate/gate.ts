import { type Log, logBug, shuttingDown } from "../base/failure.ts";
import { lazy } from "../base/lazy.ts";
import type { Call } from "../decide/decide.ts";
import { dryRun } from "../decide/dry-run.ts";
import type { Guard } from "../model/guard.ts";
import type { Result } from "../model/outcome.ts";
import { sweepLeftovers } from "../programs/sweep.ts";
import { Redactor } from "../secrets/redactor.ts";
import { maskKnownCredentials } from "../secrets/sources.ts";
import { VaultLock } from "../secrets/vault.ts";
import type { StateLocation } from "../state/location.ts";
import { openState } from "../state/state.ts";
import { Client } from "../system/client.ts";
import type { CallContext } from "./call.ts";
import { passEvent } from "./capability.ts";
import { listAfterDiscovery } from "./discovery.ts";
import { pass } from "./pass.ts";
import { Runtime } from "./runtime.ts";
import { sessionName } from "./session/name.ts";
import type { Change, Gate, GateOptions, Services } from "./types.ts";

export function openGate(first: Guard, location: StateLocation, options: GateOptions = {}): Gate {
  const [redactor, state, listeners] = [new Redactor(), openState(location), new Set<(change: Change) => void>()];
  const log: Log = (level, message, fields) =>
    options.log?.(level, redactor.text(message), fields && redactor.json(fields));
  const vault = new VaultLock({ store: state.store, redactor, log }, () => runtime.guard.values);
  const notify = (change: Change): void => {
    for (const listener of listeners) listener(change);
  };
  const client = options.client ?? new Client();
  const services: Services = { state, redactor, log, vault, options, notify, client, current: () => runtime };
  const closing = new AbortController();
  let runtime = new Runtime(services, first);
  let retired: Promise<unknown> = sweepLeftovers(first, location, log);
  maskKnownCredentials(first.values, redactor);

  function call(caller: CallContext, call: Call): Promise<Result> {
    if (closing.signal.aborted) return Promise.resolve(shuttingDown());
    return pass(services, { caller, call }).catch((error) => logBug(log, error));
  }

  const close = lazy(async () => {
    closing.abort();
    await Promise.all([retired, runtime.close()]);
    services.client.close();
    await state.close();
  });

  return {
    get guard() {
      return runtime.guard;
    },
    state,
    redactor,
    log,
    vault,
    call,
    close,
    operator: () => options.consent,
    runAgent: async (run) => (await import("./agent.ts")).passAgent(services, run),
    withIssuer(caller, event, work) {
      const owner = { runtime, guard: runtime.guard, caller, name: event.source.name };
      return runtime.use(() =>
        passEvent(owner, event, undefined, (capability) => work(capability.issuer(event.source))),
      );
    },
    sessionOf: (principal) => sessionName(services, principal),
    dryRun: (caller, call) =>
      dryRun(runtime.guard, { ...caller, history: state.sessions.peek(sessionName(services, caller.principal)) }, call),
    list: (caller) => listAfterDiscovery(services, { ...caller, signal: closing.signal }),
    watch(listener) {
      listeners.add(listener);
      return () => listeners.delete(listener);
    },
    reload(guard) {
      retired = Promise.all([retired, runtime.close()]);
      runtime = new Runtime(services, guard);
      maskKnownCredentials(guard.values, redactor);
      notify({ of: "guard" });
    },
  };
}
