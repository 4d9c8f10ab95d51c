import { describe, expect, test } from "vitest";
import { service } from "../laws/service.ts";
import { latch } from "../state/support.ts";
import { ERAS, mcpHttp } from "../support/mcp.ts";
import { mock } from "../support/mock.ts";
import { remit, until } from "../support/remit.ts";
import { serve } from "../support/serve.ts";
import { notesOverHttp, overStdio, postModern, project, seenIn } from "./support.ts";

const FORM = {
  method: "elicitation/create",
  params: { message: "Name?", requestedSchema: { type: "object", properties: {} } },
};
const SAMPLE = { method: "sampling/createMessage", params: { messages: [], maxTokens: 5 } };
const ROOTS = { method: "roots/list", params: {} };
const SAMPLED = { role: "assistant", content: { type: "text", text: "hi" }, model: "m" };

const wrap = (server, more = "") =>
  `wrap notes { ${server}; can call ask { read-only }; can call chatter; can call touch; can call give; can call hang; ${more} }`;
const pairs = ERAS.flatMap((era) => ERAS.map((theirs) => [era, theirs]));

function answering() {
  const asked = [];
  const note = (answer) => (params) => asked.push(params) && answer;
  return {
    asked,
    elicit: note({ action: "accept", content: {} }),
    sample: note(SAMPLED),
    roots: [{ uri: "file:///w" }],
  };
}

describe.each(pairs)("between a %s client and a %s upstream", (era, theirs) => {
  test("progress and logs pass, redacted, and an error result keeps its shape", async () => {
    const { connect } = project(wrap(overStdio(theirs, 'env TOKEN { value env "FAKE" }')));
    const client = await connect({ era, env: { FAKE: "fake-token-12345" } });
    const [logs, steps] = [[], []];
    client.setNotificationHandler("notifications/message", ({ params }) => logs.push(params));
    if (era === "legacy") await client.setLoggingLevel("warning");
    const _meta = era === "modern" ? { "io.modelcontextprotocol/logLevel": "warning" } : undefined;
    await client.callTool({ name: "chatter", _meta }, { onprogress: (step) => steps.push(step) });
    expect(steps).toEqual([{ progress: 1, total: 2, message: "using [redacted]" }]);
    expect(logs).toEqual([{ level: "error", data: "using [redacted]" }]);
    const result = { content: [{ type: "text", text: "no" }], isError: true };
    expect((await client.call("give", { result })).raw).toMatchObject(result);
  });

  test("elicitation passes; sampling and roots only with `relay`", async () => {
    const upstream = await notesOverHttp(theirs);
    const answers = answering();
    const closed = await project(wrap(overStdio(theirs))).connect({ era, ...answers });
    expect(JSON.parse((await closed.call("ask", { request: FORM })).text)).toEqual({ action: "accept", content: {} });
    for (const request of [SAMPLE, ROOTS]) {
      const said = await closed.call("ask", { request }).then(({ text }) => text, String);
      expect(said).toMatch(/unanswered|cannot or may not/);
    }
    expect(answers.asked).toHaveLength(1);

    const { url } = await serve(wrap(`mcp http { url "${upstream.url}" }`, "relay sampling roots"));
    const relaying = await mcpHttp(url, { era, ...answers });
    expect(JSON.parse((await relaying.call("ask", { request: SAMPLE })).text)).toEqual(SAMPLED);
    expect(JSON.parse((await relaying.call("ask", { request: ROOTS })).text)).toEqual({ roots: answers.roots });
  });

  test("resources and prompts pass only where granted, from every page, and are recorded", async () => {
    const { connect, seen, records } = project(
      wrap(overStdio(theirs), 'can read resource "note://public/**"; can get prompt summary'),
    );
    const client = await connect({ era });
    expect((await client.listResources()).resources.map(({ uri }) => uri.slice(-1)).join("")).toBe("abcdef");
    expect((await client.listResourceTemplates()).resourceTemplates.map(({ name }) => name)).toEqual(["public"]);
    expect((await client.listPrompts()).prompts).toEqual([{ name: "summary" }]);
    for (const uri of [
      "note://secret/key",
      "note://public/../secret/key",
      "note://public/%2e%2e/x",
      "note://public/..%2Fx",
    ])
      await expect(client.readResource({ uri })).rejects.toThrow(/guardfile/);
    await expect(client.getPrompt({ name: "internal" })).rejects.toThrow(/guardfile/);
    expect((await client.call("notes_read_resource", { uri: "note://public/a" })).error.code).toBe("tool.not-granted");
    expect([seen("resources/read"), seen("prompts/get")]).toEqual([[], []]);
    expect((await client.readResource({ uri: "note://public/a" })).contents[0].text).toBe("inside note://public/a");
    expect((await client.getPrompt({ name: "summary" })).messages[0].content.text).toBe("summary");

    const updated = [];
    client.setNotificationHandler("notifications/resources/updated", ({ params }) => updated.push(params.uri));
    if (era === "modern") await client.listen({ resourceSubscriptions: ["note://public/a", "note://secret/key"] });
    else {
      await client.subscribeResource({ uri: "note://public/a" });
      await expect(client.subscribeResource({ uri: "note://secret/key" })).rejects.toThrow(/guardfile/);
    }
    await client.call("touch");
    expect(await until(() => updated[0])).toBe("note://public/a");
    await client.close();
    const reads = (await records()).filter(({ tool }) => tool === "notes_read_resource");
    expect(reads.map(({ decision }) => decision).sort()).toEqual(["allow", "deny", "deny", "deny", "deny", "deny"]);
  });
});

