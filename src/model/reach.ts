import type { Value } from "./value.ts";

/**
 * Something outside remit that a tool can touch, or that one request will. The profile's ceiling, `describe` and the
 * declaration all read this, and so need not know one kind of effect from another.
 */
export type Reach =
  | {
      readonly kind: "host";
      /** `https://host[:port]`, or how it is found when a value gives it. */
      readonly origin: string;
      readonly method: string;
      /** Encoded. A tool's may hold `{name}`. */
      readonly path: string;
      /** What is read and sent along. */
      readonly values: readonly Value[];
      /** The agent chooses the URL. */
      readonly web?: boolean;
    }
  | {
      readonly kind: "program";
      readonly bin: string;
      /** The fixed arguments. */
      readonly argv: readonly string[];
      readonly values: readonly Value[];
      /** A sandbox is required. */
      readonly confined: boolean;
      /** The caller may add arguments of its own. */
      readonly freeArguments: boolean;
    }
  | {
      readonly kind: "folder";
      /** Absolute. */
      readonly root: string;
      readonly globs: readonly string[];
      readonly writes: boolean;
    };
