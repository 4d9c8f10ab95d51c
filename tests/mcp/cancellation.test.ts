import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";

test("a cancellation ends Node's own waits, before and after it fires, and fires once", async () => {
  const cancellation = new Cancellation();
  const { signal } = cancellation;
  expect(await sleep(1, "slept", { signal })).toBe("slept");
  let heard = 0;
  signal.addEventListener("abort", () => heard++);
  const waits = [sleep(600_000, 0, { signal }), once(new EventTarget(), "never", { signal })];
  cancellation.abort();
  cancellation.abort();
  const ended = await Promise.allSettled([...waits, sleep(600_000, 0, { signal })]);
  expect(ended.map(({ reason }) => reason.name)).toEqual(["AbortError", "AbortError", "AbortError"]);
  expect(heard).toBe(1);
});
