import { printable } from "../base/text.ts";

/**
 * Text from a guardfile, as a code span: there it can be no link, image, mention, tag, formula or emoji. The fence is
 * longer than any run of backticks in it.
 */
export function code(text: string): string {
  const line = printable(text);
  const longest = (line.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 0);
  const fence = "`".repeat(longest + 1);
  return /^[` ]|[` ]$|^$/.test(line) ? `${fence} ${line} ${fence}` : fence + line + fence;
}

/** A word that Markdown, and what code hosts add to it, leaves alone. */
const HARMLESS = /^\(?[A-Za-z0-9]+(?:['-][A-Za-z0-9]+)*\)?[,;:.]?$/;

/** A sentence that holds text from a guardfile: plain words stay prose, and all else becomes code. */
export function prose(text: string): string {
  const runs: { harmless: boolean; words: string[] }[] = [];
  // Quoted text stays in one piece.
  for (const [word] of text.matchAll(/(?:"(?:[^"\\]|\\.){0,200}"|<[^<>]{0,200}>|[^ ]){1,2000}/gs)) {
    // A number at the start of a line could begin a list, and a code host links a name like GH-1.
    const harmless = HARMLESS.test(word) && !/^\(?GH-\d/i.test(word) && !(runs.length === 0 && /^\d+[.)]/.test(word));
    const last = runs.at(-1);
    if (last?.harmless === harmless && (harmless || !/[,;:]$/.test(last.words.at(-1) ?? ""))) last.words.push(word);
    else runs.push({ harmless, words: [word] });
  }
  const write = ({ harmless, words }: (typeof runs)[number]): string => {
    const run = words.join(" ");
    if (harmless) return run;
    const [, body = run, stop = ""] = /^(.+?)(\)?[,;:]?)$/s.exec(run) ?? [];
    return body.includes("(") && stop.startsWith(")") ? code(`${body})`) + stop.slice(1) : code(body) + stop;
  };
  return runs.map(write).join(" ");
}
