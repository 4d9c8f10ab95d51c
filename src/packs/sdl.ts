import { isObject, own } from "../base/json.ts";
import { directFiles, parseYaml, type Reading, readBytes, utf8 } from "./documents.ts";

/** Judges the meaning of one SDL document, and answers `true` if it is valid. What it throws is thrown on. */
export type SdlChecker = (text: string, file: string) => boolean | Promise<boolean>;

async function readSdl(reading: Reading, file: string): Promise<string | undefined> {
  const { limits, errors } = reading;
  const bytes = readBytes(reading, file, limits.sdlBytes, "resource.sdl-limit");
  if (bytes === undefined) return undefined;
  const text = utf8(bytes);
  if (text === undefined) return errors.add("sdl.invalid-utf8", file);
  const parsed = await parseYaml(text, limits);
  if (typeof parsed === "string" || !isObject(parsed.value)) return errors.add("sdl.invalid", file);
  return own(parsed.value, "imports") === undefined ? text : errors.add("sdl.imports-denied", file);
}

/** Checks every direct SDL document. Says whether the meaning of each one was judged. */
export async function checkSdlFiles(reading: Reading, checker: SdlChecker | "skip" | undefined): Promise<boolean> {
  const files = directFiles(reading.inventory, "sdl", /\.sdl\.yaml$/);
  if (files.length === 0) reading.errors.add("sdl.missing", "sdl");
  let judged = 0;
  for (const file of files) {
    const text = await readSdl(reading, file);
    if (text === undefined || checker === "skip") continue;
    if (checker === undefined) reading.errors.add("sdl.unchecked", file);
    else {
      judged++;
      if ((await checker(text, file)) !== true) reading.errors.add("sdl.invalid", file);
    }
  }
  return judged > 0 && judged === files.length;
}
