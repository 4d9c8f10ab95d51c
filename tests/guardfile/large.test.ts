// A large file is read by remit's own reader of plain KDL, and a small one by the library. They must agree.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { Budget } from "../../src/compile/budget.ts";
import { parseNodes } from "../../src/compile/parse.ts";
import { runs } from "../support/fuzz.ts";
import { ROOT } from "../support/remit.ts";

const treeOf = ({ name, at, args, props, nodes }) => ({ name, at, args, props, nodes: nodes.map(treeOf) });

async function read(text) {
  const file = { name: "a.kdl", path: "/a.kdl", trusted: true, problems: [], budget: new Budget("trusted") };
  const root = await parseNodes(text, file);
  return { nodes: root?.nodes.map(treeOf), problems: file.problems.map(({ code }) => code) };
}

async function expectSame(text) {
  expect(await read(`//${"x".repeat(20_000)}\n${text}`)).toEqual(await read(`//\n${text}`));
}

test("the examples read the same at any size", async () => {
  const names = readdirSync(join(ROOT, "examples"), { recursive: true }).filter((name) => name.endsWith(".kdl"));
  expect(names.length).toBeGreaterThan(5);
  for (const name of names) await expectSame(readFileSync(join(ROOT, "examples", name), "utf8"));
});

test("so does any run of KDL's tokens, well formed or not", async () => {
  const values = ["a", "b-c", '"x y"', '"\\n"', '#"r"#', '"""\n  m\n  """', "1", "0x1f", "#true", "true", '"é🔑"', "-"];
  const marks = [
    "=",
    "{",
    "}",
    " {",
    ";",
    "\n",
    "\r\n",
    "/-",
    "/* c */",
    "// c\n",
    "\\\n",
    "(t)",
    '"',
    "#",
    ":",
    "?",
    "\u00a0",
  ];
  const token = fc.oneof(
    {
      arbitrary: fc.constantFrom(...values.map((value) => ` ${value}`), " k=1", ' j="v"', " { n }\n", "\n"),
      weight: 4,
    },
    fc.constantFrom(...values, ...marks),
  );
  await fc.assert(
    fc.asyncProperty(fc.array(token, { maxLength: 10 }), (tokens) => expectSame(`n${tokens.join("")}`)),
    runs(500),
  );
});

test("a `;` after a hexadecimal number ends its node", async () => {
  const { nodes, problems } = await read("restrict id like 0x1f; never delete thing");
  const texts = nodes.map(({ name, args }) => [name, ...args.map(({ text }) => text)].join(" "));
  expect([texts, problems]).toEqual([["restrict id like 0x1f", "never delete thing"], []]);
});

test.each(["n 0x1f;b", "n 0x1:2", "n 0x1=2", "n k=0x1?", 'n r"older" 0x1f;b'])(
  "%s reads the same at any size",
  expectSame,
);

test.each(["n 0x1:2", "n 0x1=2", "n k=0x1?", 'n r"older" 0x1f;b'])("%s is an error", async (text) => {
  const file = { name: "a.kdl", path: "/a.kdl", trusted: true, problems: [], budget: new Budget("trusted") };
  const [node] = (await parseNodes(text, file)).nodes;
  node.markRead();
  node.reportUnread();
  expect(file.problems).toMatchObject([{ code: "value.type", message: "this number runs into what follows it" }]);
});
