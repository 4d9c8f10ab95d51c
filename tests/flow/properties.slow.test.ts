import fc from "fast-check";
import { expect, test } from "vitest";
import { flowOf } from "../../src/model/flow.ts";
import { diffGuards } from "../../src/review/diff/compare.ts";
import { searchLeaks } from "../../src/review/flow/leaks.ts";
import { sequenceOf } from "../../src/review/flow/report.ts";
import { after, answerOf, decideIn, remembering, startOf } from "../../src/review/flow/trial.ts";
import { runs } from "../support/fuzz.ts";
import { mock } from "../support/mock.ts";
import { open } from "../support/remit.ts";
import { guardOf } from "../support/review.ts";
import { guardfile, guards, pairs } from "./generated.ts";
import { answers, begin, CALLS, made, RESULTS, reachable, strictness, TOOLS, ZED } from "./model.ts";

const toolOf = ({ url }) => url.split("/")[1];
const api = await mock((request) => RESULTS[toolOf(request)] ?? {});
const compiled = (rules, order) => guardOf(guardfile(api.url, rules, order));

// The tool is drawn first, or most calls would be mails.
const call = fc.oneof(
  ...Object.keys(TOOLS).map((name) => fc.constantFrom(...CALLS.filter(({ tool }) => tool === name))),
);
const sequences = fc.array(call, { minLength: 4, maxLength: 12 });

/** Runs a property that notes what it met, and gives those notes: one that never meets a case says nothing of it. */
async function casesOf(count, arbitraries, property) {
  const met = new Set();
  await fc.assert(
    fc.asyncProperty(...arbitraries, (...values) => property(met, ...values)),
    runs(count),
  );
  return [...met].sort();
}

const EVERY_ANSWER = ["allows", "asks", "flow.budget", "flow.other-value", "flow.refused"];

/** The engine's answers, if the person says yes to every question. */
function replay(guard, calls) {
  let history = startOf(guard);
  return calls.map((one) => {
    const decision = decideIn(guard, history, one);
    history = after(history, decision);
    for (const { set } of decision.ok ? flowOf(guard, decision.tool).remembers : [])
      history = remembering(guard, history, set, [RESULTS[one.tool].from].flat());
    return decision.ok ? answerOf(decision) : decision.error.code;
  });
}

test("the decision answers as the model does, whatever the order of the nodes", async () => {
  const met = await casesOf(
    150,
    [guards, fc.array(sequences, { minLength: 4, maxLength: 4 })],
    async (met, rules, all) => {
      const [guard, reversed] = [await compiled(rules), await compiled(rules, (items) => items.toReversed())];
      for (const calls of all) {
        const given = replay(guard, calls);
        expect(replay(reversed, calls)).toEqual(given);
        let session = begin(rules);
        for (const [at, one] of calls.entries()) {
          expect(answers(rules, session, one), `call ${at}`).toContain(given[at]);
          if (strictness(rules, session, one) < 2) session = made(rules, session, one);
          met.add(given[at]);
        }
      }
      expect(diffGuards(guard, reversed).verdict).toBe("same");
    },
  );
  expect(met).toEqual(EVERY_ANSWER);
});

test("the built gate answers as the model does, and sends only what that allows", async () => {
  const met = await casesOf(25, [guards, sequences], async (met, rules, calls) => {
    const [guard, before] = [await open(guardfile(api.url, rules)), api.seen.length];
    let session = begin(rules);
    for (const [at, one] of calls.entries()) {
      const { error } = await guard.call(one.tool, one.args);
      const given = error?.code.replace("approval.unavailable", "asks") ?? "allows";
      expect(answers(rules, session, one), `call ${at}`).toContain(given);
      if (given === "allows") session = made(rules, session, one);
      met.add(given);
    }
    await guard.close();
    expect(api.seen.slice(before).map(toolOf)).toEqual(session.calls.map(({ tool }) => tool));
  });
  expect(met).toEqual(expect.arrayContaining(["allows", "asks", "flow.refused"]));
});

const hasBoth = ({ labels }) => labels.includes("untrusted") && labels.includes("private");

test("check finds each way that the model finds, or says what it assumed; and its sequences go through", async () => {
  const met = await casesOf(100, [guards], async (met, rules) => {
    const guard = await compiled(rules);
    const { leaks, assumed, complete } = searchLeaks(guard);
    expect(complete).toBe(true);
    const sessions = reachable([rules], 0).flat().filter(hasBoth);
    const sent = CALLS.filter(
      (one) => TOOLS[one.tool].changes && sessions.some((session) => strictness(rules, session, one) === 0),
    );
    for (const { tool, args } of sent) {
      if (leaks.some(({ sender }) => sender[0].name === tool)) continue;
      // No set has this address, and only the glob of everything takes it, so no assumption could excuse it.
      expect(args.to ?? []).not.toContain(ZED);
      expect(assumed.join("\n")).toMatch(new RegExp(`^${tool} sends only to|^whoever can see`, "m"));
      met.add("assumed");
    }
    if (leaks.length === 0) met.add("none");
    for (const sequence of leaks.map((leak) => sequenceOf(guard, leak)).filter(([{ args }]) => args)) {
      // `check` calls nothing, so it cannot know a result that would exempt a later call from its label.
      let session = { ...begin(rules), hasEmptyResults: true };
      for (const one of sequence) {
        expect(answers(rules, session, one)).toEqual(["allows"]);
        if (one === sequence.at(-1)) expect([hasBoth(session), TOOLS[one.tool].changes]).toEqual([true, true]);
        session = made(rules, session, one);
      }
      met.add("sequence");
    }
  });
  expect(met).toEqual(["assumed", "none", "sequence"]);
});

test("diff is wider wherever the model finds a milder answer, and each of its witnesses is one", async () => {
  const met = await casesOf(60, [pairs], async (met, pair) => {
    const [both, sessions] = [await Promise.all(pair.map((rules) => compiled(rules))), reachable(pair, 1)];
    for (const [was, now] of [
      [0, 1],
      [1, 0],
    ]) {
      const isMilder = (state, one) => strictness(pair[now], state[now], one) < strictness(pair[was], state[was], one);
      const { verdict, changes } = diffGuards(both[was], both[now]);
      if (sessions.some((state) => CALLS.some((one) => isMilder(state, one))))
        expect(["wider", "unknown"]).toContain(verdict);
      met.add(verdict);
      for (const sequence of changes.map(({ witness }) => witness?.sequence).filter(Boolean)) {
        let state = pair.map(begin);
        for (const one of sequence.slice(0, -1)) {
          expect(pair.map((rules, at) => strictness(rules, state[at], one))).not.toContain(2);
          state = pair.map((rules, at) => made(rules, state[at], one));
        }
        expect(isMilder(state, sequence.at(-1)), JSON.stringify(sequence)).toBe(true);
        met.add("witness");
      }
    }
  });
  expect(met).toEqual(expect.arrayContaining(["narrower", "same", "wider", "witness"]));
});
