import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { folder, open, problemsOf, remit } from "../support/remit.ts";

const GRANT = 'can get thing { path "/things/{id}" }';
const wrap = (inside = GRANT, beside = "") =>
  `${beside}\nwrap api {\n base-url "api.example"\n auth none\n ${inside}\n}`;
const grant = (inside) => wrap(`can create thing { path "/things"; ${inside} }`);
const SET = 'options ids { member "1" }';
const restricted = (set) => wrap(`restrict id in ids\n${GRANT}`, set);

describe("errors", () => {
  test.each([
    ["wrap.missing", ""],
    ["wrap.empty", wrap("")],
    ["file.syntax", 'wrap a { base-url "x }'],
    ["file.curly-quote", wrap("can get thing { path “/things” }")],
    ["file.too-deep", `${"a { ".repeat(100_000)}${"}".repeat(100_000)}`],
    ["file.encoding", Buffer.from([0x77, 0x72, 0xe9, 0x20, 0x7b])],
    ["file.too-large", Buffer.alloc(16 * 1024 * 1024 + 1, " ")],
    ["node.unknown", wrap(GRANT, 'confrim "get_thing"')],
    ["node.repeated", wrap(`auth none\n${GRANT}`)],
    ["node.missing", 'wrap a { base-url "x.example"; can get a { path "/a" } }'],
    ["node.arguments", wrap('can get thing mine { path "/a" }')],
    ["node.arguments", grant('raw-response "yes"')],
    ["node.annotation", wrap('can get thing { path (url)"/a" }')],
    ["node.unsupported", grant('widget "w.html"')],
    ["node.unsupported", wrap(GRANT, 'forward-header "x"')],
    ["property.unknown", wrap('can get thing org="a" { path "/a" }')],
    ["property.repeated", grant('body { field "a" type="string" type="integer" }')],
    ["set.empty", restricted("options ids {}")],
    ["set.empty-member", restricted('options ids { member "" }')],
    ["set.duplicate-member", restricted('options ids { member "1"; member 1 }')],
    ["node.unknown", restricted('options ids { member "1"; from-file "x" }')],
    ["set.undeclared", restricted("")],
    ["set.unused", wrap(GRANT, SET)],
    ["set.duplicate", restricted(`${SET}\n${SET}`)],
    ["restrict.binds-nothing", wrap(`restrict other in ids\n${GRANT}`, SET)],
    ["restrict.partial-tuple", wrap(`restrict "{org}/{id}" in ids\n${GRANT}`, 'options ids { member "a/1" }')],
    ["restrict.form", wrap(`restrict id is "1"\n${GRANT}`)],
    ["tool.duplicate", wrap(`${GRANT}\n${GRANT}`)],
    ["tool.name", wrap('can get "notes.all" { path "/a" }')],
    ["tool.unknown", wrap(GRANT, 'confirm "get_other"')],
    ["input.duplicate", wrap('can edit thing { path "/things/{id}"; body "id" }')],
    ["input.wire-clash", wrap('can get thing { path "/a?x=1"; query "x" }')],
    ["input.bounds", grant('query { field "n" type="integer" minimum=2 maximum=1 }')],
    ["input.empty-object", grant('body { object "o" }')],
    ["map.clash", grant('body { map "a" to="x"; map "a.b" to="y" }')],
    ["map.mixed", grant('body { map "a" to="x"; field "b" type="string" }')],
    ["data.repeated-key", grant("set a=1 { a 2 }")],
    ["expression.syntax", grant('fail-when "n == 1"')],
    ["grant.conflict", grant('raw-response; select "a"')],
    ["header.value", wrap(`header "X-Note" "a\\nb"\n${GRANT}`)],
    [
      "header.value",
      'wrap notes { mcp http { url "https://notes.example/mcp"; header "X-Note" "a\\nb" }; can call read }',
    ],
    ["header.reserved", wrap(`header "Host" "other.example"\n${GRANT}`)],
    ["header.reserved", wrap(`header "authorization" "x"\n${GRANT}`)],
    ["http.bad-path", wrap('can get thing { path "@other.example/a" }')],
    ["http.bad-path", wrap('can get thing { path "/a/../b" }')],
    ["http.bad-base-url", `wrap a { base-url "https://me:pw@x.example"; auth none; ${GRANT} }`],
    ["hide.not-relative", wrap(GRANT, 'hide "/etc/passwd"')],
    ["value.type", wrap(GRANT, 'limits { timeout "1d" }')],
    ["cache.not-a-read", wrap('can remove thing { path "/a" }', 'cache "remove_thing" ttl="1m"')],
    ["cache.confirmed", wrap(GRANT, 'cache "get_thing" ttl="1m"\nconfirm "get_thing"')],
    ["withhold.served", wrap(GRANT, 'withhold "get_thing" { reason "no" }')],
    ["restrict.fixed-value", `pin "get_thing" { query "ID" literal "2" }\n${restricted(SET)}`],
    ["pin.clash", wrap('can get thing { path "/a"; query "k" }', 'pin "get_thing" { query "k" literal "1" }')],
  ])("%s (%#)", async (code, text) => {
    const errors = (await problemsOf(text)).filter(({ severity }) => severity === "error");
    expect(errors.map((problem) => problem.code)).toEqual([code]);
    expect(errors[0].hint).not.toBe("");
  });
});

