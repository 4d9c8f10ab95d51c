import type { Reading } from "./language.ts";

/** Inclusive ranges of code points. */
export type Ranges = readonly (readonly [number, number])[];

/** Globs and patterns are both compiled to these. Each names the instructions that follow it by their index. */
export type Instruction =
  | { readonly kind: "character"; readonly ranges: Ranges; readonly negated?: boolean; readonly to: number }
  /** Goes on without a character, if the place is all that `needs` says. */
  | { readonly kind: "jump"; readonly to: readonly number[]; readonly needs?: number }
  | { readonly kind: "accept" };

const NEWLINE = 10;
const EDGE = -1;
const WORD: Ranges = [
  [0x30, 0x39],
  [0x41, 0x5a],
  [0x5f, 0x5f],
  [0x61, 0x7a],
];

const within = (ranges: Ranges, code: number): boolean => ranges.some(([low, high]) => code >= low && code <= high);
const cutsOf = (ranges: Ranges): number[] => ranges.flatMap(([low, high]) => [low, high + 1]);

/** What is true of the place between two characters, as RE2's bits for `^`, `$`, `\A`, `\z`, `\b` and `\B`. */
function placeBetween(before: number, after: number): number {
  const begins = before === EDGE ? 1 | 4 : before === NEWLINE ? 1 : 0;
  const ends = after === EDGE ? 2 | 8 : after === NEWLINE ? 2 : 0;
  return begins | ends | (within(WORD, before) === within(WORD, after) ? 32 : 16);
}

function follow(program: readonly Instruction[], from: readonly number[], place: number): Instruction[] {
  const seen = new Set(from);
  for (const at of seen) {
    const instruction = program[at];
    if (instruction?.kind !== "jump" || ((instruction.needs ?? 0) & ~place) !== 0) continue;
    for (const to of instruction.to) seen.add(to);
  }
  return [...seen].flatMap((at) => program[at] ?? []);
}

/** Runs a program from the instruction `start`, following all its ways at once. */
export function readAutomaton(program: readonly Instruction[], start: number): Reading {
  const looksAround = program.some((instruction) => instruction.kind === "jump" && instruction.needs);
  const kindOf = (code: number): number => (!looksAround ? 0 : within(WORD, code) ? 0x61 : code === NEWLINE ? code : 0);
  const step = (live: readonly number[], before: number, code: number): Reading | undefined => {
    const next = new Set<number>();
    for (const one of follow(program, live, placeBetween(before, code)))
      if (one.kind === "character" && within(one.ranges, code) !== (one.negated ?? false)) next.add(one.to);
    const sorted = [...next].sort((a, b) => a - b);
    return sorted.length === 0 ? undefined : read(sorted, kindOf(code));
  };
  // Each state is built once, and keeps its ways out.
  const states = new Map<string, Reading>();
  const read = (live: readonly number[], before: number): Reading => {
    const name = `${before}:${live.join()}`;
    const known = states.get(name);
    if (known !== undefined) return known;
    const characters = follow(program, live, ~0).filter((one) => one.kind === "character");
    const cuts = new Set([
      ...(looksAround ? cutsOf([...WORD, [NEWLINE, NEWLINE]]) : []),
      ...characters.flatMap(({ ranges }) => cutsOf(ranges)),
    ]);
    const ways = new Map<number, Reading | undefined>();
    const state: Reading = {
      key: String(states.size),
      accepts: follow(program, live, placeBetween(before, EDGE)).some(({ kind }) => kind === "accept"),
      cuts: () => cuts,
      next: (code) => (ways.has(code) ? ways : ways.set(code, step(live, before, code))).get(code),
    };
    states.set(name, state);
    return state;
  };
  return read([start], EDGE);
}
