import fc from "fast-check";
import { expect, test } from "vitest";
import { globCouldMatch, globMatches, parseGlob } from "../../src/base/glob.ts";
import { parseJson, stringifyJson } from "../../src/base/json.ts";
import { compile } from "../../src/compile/compile.ts";
import { decide, spend } from "../../src/decide/decide.ts";
import { sizeOf, truncate } from "../../src/gate/clean/truncate.ts";
import { profiles } from "../../src/model/profile.ts";
import { Redactor } from "../../src/secrets/redactor.ts";
import { runs } from "../support/fuzz.ts";
import { CALLER } from "../support/review.ts";

const joined = (pieces, maxLength) => fc.array(fc.constantFrom(...pieces), { maxLength }).map((all) => all.join(""));
const compileText = (text) =>
  compile({
    files: ["/g.kdl"],
    profile: profiles.local,
    sources: { read: () => Buffer.from(text), real: (path) => path },
  });

test("a file glob agrees with a regular expression written for it", () => {
  const toRegExp = (glob) => {
    const pieces = { "?": "[^/]", "[ab]": "[ab]", "[!a]": "[^a/]", ".": "\\." };
    const source = glob.replace(
      /(?<=^|\/)\*{2,}\/|\*+|\?|\[!?\w+\]|\./g,
      (found) => pieces[found] ?? (found.endsWith("/") ? "(?:.*/)?" : found === "*" ? "[^/]*" : ".*"),
    );
    return new RegExp(`^${source}$`, "su");
  };
  const property = fc.property(
    joined(["a", "b", ".", "/", "*", "**/", "?", "[ab]", "[!a]"], 6),
    joined(["a", "b", ".", "/", "\n", "😀"], 7),
    (text, path) => {
      const glob = parseGlob(text, "file");
      expect(globMatches(glob, path)).toBe(toRegExp(text).test(path));
      if (globMatches(glob, `${path}/a`)) expect(globCouldMatch(glob, `${path}/`)).toBe(true);
    },
  );
  fc.assert(property, runs(3000));
});

test.each([
  ["path", "*", "a/b", false],
  ["path", "**", "a/b", false],
  ["path", "[!a]", "!", true],
  ["path", "[^a]", "/", true],
  ["path", "\\*", "*", true],
  ["path", "{a,b}", "a", false],
  ["path", "[a", "[a", false],
  ["path", "[]a]", "a", false],
  ["path", "[a-]", "a", false],
  ["argv", "V?*", "v?/x", true],
  ["argv", "v?", "v1", false],
  ["file", `${"*a".repeat(200)}b`, "a".repeat(5000), false],
])("the %s glob (%#)", (language, glob, value, matches) => {
  expect(globMatches(parseGlob(glob, language), value)).toBe(matches);
});

test("JSON survives a round trip, large integers included", () => {
  const big = fc.bigInt({ min: 2n ** 53n, max: 10n ** 40n });
  const property = fc.property(
    fc.jsonValue(),
    big,
    fc.string({ unit: fc.constantFrom('"', "\\", "1", ":", "9007199254740993") }),
    (value, integer, text) => {
      const written = stringifyJson({ value, list: [integer, -integer], [text]: text });
      expect(stringifyJson(parseJson(written))).toBe(written);
    },
  );
  fc.assert(property, runs());
});

test("a cut value fits, and is still JSON", () => {
  const property = fc.property(
    fc.jsonValue({ stringUnit: "grapheme" }),
    fc.integer({ min: 8, max: 300 }),
    (value, bytes) => {
      const cut = truncate(value, bytes);
      expect(sizeOf(cut)).toBeLessThanOrEqual(bytes);
      if (sizeOf(value) <= bytes) expect(cut).toBe(value);
    },
  );
  fc.assert(property, runs(1000));
});

