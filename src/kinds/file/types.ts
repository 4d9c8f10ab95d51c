import type { Glob } from "../../base/glob.ts";
import type { Scope } from "../../model/rules.ts";

export const FILE_VERBS = ["read", "list", "search", "write", "create", "edit", "delete", "move"] as const;
export type FileVerb = (typeof FILE_VERBS)[number];

export type FileEffect = {
  readonly kind: "file";
  readonly verb: FileVerb;
  readonly scope: Scope;
  /** Folders that a walk does not enter by itself. It bars nothing: a call may name one. */
  readonly skip?: readonly Glob[];
};

export type Edit = { readonly old: string; readonly new: string; readonly all: boolean };

export type Query = { readonly text: string; readonly regex: boolean; readonly ignoreCase: boolean };

/** What a rule asks of the text of one input. `prefix` is the root, where the call spelt the path from there. */
export type PathTest = { readonly input: string; readonly prefix: string } & (
  | { readonly globs: readonly Glob[] }
  | { readonly without: string }
);

export type FileRequest = {
  readonly kind: "file";
  readonly scope: Scope;
  readonly skip?: readonly Glob[];
  /** For what a listing, a search or a move finds in a folder. */
  readonly tests: readonly PathTest[];
  /** Relative to the root, with `/` between its pieces and no `.` or `..` among them. The root itself is `""`. */
  readonly path: string;
} & (
  | { readonly verb: "read"; readonly startLine: number; readonly startColumn?: number; readonly endLine?: number }
  | { readonly verb: "list"; readonly recursive: boolean; readonly offset: number }
  | { readonly verb: "search"; readonly query: Query; readonly offset: number }
  | { readonly verb: "write" | "create"; readonly content: string }
  | ({ readonly verb: "edit" } & Edit)
  | { readonly verb: "delete" }
  | { readonly verb: "move"; readonly to: string }
);
