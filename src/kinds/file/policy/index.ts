import { basename } from "node:path";
import { invalid, isRefusal, type Refusal } from "../../../base/failure.ts";
import { plainPath } from "../../../decide/paths.ts";
import type { Reach } from "../../../model/reach.ts";
import type { Scope } from "../../../model/rules.ts";
import type { Planning, Policy } from "../../policies.ts";
import type { FileRequest } from "../types.ts";
import { checkRespelt, pathTestsOf } from "./path-tests.ts";
import { checkQuery } from "./query.ts";

function plan(call: Planning<"file">): FileRequest | Refusal {
  const { tool, args } = call;
  const { verb, skip } = tool.effect;
  const tested = pathTestsOf(call);
  const tests = tested ?? [];
  const scope: Scope = tested ? { ...tool.effect.scope, noLinks: true } : tool.effect.scope;
  const path = plainPath(String(args.path ?? args.from ?? ""), scope.root);
  if (isRefusal(path)) return path;
  const respelt = checkRespelt(tests, verb === "move" ? "from" : "path", path);
  if (respelt !== undefined) return respelt;
  const base = { kind: "file", scope, skip, path, tests } as const;
  const offset = Number(args.offset ?? 0);
  switch (verb) {
    case "read": {
      const startLine = Number(args.start_line ?? 1);
      const endLine = args.end_line === undefined ? undefined : Number(args.end_line);
      const startColumn = args.start_column === undefined ? undefined : Number(args.start_column);
      if (endLine === undefined || endLine >= startLine) return { verb, startLine, startColumn, endLine, ...base };
      return invalid("argument.bound", '"end_line" is before "start_line"', "swap them", { input: "end_line" });
    }
    case "list":
      return { ...base, verb, recursive: args.recursive === true, offset };
    case "search": {
      const query = { text: String(args.query), regex: args.regex === true, ignoreCase: args.ignore_case === true };
      return checkQuery(query) ?? { ...base, verb, query, offset };
    }
    case "write":
    case "create":
      return { ...base, verb, content: String(args.content) };
    case "edit":
      return { ...base, verb, old: String(args.old), new: String(args.new), all: args.all === true };
    case "delete":
      return { ...base, verb };
    case "move": {
      const to = plainPath(String(args.to), scope.root);
      if (isRefusal(to)) return to;
      // As in a shell, the caller means "into this folder", and would get a file of the folder's name.
      if (!String(args.to).endsWith("/") || String(args.from).endsWith("/"))
        return checkRespelt(tests, "to", to) ?? { ...base, verb, to };
      return invalid("path.malformed", '"to" ends with a slash', "give the whole new path", { input: "to" });
    }
  }
}

const reach = ({ scope }: { readonly scope: Scope }): Reach[] => [{ ...scope, kind: "folder" }];

/** Parts the two paths in the target of a move. */
export const MOVED_TO = " -> ";

const DOES = {
  read: "reads a file",
  list: "lists files",
  search: "searches files",
  write: "writes or replaces a file",
  create: "creates a new file",
  edit: "changes text in a file",
  delete: "deletes a file",
  move: "moves a file or a folder",
};

export const filePolicy: Policy<"file"> = {
  plan,
  rules: null,
  redirect: null,
  nextPage: null,
  define: null,
  document: null,
  proxy: null,
  reaches: reach,
  touches: reach,
  steps: () => [],
  parameters: () => [],
  conform: null,
  relaysResult: false,
  listed: () => ({ annotations: { openWorldHint: false } }),
  target: (request) =>
    `${request.verb} ${request.path || "."}${request.verb === "move" ? MOVED_TO + (request.to || ".") : ""}`,
  show: ({ kind: _kind, scope: _scope, skip: _skip, tests: _tests, path, verb, ...rest }) => ({
    verb,
    [verb === "move" ? "from" : "path"]: path || ".",
    ...rest,
  }),
  words: ({ verb, scope }) => `${DOES[verb]} in the folder ${basename(scope.root) || scope.root}`,
};
