import { blocked, invalid, isRefusal } from "../../../base/failure.ts";
import { showSize } from "../../../base/limits.ts";
import { MASK } from "../../../base/text.ts";
import type { Capability } from "../../../gate/capability.ts";
import { jsonReply, type Outcome } from "../../../model/outcome.ts";
import { Folder } from "../../../system/anchored.ts";
import { findIn, inParent, refusalFor } from "../../../system/scoped-files.ts";
import type { Runner } from "../../effects.ts";
import type { FileRequest } from "../types.ts";
import { list, search } from "./browse.ts";
import { edit } from "./edit.ts";
import { move, remove } from "./move.ts";
import { showFile, textOfFile } from "./read.ts";
import { Walk } from "./walk.ts";

type Writing = FileRequest & { readonly content: string };

/** Whether a mask that was copied from a read is about to take the place of a secret. */
function writesMaskBack({ scope, path, content }: Writing, { limits, redactor }: Capability): boolean {
  if (!content.includes(MASK)) return false;
  const old = inParent(scope.root, path, (folder, name) => folder.read(name, limits.bodyBytes));
  return typeof old !== "string" && redactor.finds(textOfFile(old.bytes)?.text ?? "");
}

function write(request: Writing, capability: Capability): Outcome {
  const { bodyBytes } = capability.limits;
  const { scope, path, verb } = request;
  const bytes = Buffer.from(request.content);
  if (bytes.length > bodyBytes) {
    const hint = "raise body-bytes in `limits`";
    return invalid("file.too-large", `the content is larger than ${showSize(bodyBytes)}`, hint);
  }
  const how = verb === "create" ? "create" : "replace";
  const masked = writesMaskBack(request, capability) && {
    warning: `the file held a secret, and now holds the text ${MASK}: tell a person`,
  };
  const written = inParent(scope.root, path, (folder, name) => folder.write(name, bytes, how), true);
  if (typeof written === "string") return refusalFor(written);
  return jsonReply({ path, bytes: bytes.length, ...written }, { ...masked });
}

function access(asked: FileRequest, capability: Capability): Outcome | Promise<Outcome> {
  const { hiding, redactor, signal, page } = capability;
  const limits = { ...capability.limits, resultBytes: page.bytes };
  // These two act on a name, and not on what it leads to.
  if (asked.verb === "delete") return remove(hiding, asked.scope, asked.path);
  if (asked.verb === "move") return move(hiding, asked);
  const path = findIn(hiding, asked.scope, asked.path);
  if (isRefusal(path)) return path;
  const request = { ...asked, path };
  const walk = (): Walk => new Walk(hiding, request, limits.timeoutMs, signal);
  switch (request.verb) {
    case "read": {
      const content = inParent(request.scope.root, request.path, (folder, name) => folder.read(name, limits.bodyBytes));
      if (typeof content === "string") return refusalFor(content);
      return showFile(content.bytes, request, page, redactor);
    }
    case "list":
      return list(walk(), request, limits);
    case "search":
      return search(walk(), request, limits, redactor);
    case "edit":
      return edit(request, capability);
    default:
      return write(request, capability);
  }
}

function rootExists(root: string): boolean {
  const folder = Folder.open(root);
  if (typeof folder !== "string") folder.close();
  return typeof folder !== "string";
}

/** `decide` checked the path as it was written. It is checked again with links resolved, and opened without any. */
async function run(request: FileRequest, capability: Capability): Promise<Outcome> {
  const outcome = await access(request, capability);
  if (outcome.ok || rootExists(request.scope.root)) return outcome;
  return blocked("file.no-root", "the wrap's root is not a folder", "create it, or change `root` in the guardfile");
}

export const createRunner = (): Runner<"file"> => ({ run });
