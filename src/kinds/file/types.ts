import type { Glob } from "../../base/glob.ts";
import type { Span } from "../../base/problem.ts";

export const FILE_VERBS = ["read", "list", "search", "write", "create"] as const;
export type FileVerb = (typeof FILE_VERBS)[number];

/** The paths that a grant allows: those below `root` that match one of `globs`, less whatever is hidden. */
export type Scope = {
  /** Absolute, links resolved. */
  readonly root: string;
  readonly globs: readonly Glob[];
  /** `browse` also admits a folder below which something could match. `write` also rules out the unwritable. */
  readonly access: "read" | "browse" | "write";
};

/** Every value of the input must be a path in the scope. The effect checks again, with links resolved. */
export type PathRule = Scope & { readonly kind: "path"; readonly input: string; readonly at: Span };

export type FileEffect = { readonly kind: "file"; readonly verb: FileVerb; readonly scope: Scope };

export type Query = { readonly text: string; readonly regex: boolean; readonly ignoreCase: boolean };

export type FileRequest = {
  readonly kind: "file";
  readonly scope: Scope;
  /** Relative to the root, with `/` between its pieces and no `.` or `..` among them. The root itself is `""`. */
  readonly path: string;
} & (
  | { readonly verb: "read"; readonly startLine: number; readonly endLine?: number }
  | { readonly verb: "list"; readonly recursive: boolean; readonly offset: number }
  | { readonly verb: "search"; readonly query: Query; readonly offset: number }
  | { readonly verb: "write" | "create"; readonly content: string }
);
