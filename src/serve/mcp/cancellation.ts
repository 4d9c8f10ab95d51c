import type { Event } from "../../gate/record.ts";

/**
 * The means to cancel one request: a controller that is its own signal. Node 20 gives each real AbortSignal a hidden
 * class of its own, which slows all code that touches one. Timers, streams and sockets take this one too;
 * `AbortSignal.any` would not hear it.
 */
export class Cancellation extends EventTarget implements AbortController, AbortSignal {
  readonly signal: AbortSignal = this;
  readonly onabort = null;
  aborted = false;
  reason: unknown;

  abort(): void {
    if (this.aborted) return;
    this.aborted = true;
    this.reason = new DOMException("the request was cancelled", "AbortError");
    this.dispatchEvent(new Event("abort"));
  }

  throwIfAborted(): void {
    if (this.aborted) throw this.reason;
  }
}
