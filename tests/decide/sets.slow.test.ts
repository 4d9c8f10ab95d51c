import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { mock } from "../support/mock.ts";
import { SHARED } from "../support/needs.ts";
import { open } from "../support/remit.ts";
import { encyclopedia } from "./support.ts";

describe.skipIf(!SHARED)("Wikipedia's vital articles (needs ../shared)", () => {
  const titles = SHARED ? readFileSync(join(SHARED, "titles/vital-5.txt"), "utf8").split("\n").filter(Boolean) : [];

  test("every title is allowed and arrives as one segment", async () => {
    let arrived = 0;
    const upstream = await mock(({ url }) => {
      upstream.seen.length = 0;
      arrived++;
      return url;
    });
    const guard = await open(encyclopedia(titles, upstream.url));
    expect(titles).toHaveLength(49_940);
    const wrong = [];
    const queue = [...titles];
    const worker = async () => {
      for (let title = queue.pop(); title !== undefined; title = queue.pop()) {
        const { result } = await guard.call("get_article_summary", { title });
        const segment = /^\/page\/summary\/([\w.~%-]+)$/.exec(result)?.[1];
        if (segment === undefined || decodeURIComponent(segment) !== title) wrong.push(title);
      }
    };
    await Promise.all(Array.from({ length: 64 }, worker));
    expect([wrong, arrived]).toEqual([[], titles.length]);

    const sent = async (title) =>
      (await guard.call("get_article_summary", { title })).result?.slice("/page/summary/".length);
    expect(await Promise.all(["AC/DC", "AT&T", "C++", "Where's Wally?"].map(sent))).toEqual([
      "AC%2FDC",
      "AT%26T",
      "C%2B%2B",
      "Where%27s%20Wally%3F",
    ]);
    expect(titles).toContain("M*A*S*H (TV series)");
    expect([await sent("MASH (TV series)"), arrived]).toEqual([undefined, titles.length + 4]);

    const three = await open(encyclopedia(titles.slice(0, 3)));
    expect(JSON.stringify(guard.tools).length - JSON.stringify(three.tools).length).toBeLessThanOrEqual(10);
  }, 300_000);
});