test.each([
  ["grant.unknown-verb", wrap('can update thing { path "/a" }')],
  ["restrict.binds-nothing", wrap(`restrict q matches "x"\n${GRANT}`)],
  ["glob.malformed", wrap(`restrict id matches "[a"\n${GRANT}`)],
  ["provider.undeclared", `wrap a { base-url "x.example"; auth bearer { value ssm "/t" }; ${GRANT} }`],
  [
    "restrict.unfit-member",
    wrap('restrict "{a}/{b}" in ids\ncan get x { path "/{a}/{b}" }', 'options ids { member "a/b/c" }'),
  ],
])("the warning %s still loads", async (code, text) => {
  expect((await open(text)).warnings.map((problem) => problem.code)).toEqual([code]);
});

test("all problems come in one pass, each with its place, line and hint", async () => {
  const text = [
    "options ids {",
    '  member "1"',
    '  member "1"',
    "}",
    "wrap a {",
    '  base-url "x.example"',
    "  auth none",
    "  restrict id in idz",
    '  can get a { path "/{id}"; qeury "q" }',
    "}",
  ];
  const { code, stdout, stderr } = await remit(["check", "a.kdl"], { cwd: folder({ "a.kdl": text.join("\n") }) });
  expect([code, stdout]).toEqual([1, ""]);
  expect(stderr).toContain('a.kdl:3:3: error[set.duplicate-member]: this member is listed twice\n    3 |   member "1"');
  expect(stderr).toContain('see also a.kdl:2:3\n    2 |   member "1"');
  expect(stderr).toMatch(/a.kdl:8:3: error\[set.undeclared\][\s\S]*did you mean "ids"\?/);
  expect(stderr).toMatch(/a.kdl:9:29: error\[node.unknown\][\s\S]*did you mean "query"\?/);
});

test("a problem shows neither a literal credential nor a terminal escape", async () => {
  const text = `wrap a { base-url "x.example"; auth bearer { value literal "hunter2-secret" }; "\\u{1b}[2J" }`;
  const { stderr } = await remit(["check", join(folder({ "a.kdl": text }), "a.kdl")]);
  expect(stderr).toContain("node.unknown");
  expect(stderr).not.toMatch(/hunter2|\u001b/);
});

test("--strict fails on a warning", async () => {
  const cwd = folder({ "a.kdl": wrap('can update thing { path "/a" }') });
  expect(await remit(["check", "a.kdl"], { cwd })).toMatchObject({ code: 0, stdout: "update_thing\n" });
  expect((await remit(["check", "--strict", "a.kdl"], { cwd })).code).toBe(1);
});

describe("files as people save them", () => {
  const text = wrap(
    'can get thing {\n path "/é/{id}"\n describe "use raw=true, it’s “fine”"\n query { field "n" type="integer" required=#true }\n}',
  );
  const utf16 = Buffer.from(`\ufeff${text}`, "utf16le");
  test.each([
    ["a BOM", `\ufeff${text}`],
    ["CRLF", text.replaceAll("\n", "\r\n")],
    ["UTF-16LE", utf16],
    ["UTF-16BE", Buffer.from(utf16).swap16()],
    ["UTF-16 with no BOM", Buffer.from(text, "utf16le")],
    ["bare booleans beside bare strings", text.replace("#true", "true")],
    [
      "KDL v1",
      text
        .replace("#true", "true;")
        .replace("wrap api", 'wrap r"api"')
        .replace("auth none", 'auth "none"')
        .replace("get thing", '"get" "thing"'),
    ],
  ])("%s", async (_name, saved) => {
    const guard = await open(saved);
    expect(guard.tools[0].description).toBe("use raw=true, it’s “fine”");
    expect(guard.dryRun("get_thing", { id: "1", n: 2 }).request.url).toBe("https://api.example/%C3%A9/1?n=2");
    expect(guard.dryRun("get_thing", { id: "1" }).error.code).toBe("argument.missing");
  });
});

test("several wraps and files are one set of tools, and a prefix settles a clash", async () => {
  const cwd = folder({
    "a.kdl": wrap() + wrap().replace("wrap api", 'wrap api prefix="old"'),
    "b.kdl": wrap('can list thing { path "/a"; name "things" }'),
  });
  expect((await remit(["check", "a.kdl", "b.kdl"], { cwd })).stdout).toBe("get_thing\nold_get_thing\nthings\n");
});
