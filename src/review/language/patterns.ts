import { re2 } from "../../base/lazy.ts";
import { patternFinds } from "../../base/pattern.ts";
import { either, type Language, type Reading } from "./language.ts";
import { type Instruction, type Ranges, readAutomaton } from "./program.ts";

/** An instruction of the program that re2js runs. Reading that, and not the pattern's text, leaves no second dialect. */
type Compiled = {
  readonly op: number;
  readonly out: number;
  readonly arg: number;
  readonly runes: ArrayLike<number>;
  matchRune(code: number): boolean;
};

const OP = { alt: 1, altMatch: 2, capture: 3, place: 4, fail: 5, match: 6, nop: 7, class: 8, one: 9, any: 10, dot: 11 };
const FOLD_CASE = 1;
/** No character above this has another case. */
const LAST_CASED = 0x1e943;
const cases = new Map<number, Ranges>();

function rangesOf(compiled: Compiled): Ranges {
  const runes = Array.from(compiled.runes);
  const [first = 0] = runes;
  if (runes.length !== 1)
    return runes.flatMap((low, at) => (at % 2 === 0 ? [[low, runes[at + 1] ?? low] as const] : []));
  if ((compiled.arg & FOLD_CASE) === 0) return [[first, first]];
  if (!cases.has(first)) {
    const found: [number, number][] = [[first, first]];
    for (let code = 0; code <= LAST_CASED; code++) if (compiled.matchRune(code)) found.push([code, code]);
    cases.set(first, found);
  }
  return cases.get(first) ?? [];
}

function translate(compiled: Compiled, found: number): Instruction {
  const { op, out, arg } = compiled;
  switch (op) {
    case OP.alt:
    case OP.altMatch:
      return { kind: "jump", to: [out, arg] };
    case OP.capture:
    case OP.nop:
      return { kind: "jump", to: [out] };
    case OP.place:
      return { kind: "jump", to: [out], needs: arg };
    case OP.fail:
      return { kind: "jump", to: [] };
    case OP.match:
      return { kind: "jump", to: [found] };
    case OP.class:
    case OP.one:
      return { kind: "character", ranges: rangesOf(compiled), to: out };
    case OP.any:
    case OP.dot:
      return { kind: "character", ranges: op === OP.dot ? [[10, 10]] : [], negated: true, to: out };
    default:
      throw new Error(`bug: RE2 instruction ${op} is not known`);
  }
}

function compile(pattern: string): Reading {
  const { inst, start }: { inst: Compiled[]; start: number } = re2().RE2JS.compile(pattern).re2().prog;
  // A search is unanchored: anything may come before the match, and anything after it.
  const [before, after] = [inst.length, inst.length + 2];
  const program: Instruction[] = [
    ...inst.map((compiled) => translate(compiled, after)),
    { kind: "jump", to: [start, before + 1] },
    { kind: "character", ranges: [], negated: true, to: before },
    { kind: "jump", to: [after + 1, after + 2] },
    { kind: "character", ranges: [], negated: true, to: after },
    { kind: "accept" },
  ];
  return readAutomaton(program, before);
}

function search(pattern: string): Language {
  let first: Reading | undefined;
  return { has: (text) => patternFinds(pattern, text), start: () => (first ??= compile(pattern)) };
}

const MAX_KEPT = 256;
const languages = new Map<string, Language>();

/** The texts in which any of the RE2 patterns is found. */
export function patternLanguage(...patterns: readonly string[]): Language {
  const key = JSON.stringify(patterns);
  const language = languages.get(key) ?? either(patterns.map(search));
  if (languages.size === MAX_KEPT) languages.clear();
  languages.set(key, language);
  return language;
}
