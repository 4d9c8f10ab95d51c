import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { mock } from "../support/mock.ts";
import { STORES } from "../support/postgres.ts";
import { folder, remit, until } from "../support/remit.ts";
import { listening } from "../support/serve.ts";
import { API, actionOn, recordsIn, rows, stateAt } from "./support.ts";

const KILLS = 102;
const NODES = 3;
/** Nearly all the cost is in starting nodes, and one that lives for a moment gains nothing from V8's optimisers. */
const SHORT_LIVED = ["--no-opt", "--no-regexp-optimization", "--regexp-interpret-all", "--min-semi-space-size=16"];

for (const { name, missing, fresh } of STORES) {
  describe.skipIf(missing)(`crashes on ${name}`, () => {
    test(`over ${KILLS} SIGKILLs under load, all that was sent has its record, and no change is sent twice`, async () => {
      const [upstream, state] = [await mock(() => ({ ticket: "t" })), await fresh()];
      const file = join(folder({ "g.kdl": actionOn(upstream.url), ...API }), "g.kdl");
      const serve = ["serve", file, "--http", "0", "--state", state];
      const delays = fc.sample(fc.noBias(fc.nat(20)), { seed: 8, numRuns: KILLS });
      // Like real clients, these send again whatever got no answer, under the same Idempotency-Key.
      const unanswered = [];
      let made = 0;

      async function client(node, underLoad) {
        for (let calls = 0; calls < 1000; calls++) {
          const n = unanswered.pop() ?? ++made;
          const options = { headers: { "idempotency-key": `k${n}` } };
          const args = { id: `n${n}` };
          const sending = [
            () => node.call("get_note", args),
            () => node.call("create_note", args, options),
            () => node.call("create_note", args, options),
            () => node.request("/runs", { body: { tool: "publish", args }, ...options }),
          ][n % 4];
          const reply = await sending().catch(() => undefined);
          if (reply === undefined) return unanswered.push(n);
          expect(reply.error?.code ?? "ok").toMatch(/^(ok|outcome\.unknown|idempotency\.in-flight)$/);
          if (reply.status < 300 && n % 4 !== 0) underLoad();
        }
      }

      async function keepKilling() {
        for (let delay = delays.pop(); delay !== undefined; delay = delays.pop()) {
          const node = await listening([...serve, "--max-calls-per-key", "500"], { flags: SHORT_LIVED });
          const kill = () => sleep(delay).then(() => node.child.kill("SIGKILL"));
          await Promise.all([node.exited, ...[1, 2, 3, 4].map(() => client(node, kill))]);
        }
      }
      await Promise.all(Array.from({ length: NODES }, keepKilling));

      const last = await listening(serve);
      const store = stateAt(state);
      const live = async () => (await rows(store, "runs")).filter(({ status }) => /running|queued/.test(status));
      await until(async () => (await live()).length === 0, "every run to end or to wait");
      await last.stop();

      const records = await recordsIn(state);
      const sent = upstream.seen.map(({ method, url }) => `${method} ${upstream.url}${url}`);
      const recorded = new Map();
      for (const { target, decision, outcome } of records)
        if (decision === "allow" && outcome !== "replayed") recorded.set(target, (recorded.get(target) ?? 0) + 1);
      const unrecorded = sent.filter((target) => !(recorded.set(target, recorded.get(target) - 1).get(target) >= 0));
      const changes = sent.filter((target) => target.startsWith("POST"));
      expect(unrecorded).toEqual([]);
      expect(new Set(changes).size).toBe(changes.length);
      expect((await remit(["audit", "verify", "--state", state])).code).toBe(0);
      // The kills did land in the middle of things.
      expect(changes.length).toBeGreaterThan(KILLS / 4);
      expect(records.map(({ outcome }) => outcome)).toEqual(expect.arrayContaining(["unknown", "interrupted"]));
      expect((await rows(store, "runs")).filter(({ status }) => status === "failed")).toEqual([]);
    }, 600_000);
  });
}
