import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, test } from "vitest";
import { FAMILIES } from "../../src/base/codes.ts";
import { renderProblem } from "../../src/base/problem.ts";
import { Budget } from "../../src/compile/budget.ts";
import { compile } from "../../src/compile/compile.ts";
import { parseNodes } from "../../src/compile/parse.ts";
import { profiles } from "../../src/model/profile.ts";
import { failingExamples } from "../../src/review/examples.ts";
import { ROOT, remit } from "../support/remit.ts";

const CODES = Object.entries(FAMILIES).flatMap(([family, names]) =>
  names.split(" ").map((name) => `${family}.${name}`),
);

const read = (path) => readFileSync(join(ROOT, path), "utf8");
const filesIn = (folder, ending) =>
  readdirSync(join(ROOT, folder), { recursive: true })
    .filter((name) => name.endsWith(ending))
    .map((name) => `${folder}/${name}`);
const PAGES = ["README.md", "SECURITY.md", ...filesIn("docs", ".md")];

describe.each(PAGES)("%s", (page) => {
  test("its guardfiles compile and keep their own examples, its fragments parse, and its links lead somewhere", async () => {
    for (const [, fragment, text] of read(page).matchAll(/^```kdl( fragment)?\n([\s\S]*?)^```/gm)) {
      // As if it lay among the examples, whose documents and scripts it may name.
      const path = join(ROOT, "examples/from-the-docs.kdl");
      if (fragment) {
        const file = { name: page, path, trusted: true, problems: [] };
        await parseNodes(text, { ...file, budget: new Budget("trusted") });
        expect(file.problems).toEqual([]);
        continue;
      }
      const sources = {
        read: (asked) => (asked === path ? Buffer.from(text) : existsSync(asked) ? readFileSync(asked) : "missing"),
        real: (same) => same,
      };
      const { guard, problems } = await compile({ files: [path], profile: profiles.local, sources });
      expect((guard ? failingExamples(guard) : problems).map(renderProblem)).toEqual([]);
    }
    const links = [
      ...read(page)
        .replace(/```[\s\S]*?```|`[^`\n]*`/g, "")
        .matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g),
    ];
    const broken = links.filter(([, target, anchor]) => {
      const path = target === "" ? page : join(dirname(page), target);
      if (!existsSync(join(ROOT, path))) return true;
      const slug = (title) =>
        title
          .toLowerCase()
          .replace(/[^\w -]/g, "")
          .replaceAll(" ", "-");
      return (
        anchor !== undefined && ![...read(path).matchAll(/^#+ (.*)/gm)].some(([, title]) => slug(title) === anchor)
      );
    });
    expect(broken.map(([link]) => link)).toEqual([]);
  });
});

test("the index links every page", () => {
  const pages = filesIn("docs", ".md").map((page) => page.slice("docs/".length));
  expect(pages.filter((page) => page !== "README.md" && !read("docs/README.md").includes(`(${page})`))).toEqual([]);
});

test.each(filesIn("docs/guides", ".md"))("%s is linked from the README, and has under 500 words", (guide) => {
  expect(read("README.md")).toContain(`(${guide})`);
  expect(read(guide).split(/\s+/).length).toBeLessThan(500);
});

test("the README's guardfile is the shipped example", () => {
  expect(read("examples/run-agent.kdl")).toContain(/```kdl\n([\s\S]*?)```/.exec(read("README.md"))[1]);
});

test("each test that SECURITY.md names exists", () => {
  const named = [...read("SECURITY.md").matchAll(/`(tests\/[\w/.-]+)`/g)].map(([, path]) => path);
  expect(named.length).toBeGreaterThan(10);
  expect(named.filter((path) => !existsSync(join(ROOT, path)))).toEqual([]);
});

test.each(filesIn("examples", ".kdl").filter((file) => !file.includes("profiles")))(
  "%s has examples, and they hold",
  async (file) => {
    expect(read(file)).toMatch(/^test \{/m);
    expect(await remit(["test", file], { cwd: ROOT })).toMatchObject({ code: 0 });
  },
);

test("docs/errors.md lists exactly the codes that the source has", () => {
  const rows = [...read("docs/errors.md").matchAll(/^\| `([a-z-]+)\.` \|[^|]*\| (.*) \|$/gm)];
  const listed = rows.flatMap(([, family, names]) =>
    [...names.matchAll(/`([^`]+)`/g)].map(([, name]) => `${family}.${name}`),
  );
  expect(listed.sort()).toEqual(CODES.sort());
});

test("every released error code is still in the table", () => {
  const released = read("tests/fixtures/released-codes.txt").trim().split("\n");
  expect(released.filter((code) => !CODES.includes(code))).toEqual([]);
});
