import { gzipSync } from "node:zlib";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { mock } from "../support/mock.ts";
import { library, open, problemsOf } from "../support/remit.ts";

// Each default limit, at its bound and one past it. The 4 MiB of a message are tried with each surface.
const MIB = 1024 * 1024;
const wrap = (url = "api.example") => `wrap api { base-url "${url}"; auth none; can get thing { path "/{size}" } }\n`;
const codesOf = async (text, options) => (await problemsOf(text, options)).map(({ code }) => code);

describe("a guardfile", () => {
  test("has up to 16 MiB", async () => {
    const ofSize = (bytes) => `${wrap()}// `.padEnd(bytes, "x");
    expect(await codesOf(ofSize(16 * MIB))).toEqual([]);
    expect(await codesOf(ofSize(16 * MIB + 1))).toEqual(["file.too-large"]);
  });

  test("has up to 64 levels", async () => {
    const ofDepth = (levels) => `${wrap()}/-${"a { ".repeat(levels)}${"}".repeat(levels)}`;
    expect(await codesOf(ofDepth(64))).toEqual([]);
    expect(await codesOf(ofDepth(65))).toEqual(["file.too-deep"]);
  });

  test.each([
    ["local", 1_000_000],
    ["service", 250_000],
  ])("under %s has up to %i words", async (name, most) => {
    const profile = (await library()).profiles[name];
    // The wrap has 13, with its opening braces, and `/-` counts as two.
    const ofWords = (words) => `${wrap()}/- ${"a ".repeat(words - 15)}`;
    expect(await codesOf(ofWords(most), { profile })).toEqual(await codesOf(wrap(), { profile }));
    expect(await codesOf(ofWords(most + 1), { profile })).toEqual(["file.too-large"]);
  });

  test.each([
    ["tiny nodes", "a;".repeat(8 * MIB)],
    ["bad escapes", `a "${"\\q".repeat(4 * MIB)}"`],
    ["control characters in a comment", `// ${"\x01".repeat(8 * MIB)}`],
  ])("of megabytes of %s is refused unparsed", async (_, text) => {
    expect(await codesOf(text)).toEqual(["file.too-large"]);
  });
});

test("an API document has up to 64 MiB", async () => {
  const paths = { "/things": { get: { operationId: "listThings", responses: {} } } };
  const document = JSON.stringify({ openapi: "3.0.0", paths });
  const text = 'wrap api { spec "api.json"; base-url "api.example"; auth none; can list thing }';
  const ofSize = (bytes) => codesOf(text, { files: { "api.json": document.padEnd(bytes) } });
  expect(await ofSize(64 * MIB)).toEqual([]);
  expect(await ofSize(64 * MIB + 1)).toEqual(["file.too-large"]);
});

/** Calls an upstream that answers with `size` letters. */
async function fetching(encoding = "identity") {
  const upstream = await mock(({ url }, response) => {
    const text = "x".repeat(Number(url.slice(1)));
    response.writeHead(200, { "content-type": "text/plain", "content-encoding": encoding });
    response.end(encoding === "gzip" ? gzipSync(text) : text);
  });
  const guard = await open(wrap(upstream.url));
  return (size) => guard.call("get_thing", { size: String(size) });
}

describe("16 MiB are read", () => {
  test.each(["identity", "gzip"])("of an upstream's body, as %s", async (encoding) => {
    const call = await fetching(encoding);
    expect((await call(16 * MIB)).coverage.bytes).toBe(16 * MIB);
    expect((await call(16 * MIB + 1)).error.code).toBe("http.too-large");
  });

  test("of a file", async () => {
    const files = { "at.txt": "line\n".repeat(4 * MIB).slice(0, 16 * MIB), "past.txt": "x".repeat(16 * MIB + 1) };
    const guard = await open('wrap docs { root "."; can read doc { path "*.txt" } }', { files });
    expect((await guard.call("read_doc", { path: "at.txt" })).ok).toBe(true);
    expect((await guard.call("read_doc", { path: "past.txt" })).error.code).toBe("file.too-large");
  });

  test("of a command's output", async () => {
    const files = { "say.cjs": 'process.stdout.write("x".repeat(Number(process.argv[2])))' };
    const grant = `exec ${JSON.stringify(process.execPath)}; cwd "."; can run say { argv "say.cjs" }`;
    const guard = await open(`limits { result-bytes "32MiB" }\nwrap node { ${grant} }`, { files });
    const call = (size) => guard.call("node_say", { args: [String(size)] });
    const [at, past] = [await call(16 * MIB), await call(16 * MIB + 1)];
    expect([at.coverage.truncated, at.result.stdout.length]).toEqual([false, 16 * MIB]);
    expect([past.coverage.truncated, past.result.stdout.length]).toEqual([true, 16 * MIB]);
  });
});

test("96 KiB of a result are shown", async () => {
  const call = await fetching();
  // As JSON, the text has two quotes more.
  const [at, past] = [await call(96 * 1024 - 2), await call(96 * 1024 - 1)];
  expect([at.coverage.truncated, at.result.length]).toEqual([false, 96 * 1024 - 2]);
  expect([past.coverage.truncated, past.result.length]).toEqual([true, 96 * 1024 - 2]);
});

test("an effect has 30 s, on a clock that the test moves", async () => {
  let arrive = (_response) => {};
  const upstream = await mock((_, response) => arrive(response));
  const guard = await open(wrap(upstream.url));
  async function answeredAfter(ms) {
    const arrived = new Promise((resolve) => (arrive = (response) => void resolve(response)));
    const calling = guard.call("get_thing", { size: "1" });
    const response = await arrived;
    vi.advanceTimersByTime(ms);
    response.end("late");
    return calling;
  }
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  onTestFinished(() => void vi.useRealTimers());
  expect((await answeredAfter(29_999)).result).toBe("late");
  expect((await answeredAfter(30_000)).error.code).toMatch(/timeout/);
});
