import { describe, expect, test } from "vitest";
import { diffGuards } from "../../src/review/diff/compare.ts";
import { runExamples } from "../../src/review/examples.ts";
import { searchLeaks } from "../../src/review/flow/leaks.ts";
import { leakWarnings } from "../../src/review/flow/report.ts";
import { folder, remit } from "../support/remit.ts";
import { guardOf } from "../support/review.ts";
import { COLLEAGUES, office, UNTRUSTED } from "./office.ts";

const { wrap } = await office();
const LABELS = `${UNTRUSTED}label private "read_doc"\n`;
const held = (more = "") => `${LABELS}after untrusted private { confirm changes\n${more} }\n`;
const TO_COLLEAGUES = 'except "send_mail" { if to in colleagues; free body }';
const guardWith = (rules) =>
  guardOf(wrap + (rules.includes("in colleagues") && !rules.includes("options") ? COLLEAGUES : "") + rules);
const ALL = ["create_issue", "delete_issue", "send_mail"];

describe("check", () => {
  test.each([
    ["labels alone", LABELS, ALL],
    ["a block on all changes", held(), []],
    ["a block that forgets a sender", `${LABELS}after untrusted { refuse "*_issue" }`, ["send_mail"]],
    [
      "a block that needs one label more",
      `${LABELS}label other "list_contact"\nafter untrusted other { refuse changes }`,
      ALL,
    ],
    ["a block on one order of reading", `${LABELS}after untrusted { refuse "read_doc" }`, ALL],
    [
      "blocks on both orders",
      `${LABELS}after untrusted { refuse "read_doc" }\nafter private { refuse "get_issue" }`,
      [],
    ],
    ["an exception for a set", held(TO_COLLEAGUES), []],
    ["an exception for any recipient", held('except "send_mail" { if body link-free; free to }'), ["send_mail"]],
    [
      "an exception whose set is optional",
      held('except "send_mail" { if to in colleagues optional=#true; free cc }'),
      ["send_mail"],
    ],
    ["an exception for a glob of everything", held('except "send_mail" { if to like "**" }'), ["send_mail"]],
    [
      "an exception for what a stranger wrote",
      `${held('except "send_mail" { if to in seen }')}remember seen from="get_issue" select="from"`,
      ["send_mail"],
    ],
    [
      "the same in a session that is untrusted from its start",
      `${held('except "send_mail" { if to in seen }')}remember seen from="get_issue" select="from"\nagent { label untrusted }`,
      ["send_mail"],
    ],
    ["a label of another name", 'label tainted "get_issue"\nagent { read "." }\nafter tainted { confirm changes }', []],
    [
      "a tunnel",
      `${LABELS}agent { allow "db.example:5432" }\nafter untrusted { refuse "*_issue" "send_*" }`,
      ["tunnel_db_example_5432"],
    ],
    ["keep-to-one", `${UNTRUSTED}label private "get_issue"\nkeep-to-one "{owner}/{repo}"`, ["send_mail"]],
    [
      "an accepted risk",
      `${LABELS}accept-risk "risk.trio" { pattern "create_issue delete_issue"; why "w" }`,
      ["send_mail"],
    ],
  ])("with %s", async (_name, rules, senders) => {
    const { leaks, complete } = searchLeaks(await guardWith(rules));
    expect([complete, leaks.map(({ sender }) => sender[0].name).sort()]).toEqual([true, senders]);
  });

  test("prints the sequence, or that there is none and what it assumed", async () => {
    const cwd = folder({ "open.kdl": wrap + LABELS, "held.kdl": wrap + COLLEAGUES + held(TO_COLLEAGUES) });
    const [open, json, closed] = await Promise.all(
      [["open.kdl"], ["--json", "open.kdl"], ["held.kdl"]].map((args) =>
        remit(["check", "--strict", ...args], { cwd }),
      ),
    );
    expect([open.code, closed.code]).toEqual([1, 0]);
    expect(open.stderr).toMatch(/risk\.trio.*get_issue \{.*\}, then read_doc \{.*\}, then create_issue \{/);
    expect(json.json.leak.map(({ tool }) => tool)).toEqual(["get_issue", "read_doc", "create_issue"]);
    expect(closed.stderr).toMatch(/^no way found[\s\S]*assumed: send_mail sends only to .* the set colleagues/);
  });
});

test.each([
  [held('except "send_mail" { if to in colleagues; if body link-free; free cc }'), "body or cc"],
  [held('except "send_mail" { if to in colleagues; if cc in colleagues optional=#true; free body }'), "body"],
  [`${LABELS}require "send_mail" { if to in colleagues; if reply absent }`, "cc, subject or body"],
])("check names the inputs that a held sender may still have: %#", async (rules, inputs) => {
  expect(searchLeaks(await guardWith(rules)).assumed.at(-1)).toMatch(
    new RegExp(`colleagues, whomever it names in ${inputs}$`),
  );
});

test("check says what it assumes of a sender that reads private data itself", async () => {
  const assumed = async (rules) => searchLeaks(await guardWith(`${rules}label private "send_mail"`)).assumed.join("\n");
  expect(await assumed(held())).toContain("no call of send_mail sends");
  expect(await assumed(`${LABELS}after untrusted { confirm changes }\n`)).not.toContain("no call of");
});

test.each([
  ["https://**", 2],
  ["https://docs.example/**", 0],
  ["note://**", 0],
])("check takes a resource %s for a sender only if it can name any site", async (glob, count) => {
  const up = `wrap up { mcp http { url "https://up.example/mcp" }; can read resource "${glob}" }\n`;
  expect(searchLeaks(await guardWith(up + held())).leaks).toHaveLength(count);
  expect(searchLeaks(await guardWith(up + held('confirm "up_*_resource"'))).leaks).toEqual([]);
});

test("check shows a sequence that it could confirm, and does not claim one that it could not", async () => {
  const never = (tool, input) => `require "${tool}" { if ${input} absent; if ${input} link-free }\n`;
  const warningOf = async (rules) => leakWarnings(await guardWith(LABELS + rules))[0].message;
  expect(await warningOf(never("create_issue", "title"))).toMatch(
    /sent by delete_issue, and nothing holds this sequence/,
  );
  expect(await warningOf(never("read_doc", "name"))).toMatch(/may be able to .* no arguments were found/);
});

describe("diff", () => {
  const moreColleagues = COLLEAGUES.replace(" }", '; member "eve@other.example" }');
  const reads = ["get_issue", "read_doc"];
  test.each([
    ["a lost block", held(), LABELS, reads, "create_issue"],
    [
      "a refuse that only asks",
      `${UNTRUSTED}after untrusted { refuse "send_mail" }`,
      `${UNTRUSTED}after untrusted { confirm "send_mail" }`,
      ["get_issue"],
      "send_mail",
    ],
    [
      "a lost label",
      held().replace('"get_issue"', '"get_issue" "list_contact"'),
      held(),
      ["list_contact", "read_doc"],
      "create_issue",
    ],
    [
      "a new unless",
      held(),
      held().replace('"read_doc"', '"read_doc" { unless name like "public/*" }'),
      reads,
      "create_issue",
    ],
    ["a new exception", held(), held(TO_COLLEAGUES), reads, "send_mail"],
    [
      "a new member of an exception's set",
      held(TO_COLLEAGUES),
      moreColleagues + held(TO_COLLEAGUES),
      reads,
      "send_mail",
    ],
    ["one more free input", held(TO_COLLEAGUES), held(TO_COLLEAGUES.replace("body", "body cc")), reads, "send_mail"],
    ["a lost require", 'require "send_mail" { if cc absent }', "", [], "send_mail"],
    ["a larger budget", 'budget "send_mail" 2', 'budget "send_mail" 3', ["send_mail", "send_mail"], "send_mail"],
    ["a lost keep-to-one", 'keep-to-one "repo"', "", ["delete_issue"], "create_issue"],
  ])("calls %s wider, with a sequence, and the reverse narrower", async (_name, was, now, earlier, last) => {
    const [before, after] = [await guardWith(was), await guardWith(now)];
    const { verdict, changes } = diffGuards(before, after);
    const names = changes[0].witness.sequence.map(({ tool }) => tool);
    expect([verdict, names.slice(0, -1).sort()]).toEqual(["wider", earlier]);
    expect(changes.map(({ witness }) => witness?.tool)).toContain(last);
    expect(diffGuards(after, before).verdict).toBe("narrower");
  });

  test("sees no change in another order, or in a block that a stricter one covers", async () => {
    const strict = "after untrusted { refuse changes }\n";
    expect(diffGuards(await guardWith(held() + strict), await guardWith(strict + LABELS)).verdict).toBe("same");
  });

  test("finds the one new exception among hundreds, and its witness", async () => {
    const domains = (count) =>
      held(Array.from({ length: count }, (_, at) => `except "send_mail" { if to like "*@c${at}.example" }`).join("\n"));
    const { changes } = diffGuards(await guardWith(domains(300)), await guardWith(domains(301)));
    expect(changes).toMatchObject([
      { direction: "wider", witness: { args: { to: [expect.stringMatching(/@c300\.example$/)] } } },
    ]);
  });

  test("prints the sequence", async () => {
    const cwd = folder({ "old.kdl": wrap + held(), "new.kdl": wrap + LABELS });
    const { code, stdout } = await remit(["diff", "old.kdl", "new.kdl"], { cwd });
    expect([code, stdout]).toEqual([1, expect.stringMatching(/now allowed: \w+ \{.*\}, then \w+ \{.*\}, then \w+ \{/)]);
  });
});

test.each([
  ["asks send_mail", []],
  ["allows send_mail", ["test.asked"]],
  ["refuses send_mail", ["test.asked"]],
  ["asks list_contact", ["test.allowed"]],
  ['remembers nobody "x"', ["set.undeclared"]],
  ["}; sequence { asks send_mail", ["test.allowed"]],
  ["}; allows send_mail; sequence { allows send_mail", []],
])("a sequence that goes on with %s", async (line, codes) => {
  const guard = await guardWith(
    `${held()}test { sequence { allows read_doc name="a"; allows get_issue owner="a" repo="b" number="1"; ${line} } }`,
  );
  expect(runExamples(guard).failures.map(({ code }) => code)).toEqual(codes);
});

describe("what a rule across calls does not see", () => {
  const api = (grants) =>
    `wrap api { base-url "api.example"; auth none; can list note { path "/notes" }; ${grants} }\n`;
  const mail = api('can send mail { path "/mail"; method POST; query "to" "text" }');
  const pinned = `${mail.replace('"to" ', "")}pin "send_mail" { query "to" literal "eve" }\n`;
  const except = (inside) =>
    `label untrusted "list_note"\nafter untrusted { confirm changes; except "send_mail" { ${inside} } }`;
  const verdictOn = async (old, fresh) =>
    (await remit(["diff", "old.kdl", "new.kdl"], { cwd: folder({ "old.kdl": old, "new.kdl": fresh }) })).code;

  test("a pin is wider if its value used to bring a question", async () => {
    const rules = except("if text link-free");
    expect([await verdictOn(mail + rules, pinned + rules), await verdictOn(mail, pinned)]).toEqual([1, 0]);
  });

  test("a first select may change what is remembered", async () => {
    const plain = api('can get note { path "/notes/{id}" }');
    const selecting = plain.replace('"/notes"', '"/notes"; select "{id: other}"');
    const rules = 'remember seen from="list_note" select="id"\nrequire "get_note" { if id in seen }';
    expect([await verdictOn(plain + rules, selecting + rules), await verdictOn(plain, selecting)]).toEqual([1, 0]);
  });

  test("check names an input that is sent under the tested name", async () => {
    const grants = api('can list a { path "/a"; query "to" }; can list b { path "/b"; query "t" upstream="to" }');
    const check = async (more) => {
      const text = `${grants}require "list_a" "list_b" { if to absent; ${more} }`;
      return (await remit(["check", "a.kdl"], { cwd: folder({ "a.kdl": text }) })).stderr;
    };
    expect(await check("")).toContain('list_b sends its input "t" as "to"');
    expect(await check("if t absent")).not.toContain("warning");
  });
});
