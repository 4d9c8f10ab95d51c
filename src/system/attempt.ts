/** What `work` gives, or nothing if it throws. */
export function attempt<T>(work: () => T): T | undefined {
  try {
    return work();
  } catch {
    return undefined;
  }
}

/** The code of a system error, such as `ENOENT`. Anything else is a bug, and is thrown on. */
export function errorCode(error: unknown): string {
  if (error instanceof Error && "code" in error && typeof error.code === "string") return error.code;
  throw error;
}

/** What `work` gives, or the system's code for why it gave nothing. */
export function orFault<T>(work: () => T): T | { readonly fault: string } {
  try {
    return work();
  } catch (error) {
    return { fault: errorCode(error) };
  }
}