test("an `after` block that refuses a prompt or a resource refuses its completions and subscriptions", async () => {
  const grants = 'can call read_note; can read resource "note://public/**"; can get prompt summary';
  const rules = 'label private "read_note"\nafter private { refuse "notes_get_prompt" "notes_read_resource" }';
  const { connect, seen } = project(`${wrap(overStdio("legacy"), grants)}\n${rules}`);
  const client = await connect({ era: "legacy" });
  const complete = () =>
    client.complete({ ref: { type: "ref/prompt", name: "summary" }, argument: { name: "a", value: "b" } });
  await expect(complete()).rejects.toThrow(/the upstream answered/);
  await client.call("read_note");
  expect((await complete()).completion.values).toEqual([]);
  await expect(client.subscribeResource({ uri: "note://public/a" })).rejects.toThrow(/labelled private/);
  expect([seen("completion/complete").length, seen("resources/subscribe")]).toEqual([1, []]);
});

test("a list that a rate limit holds back is an error, and not empty", async () => {
  const { connect } = project(`${wrap(overStdio("legacy"), "can get prompt summary")}\nrate-limit "1/1h"`);
  const client = await connect({ era: "legacy" });
  expect((await client.listPrompts()).prompts).toHaveLength(1);
  await expect(client.listPrompts()).rejects.toMatchObject({ data: { error: { code: "admission.rate" } } });
});

test("a background action goes on after its key is revoked, also where a step must first ask for its schema", async () => {
  const { open, opened } = latch();
  const api = await mock(() => opened.then(() => ({})));
  const server = await service(`${wrap(overStdio("legacy"), "can call write_note")}
    wrap api { base-url "${api.url}"; auth none; can get slow { path "/slow" } }
    action both { call get_slow; call write_note }`);
  const key = await server.key("agent", "*");
  expect((await server.request("/runs", { key, body: { tool: "both" } })).status).toBe(202);
  await until(() => api.seen.length > 0, "the first step");
  await server.revoke("agent");
  open();
  await until(() => seenIn(server.root, "tools/call").length === 1, "the second step");
});

test("an upstream's question goes to no client while the calls of two are in flight", async () => {
  const { url, root } = await serve(wrap(overStdio("legacy")));
  const [mine, theirs] = [answering(), answering()];
  const [one, other] = await Promise.all([mcpHttp(url, mine), mcpHttp(url, theirs)]);
  void other.call("hang").catch(() => {});
  await until(() => seenIn(root, "tools/call")[0]);
  expect((await one.call("ask", { request: FORM })).text).toBe('"unanswered"');
  expect([mine.asked, theirs.asked]).toEqual([[], []]);
});

test("a key that nobody watches cannot answer an elicitation, even unasked", async () => {
  const server = await serve(wrap(overStdio("modern")));
  const create = async (...more) =>
    (await remit(["keys", "create", ...more, "--state", server.state, "--tools", "*"])).stdout.trim();
  const [robot, person] = [await create("robot"), await create("person", "--attended")];
  const params = {
    name: "ask",
    arguments: { request: FORM },
    requestState: "kept",
    inputResponses: { one: { action: "accept" } },
  };
  const post = (key) => postModern(server, "tools/call", params, { key, capabilities: { elicitation: {} } });
  expect(await post(robot)).toMatchObject({ status: 400, error: { code: -32021 } });
  expect(seenIn(server.root, "tools/call")[0].params.inputResponses).toEqual({});
  expect((await post(person)).json.result.content[0].text).toBe('{"action":"accept"}');
});
