import type { Refusal } from "./failure.ts";

/** Carries a refusal out of code that passes only errors: a stream, a library, a transaction, a deep walk. */
export class RefusalError extends Error {
  readonly refusal: Refusal;

  constructor(refusal: Refusal) {
    super(refusal.error.message);
    this.refusal = refusal;
  }
}
