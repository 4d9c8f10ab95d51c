import { setTimeout as sleep } from "node:timers/promises";
import { invalid, isRefusal, type Refusal } from "../../../base/failure.ts";
import type { JsonObject } from "../../../base/json.ts";
import { showSize } from "../../../base/limits.ts";
import { MASK } from "../../../base/text.ts";
import type { Capability } from "../../../gate/capability.ts";
import { jsonReply, type Outcome } from "../../../model/outcome.ts";
import type { Span } from "../../../secrets/byte-search.ts";
import type { Redactor } from "../../../secrets/redactor.ts";
import type { FileFault, Folder } from "../../../system/anchored.ts";
import { inParent, refusalFor } from "../../../system/scoped-files.ts";
import type { Edit, FileRequest } from "../types.ts";
import { applied, type Change, changesAt, checkMasks, fatesOf, touchesSecret } from "./change.ts";
import { findOld } from "./match.ts";
import { contentOf } from "./read.ts";
import { checkEncoding, spliced } from "./splice.ts";

const RETRY_MS = 15;

type Edited = { readonly bytes: Buffer; readonly said: JsonObject };

/** Changes to the text that is shown, as changes to the text that has the secrets. None of them enters a mask. */
function unmasked(changes: readonly Change[], masks: readonly Span[], secrets: readonly Span[]): Change[] {
  let [next, shift] = [0, 0];
  const real = (offset: number): number => {
    for (let mask = masks[next]; mask !== undefined && mask.to <= offset; mask = masks[++next])
      shift = (secrets[next]?.to ?? 0) - mask.to;
    return offset + shift;
  };
  return changes.map(({ from, to, text }) => ({ from: real(from), to: real(to), text }));
}

/** A file's first bytes say how it is decoded, and a secret that is decoded in another way is not recognised. */
function staysMasked(bytes: Buffer, text: string, kept: readonly Span[], redactor: Redactor): boolean {
  const content = contentOf(bytes);
  if ("form" in content || content.text !== text) return false;
  const masked = redactor.spans(text);
  let next = 0;
  return kept.every(({ from, to }) => {
    while ((masked[next]?.to ?? to) < to) next++;
    return (masked[next]?.from ?? to) <= from;
  });
}

function edited(bytes: Buffer, edit: Edit, { redactor, limits }: Capability): Edited | Refusal {
  const file = contentOf(bytes);
  if ("form" in file) return invalid("file.encoding", "the file is not text", "name a text file");
  const secrets = redactor.spans(file.text);
  const masking = secrets.map((span) => ({ ...span, text: MASK }));
  const shown = applied(file.text, masking);
  let shift = 0;
  const masks = secrets.map(({ from, to }) => {
    const start = from + shift;
    shift += MASK.length - (to - from);
    return { from: start, to: start + MASK.length };
  });

  const found = findOld(shown, edit);
  if (isRefusal(found)) return found;
  const tooLarge = (): Refusal =>
    invalid(
      "file.too-large",
      `the file would be larger than ${showSize(limits.bodyBytes)}`,
      "raise body-bytes in `limits`",
    );
  // No character of `new` takes less than half a byte, so this much need not be put together to be refused.
  if (found.places.length * edit.new.length > limits.bodyBytes * 2) return tooLarge();
  const changes = changesAt(shown, found.places, edit.new);
  if (changes.length === 0)
    return invalid("file.no-change", '"new" is the text that is there', "give other text; an edit keeps line ends");
  const refusal = checkMasks(shown, masks, changes) ?? checkEncoding(file, shown, changes);
  if (refusal !== undefined) return refusal;

  const real = unmasked(changes, masks, secrets);
  const result = spliced(bytes, file, real);
  if (result.length > limits.bodyBytes) return tooLarge();
  const kept = fatesOf(secrets, real).filter((fate) => typeof fate === "object");
  if (kept.length > 0 && !staysMasked(result, applied(file.text, real), kept, redactor))
    return touchesSecret("the edit would change how a secret in this file is read", "ask a person to make it");
  const removed = secrets.length - kept.length || undefined;
  return { bytes: result, said: { replaced: found.places.length, lines: found.lines, secrets_removed: removed } };
}

function editIn(
  folder: Folder,
  name: string,
  request: FileRequest & Edit,
  capability: Capability,
): Outcome | FileFault {
  const { bodyBytes } = capability.limits;
  // Tried without the lock first, so that an edit that fails writes nothing.
  const first = folder.read(name, bodyBytes);
  if (typeof first === "string") return first;
  const tried = edited(first.bytes, request, capability);
  if (isRefusal(tried)) return tried;
  return folder.locked(name, () => {
    const now = folder.read(name, bodyBytes);
    if (typeof now === "string") return now;
    const made = now.bytes.equals(first.bytes) ? tried : edited(now.bytes, request, capability);
    if (isRefusal(made)) return made;
    const written = folder.write(name, made.bytes, "replace", now.bytes);
    return typeof written === "string" ? written : jsonReply({ path: request.path, ...made.said });
  });
}

/** One process reads and writes without a pause, and several take turns by a lock, so no edit undoes another. */
export async function edit(request: FileRequest & Edit, capability: Capability): Promise<Outcome> {
  const deadline = performance.now() + capability.limits.timeoutMs;
  for (let pause = RETRY_MS; ; pause = Math.min(pause * 2, 1000)) {
    const outcome = inParent(request.scope.root, request.path, (folder, name) =>
      editIn(folder, name, request, capability),
    );
    if (typeof outcome !== "string") return outcome;
    if (outcome !== "busy" || performance.now() > deadline) return refusalFor(outcome);
    await sleep(pause);
    const stale = await capability.recheck();
    if (stale !== undefined) return stale;
  }
}
