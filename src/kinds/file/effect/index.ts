import { blocked, invalid, isRefusal } from "../../../base/failure.ts";
import { type Limits, showSize } from "../../../base/limits.ts";
import { type Permit, spend } from "../../../decide/decide.ts";
import { inParent, refusalFor, resolveIn } from "../../../gate/capability/files.ts";
import type { Means } from "../../../gate/capability/index.ts";
import type { Outcome } from "../../../model/outcome.ts";
import { Folder } from "../../../system/anchored.ts";
import type { FileRequest } from "../types.ts";
import { list, search } from "./browse.ts";
import { showFile } from "./read.ts";
import { Walk } from "./walk.ts";

function write(request: FileRequest & { readonly content: string }, { bodyBytes }: Limits): Outcome {
  const { scope, path, verb } = request;
  const bytes = Buffer.from(request.content);
  if (bytes.length > bodyBytes)
    return invalid(
      "file.too-large",
      `the content is larger than ${showSize(bodyBytes)}`,
      "raise body-bytes in `limits`",
    );
  const how = verb === "create" ? "create" : "replace";
  const written = inParent(scope.root, path, (folder, name) => folder.write(name, bytes, how), true);
  if (typeof written === "string") return refusalFor(written);
  return { ok: true, body: { form: "json", value: { path, bytes: bytes.length, ...written } }, coverage: {} };
}

function access(request: FileRequest, limits: Limits, { guard, redactor, signal }: Means): Outcome | Promise<Outcome> {
  const walk = (): Walk => new Walk(guard, request.scope, limits.timeoutMs, signal);
  switch (request.verb) {
    case "read": {
      const content = inParent(request.scope.root, request.path, (folder, name) => folder.read(name, limits.bodyBytes));
      if (typeof content === "string") return refusalFor(content);
      return showFile(content.bytes, request, limits.resultBytes, redactor);
    }
    case "list":
      return list(walk(), request, limits);
    case "search":
      return search(walk(), request, limits, redactor);
    default:
      return write(request, limits);
  }
}

function rootExists(root: string): boolean {
  const folder = Folder.open(root);
  if (typeof folder !== "string") folder.close();
  return typeof folder !== "string";
}

/** `decide` checked the path as it was written. It is checked again with links resolved, and opened without any. */
export async function accessFile(permit: Permit<FileRequest>, means: Means): Promise<Outcome> {
  const request = spend(permit);
  const path = resolveIn(means.guard, request.scope, request.path);
  const outcome = isRefusal(path) ? path : await access({ ...request, path }, permit.limits, means);
  if (outcome.ok || rootExists(request.scope.root)) return outcome;
  return blocked("file.no-root", "the wrap's root is not a folder", "create it, or change `root` in the guardfile");
}
