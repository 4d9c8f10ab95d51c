import { asciiOnly } from "./keys.ts";

/** Something that was left out or refused. `reason` is a stable code; a failure has a `hint`. None holds a value. */
export type Diagnostic = { readonly key: string; readonly reason: string; readonly hint?: string };

const MAX_KEPT = 127;
const KEY_LENGTH = 512;
const TRUNCATED: Diagnostic = { key: "", reason: "diagnostics.truncated" };

const order = (a: Diagnostic, b: Diagnostic): number =>
  a.key === b.key ? Number(a.reason > b.reason) - Number(a.reason < b.reason) : a.key < b.key ? -1 : 1;

const fatal = ({ hint }: Diagnostic): number => Number(hint !== undefined);

/** Keeps the first diagnostics in sorted order, whatever order they came in. Being full stops nothing. */
export class Diagnostics {
  #kept: Diagnostic[] = [];
  #truncated = false;
  #failed = false;
  #count = 0;

  /** How many were added, kept or not. */
  get count(): number {
    return this.#count;
  }

  get failed(): boolean {
    return this.#failed;
  }

  /** `key` is a path made by `keyPath`. */
  add(key: string, reason: string): void {
    this.#keep({ key, reason });
  }

  /** As `add`, for a fault that fails the run. No flood of other diagnostics can crowd it out. */
  fail(key: string, reason: string, hint: string): undefined {
    this.#failed = true;
    this.#keep({ key, reason, hint });
  }

  /** Sorted and distinct: at most 127, then `diagnostics.truncated` if there were more. */
  list(): Diagnostic[] {
    this.#trim();
    const sorted = this.#kept.toSorted(order);
    return this.#truncated ? [...sorted, TRUNCATED] : sorted;
  }

  #keep({ key, ...rest }: Diagnostic): void {
    this.#count++;
    this.#kept.push({ key: asciiOnly(key.slice(0, KEY_LENGTH)).slice(0, KEY_LENGTH), ...rest });
    if (this.#kept.length > 8 * MAX_KEPT) this.#trim();
  }

  #trim(): void {
    const sorted = this.#kept.sort((a, b) => fatal(b) - fatal(a) || order(a, b));
    const distinct = sorted.filter((one, index) => index === 0 || order(one, sorted[index - 1] ?? one) !== 0);
    this.#truncated ||= distinct.length > MAX_KEPT;
    this.#kept = distinct.slice(0, MAX_KEPT);
  }
}