test("no spelling of a secret survives, wherever the text is cut", () => {
  const secrets = fc
    .tuple(
      fc.stringMatching(/^[A-Z]{8}$/),
      joined(["/", "+", " ", '"', "\\", "é", "😀", "%", "&", "Q"], 8),
      fc.stringMatching(/^[A-Z]{8}$/),
    )
    .map((parts) => parts.join(""));
  const spell = fc.constantFrom(
    (text) => text,
    encodeURIComponent,
    (text) => encodeURIComponent(encodeURIComponent(text)),
    (text) => new URLSearchParams({ k: text }).toString(),
    JSON.stringify,
    (text) => JSON.stringify(JSON.stringify(text)),
    (text) => Buffer.from(text).toString("base64"),
    (text) => Buffer.from(text).toString("base64url"),
    (text) => Buffer.from(text).toString("base64").replace(/.{7}/g, "$&\n"),
  );
  const property = fc.property(secrets, spell, joined(["x"], 4), fc.nat(200), (secret, write, before, end) => {
    const redactor = new Redactor();
    redactor.add(secret);
    const text = write(`${before}${secret}yy`);
    expect(redactor.text(text)).toMatch(/^[\s\S]{0,9}\[redacted\][\s\S]{0,9}$/);
    expect(redactor.json({ text }).text).toBe(redactor.text(text));
    const padded = "z".repeat(1000);
    expect((padded + redactor.text(text)).startsWith(redactor.cutText(padded + text.slice(0, end)))).toBe(true);
  });
  fc.assert(property, runs());
});

const SAMPLE = `options ids { member "1" }\nlimits { timeout "5s" }\nconfirm "get_a"\nwrap a { base-url "a.example"; auth bearer { value env "T" }; restrict id in ids
  can get a { path "/a/{id}"; query { field "n" type="integer" minimum=1 }; body { object "o" { array "l" } }; set k=1; select "a" } }`;

test("the reader answers any mangled guardfile with a guard or a located error", async () => {
  const tokens = SAMPLE.match(/"[^"]*"|[\w-]+|\s+|./g);
  const noise = fc.constantFrom(
    ...tokens,
    "",
    '"',
    "/*",
    "/-",
    "#null",
    "#true",
    "1e999",
    "\\",
    "“",
    "__proto__",
    '""',
    "(t)",
    '"\\u{110000}"',
    "#inf",
    "exec",
    "root",
    "spec",
    "mcp",
  );
  const edits = fc.array(fc.tuple(fc.nat(tokens.length - 1), noise), { minLength: 1, maxLength: 4 });
  const property = fc.asyncProperty(edits, async (all) => {
    const { guard, problems } = await compileText(
      all.reduce((list, [at, token]) => list.with(at, token), tokens).join(""),
    );
    expect(guard === undefined).toBe(problems.some(({ severity }) => severity === "error"));
    for (const { at, hint } of problems) expect([at.line > 0, hint !== ""]).toEqual([true, true]);
  });
  await fc.assert(property, runs(1000));
});

test("a path value is sent as exactly one segment, or refused", async () => {
  const { guard } = await compileText('wrap a { base-url "a.example/v1"; auth none; can get a { path "/a/{id}/z" } }');
  const property = fc.property(joined([".", "/", "\\", "%2e", "%2F", "?", "#", ";", "a", " ", "é", "\t"], 6), (id) => {
    const decision = decide(guard, CALLER, { tool: "get_a", args: { id } });
    if (!decision.ok) return void expect(decision.error.code).toBe("value.unsafe-path");
    const url = new URL(`https://a.example/v1${decision.permit.request.path}`);
    expect([url.pathname.split("/").map(decodeURIComponent), url.search, url.hash]).toEqual([
      ["", "v1", "a", id, "z"],
      "",
      "",
    ]);
  });
  fc.assert(property, runs(1000));
});

test("a permit is spent once, cannot be copied or changed, and needs a real profile", async () => {
  const { guard } = await compileText(SAMPLE);
  const call = { tool: "get_a", args: { id: "1" } };
  const { permit } = decide(guard, CALLER, call);
  expect(() => spend({ ...permit })).toThrow(/forged/);
  expect(permit.request.path).toBe("/a/1");
  expect(() => permit.request.headers.push(["x", ["y"]])).toThrow(TypeError);
  spend(permit);
  expect(() => spend(permit)).toThrow(/spent/);
  expect(decide({ ...guard, profile: { ...profiles.local } }, CALLER, call).error.code).toBe("profile.mismatch");
});
