import { memoize } from "../../base/lazy.ts";
import { place, type Span } from "../../base/problem.ts";
import { listed, printable } from "../../base/text.ts";
import { lineReader } from "../../compile/report.ts";
import { flowStatements } from "../../decide/flow/words.ts";
import { ruleWords } from "../../decide/rules.ts";
import { wordsOf } from "../../kinds/policies.ts";
import { flowOf } from "../../model/flow.ts";
import { findTool, type Guard } from "../../model/guard.ts";
import type { Tool } from "../../model/tool.ts";
import { hiddenWords } from "../../review/words.ts";
import type { Cited } from "./wire.ts";

const LINE_LENGTH = 300;

const readerOf = memoize((guard: Guard) => lineReader(guard.sources));

export function cite(guard: Guard, words: string, at: Span): Cited {
  const line = readerOf(guard)(at);
  const shown = line !== undefined && line.length > LINE_LENGTH ? `${line.substr(at.column - 1, LINE_LENGTH)}…` : line;
  return { words: printable(words), at: place(at), source: shown && printable(shown.trim().replaceAll("\t", " ")) };
}

/** A tool's grant, its rules, who is asked, and then those across calls. What one node says is cited once. */
export function rulesOf(guard: Guard, tool: Tool): Cited[] {
  const grant = { words: wordsOf(tool), at: tool.at };
  const byPlace = new Map<string, Cited>();
  const own = tool.rules.map((rule) => ({ words: ruleWords(rule, tool), at: rule.at }));
  const { confirm, review } = tool.controls;
  if (confirm !== undefined) own.push({ words: "a person approves each call", at: confirm.at });
  if (review !== undefined) own.push({ words: "a person sees the result first", at: review.at });
  for (const { words, at } of [grant, ...own, ...flowStatements(flowOf(guard, tool))]) {
    const earlier = byPlace.get(place(at));
    byPlace.set(place(at), cite(guard, earlier === undefined ? words : `${earlier.words}; ${words}`, at));
  }
  return [...byPlace.values()];
}

/** The statement at `at`, a `file:line:col` that a decision about `name` gave. */
export function ruleAt(guard: Guard, name: string, at: string): Cited | undefined {
  const tool = guard.tools.get(name) ?? findTool(guard, name);
  const denial = guard.denials.get(name);
  const known = tool ? rulesOf(guard, tool) : denial ? [cite(guard, denial.message, denial.at)] : [];
  const there = known.find((rule) => rule.at === at);
  if (there !== undefined) return there;
  const hidden = guard.hiding.globs.filter((one) => place(one.at) === at);
  if (hidden[0] !== undefined)
    return cite(guard, `nothing shows ${listed(hidden.map(hiddenWords), "or")}`, hidden[0].at);
  const declared = tool?.declared?.find((one) => place(one.at) === at);
  if (declared !== undefined) return cite(guard, `${declared.input} must be as it is declared`, declared.at);
  const [, file, line, column] = /^(.*):(\d+):(\d+)$/s.exec(at) ?? [];
  return file === undefined
    ? undefined
    : cite(guard, "decided by this line", { file, line: Number(line), column: Number(column) });
}

/** The same for a decision of the guard with this digest. Line numbers mean something only in the text that made it. */
export function ruleUnder(guard: Guard, digest: string, name: string, at: string): Cited | undefined {
  if (digest === guard.digest) return ruleAt(guard, name, at);
  return { words: "decided under another guard than the one shown here", at };
}
