import { globCouldMatch, globMatches, parseGlob } from "../../base/glob.ts";
import type { Hiding } from "../../model/guard.ts";

/** Spares a walk from asking `isHidden` about every file. It may say yes in vain, and never says no wrongly. */
export type Prefilter = {
  /** For a file in a folder that is not hidden itself. */
  couldBeHidden(name: string): boolean;
  /** For a folder, by its path from a root. */
  couldHideBelow(folder: string): boolean;
};

/** In such text, case is all that `isHidden` folds. */
const isAscii = (text: string): boolean => /^[ -~]*$/.test(text);

export function prefilterFor({ globs }: Hiding): Prefilter {
  const texts = globs.map(({ glob }) => glob.text);
  if (texts.some((text) => !isAscii(text) || /[[\\]/.test(text)))
    return { couldBeHidden: () => true, couldHideBelow: () => true };
  const whole = texts.map((text) => parseGlob(text.toLowerCase(), "file"));
  const lastPieces = texts
    .map((text) => text.slice(text.lastIndexOf("/") + 1).toLowerCase())
    .map((piece) => parseGlob(piece.includes("**") ? "*" : piece, "file"));
  return {
    couldBeHidden: (name) => !isAscii(name) || lastPieces.some((glob) => globMatches(glob, name.toLowerCase())),
    couldHideBelow: (folder) =>
      !isAscii(folder) || whole.some((glob) => globCouldMatch(glob, `${folder.toLowerCase()}/`)),
  };
}
