import { blocked, type Refusal } from "../../base/failure.ts";

const MINUTE_MS = 60_000;
/** One address gets only a part of the whole, so that it cannot keep everybody else from signing in. */
const [MAX_FROM_ONE, MAX_IN_ALL] = [300, 1500];

/** Anyone may begin to sign in, and each step costs records and requests to an issuer. So they are counted by the minute. */
export class AnonymousSteps {
  readonly #byAddress = new Map<string, number>();
  #inAll = 0;
  #until = 0;

  /** Counts one more, unless there is no room for it. */
  take(address = ""): Refusal | undefined {
    if (Date.now() >= this.#until) {
      this.#byAddress.clear();
      this.#inAll = 0;
      this.#until = Date.now() + MINUTE_MS;
    }
    const own = this.#byAddress.get(address) ?? 0;
    if (own >= MAX_FROM_ONE || this.#inAll >= MAX_IN_ALL)
      return blocked("admission.rate", "too many are signing in at once", "try again in a minute", {
        retry_after_seconds: 60,
      });
    this.#byAddress.set(address, own + 1);
    this.#inAll++;
    return undefined;
  }
}
