import { isObject, own } from "../base/json.ts";
import { decodeStrictly } from "../base/text.ts";
import { countOf } from "../compile/budget.ts";
import { readYaml } from "../system/yaml.ts";
import { directFiles, type Reading, readBytes } from "./documents.ts";

/** Judges the meaning of one SDL document, and answers `true` if it is valid. What it throws is thrown on. */
export type SdlChecker = (text: string, file: string) => boolean | Promise<boolean>;

/** What can begin a node or a document. The parser builds every node before any is counted, so these are counted first. */
const MARKS = /[,:?[{]|-(?!\S)|^\.\.\./gm;
/** A dense document is charged for the work that it makes, and not for its size. */
const BYTES_A_MARK = 8;

/** `budget` is what is left of `sdlTotalBytes`. */
async function readSdl(reading: Reading, file: string, budget: { bytes: number }): Promise<string | undefined> {
  const { limits, errors } = reading;
  const spent = (): undefined => errors.add("resource.sdl-limit", file);
  if (budget.bytes < 0) return spent();
  const bytes = readBytes(reading, file, limits.sdlBytes, "resource.sdl-limit");
  if (bytes === undefined) return undefined;
  const text = decodeStrictly(bytes);
  const marks = countOf(MARKS, text ?? "", limits.sdlNodes);
  budget.bytes -= Math.max(bytes.length, marks * BYTES_A_MARK);
  if (text === undefined) return errors.add("sdl.invalid-utf8", file);
  if (marks > limits.sdlNodes || budget.bytes < 0) return spent();
  const { sdlBytes, sdlNodes: nodes, sdlDepth: depth, sdlTotalBytes: characters } = limits;
  const read = await readYaml(text, { bytes: sdlBytes, nodes, aliases: nodes, depth, characters, noMerges: true });
  if (!read.ok && read.fault === "expansion") return spent();
  if (!read.ok || !isObject(read.value)) return errors.add("sdl.invalid", file);
  return own(read.value, "imports") === undefined ? text : errors.add("sdl.imports-denied", file);
}

/** Checks every direct SDL document. Says whether the meaning of each one was judged. */
export async function checkSdlFiles(reading: Reading, checker: SdlChecker | "skip" | undefined): Promise<boolean> {
  const files = directFiles(reading.inventory, "sdl", /\.sdl\.yaml$/);
  if (files.length === 0) reading.errors.add("sdl.missing", "sdl");
  const budget = { bytes: reading.limits.sdlTotalBytes };
  let judged = 0;
  for (const file of files) {
    const text = await readSdl(reading, file, budget);
    if (text === undefined || checker === "skip") continue;
    if (checker === undefined) reading.errors.add("sdl.unchecked", file);
    else {
      judged++;
      if ((await checker(text, file)) !== true) reading.errors.add("sdl.invalid", file);
    }
  }
  return judged > 0 && judged === files.length;
}
