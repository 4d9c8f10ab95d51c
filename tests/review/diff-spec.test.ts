import { describe, expect, it } from "vitest";
import { diffGuards } from "../../src/review/diff/compare.ts";
import { allowed, guardOf, set } from "../support/review.ts";

const TEXT = { type: "string" };
const OWNER = { name: "owner", in: "path", required: true, schema: TEXT };

function document(note = { type: "object", properties: { title: TEXT } }) {
  const json = { content: { "application/json": { schema: note } } };
  const file = { type: "object", properties: { file: { type: "string", format: "binary" } } };
  const paths = {
    "/{owner}/notes": {
      parameters: [OWNER],
      get: {
        operationId: "listNotes",
        parameters: [{ name: "state", in: "query", schema: { ...TEXT, enum: ["open", "all"] } }],
      },
      post: { operationId: "createNote", requestBody: json },
    },
    "/{owner}/files": {
      parameters: [OWNER],
      post: { operationId: "createFile", requestBody: { content: { "multipart/form-data": { schema: file } } } },
    },
  };
  return JSON.stringify({ openapi: "3.0.3", info: { title: "t", version: "1" }, paths });
}

const spec = (inside, beside = "") =>
  `wrap api { spec "api.json"; base-url "a.example"; auth none\n${inside}\n}\n${beside}`;

async function diff([before, oldNote], [after, newNote]) {
  const was = await guardOf(before, { "api.json": document(oldNote) });
  const now = await guardOf(after, { "api.json": document(newNote) });
  const { verdict, changes } = diffGuards(was, now);
  for (const { witness } of changes.filter((change) => change.witness))
    expect([allowed(was, witness), allowed(now, witness)]).toEqual([false, true]);
  return [verdict, changes.map(({ text, witness }) => text + (witness ? " [proven]" : "")).join("\n")];
}

const action = (input, steps = "call list note { args { owner $who } }") =>
  spec(`can list note; can create note\naction peek { input who { positional; required; ${input} }\n${steps}\n}`);
const uploads = (glob) => spec(`root "."; can create file { upload "${glob}" }`);
const titled = (title) => [spec("can create note"), { type: "object", properties: { title } }];
const META = { type: "object", properties: { meta: { type: "object", additionalProperties: true } } };

describe("a diff of grants from an API document", () => {
  it.each([
    [
      "a lifted denial",
      [spec("can list note; can create note; never create note")],
      [spec("can list note; can create note")],
      /create_note was denied, and is now granted.*proven/,
    ],
    ["a pin", [spec('can list note { pin state="open" }')], [spec("can list note")], /state.*proven/],
    ["a choice", titled({ ...TEXT, enum: ["a"] }), titled({ ...TEXT, enum: ["a", "b"] }), /takes b as title \[proven/],
    [
      "a length",
      titled({ ...TEXT, maxLength: 3 }),
      titled({ ...TEXT, maxLength: 4 }),
      /more than 3 characters \[proven/,
    ],
    [
      "a pattern",
      titled({ ...TEXT, pattern: "^a+$" }),
      titled({ ...TEXT, pattern: "^a*$" }),
      /outside \/\^a\+\$\/ \[proven/,
    ],
    ["an upload's files", [uploads("out/*.txt")], [uploads("out/**")], /other paths, such as out\/x.*proven/],
    [
      "an action's matches",
      [action('matches "a" message="m"')],
      [action('matches "a" "b" message="m"')],
      /values of who.*proven/,
    ],
    [
      "a restricted name inside a free object",
      [spec("can create note; restrict owner in o", set("o", "a")), META],
      [spec('can create note; restrict owner matches "a"'), META],
      /a key named owner.*proven/,
    ],
  ])("finds %s", async (_name, tight, loose, words) => {
    expect(await diff(tight, loose)).toEqual(["wider", expect.stringMatching(words)]);
    expect((await diff(loose, tight))[0]).toBe("narrower");
  });

  it("finds a new step, and cannot rank the loss of one", async () => {
    const more = action("", "call list note { args { owner $who } }\ncall create note { args { owner $who } }");
    expect(await diff([action("")], [more])).toEqual(["wider", expect.stringContaining("now also calls create_note")]);
    expect((await diff([more], [action("")]))[0]).not.toMatch(/same|narrower/);
  });

  it("follows a grant that only an action can reach", async () => {
    const shadowed = (glob) =>
      spec(`restrict owner matches "${glob}"; can list note
action list note { input who { positional; required }; call list note { args { owner $who } } }`);
    expect(await diff([shadowed("a")], [shadowed("[ab]")])).toEqual([
      "wider",
      expect.stringContaining("list_note, as a step of an action,"),
    ]);
  });

  it("is unknown where a union differs and no call tells the two apart", async () => {
    const union = (...lengths) => titled({ anyOf: lengths.map((maxLength) => ({ ...TEXT, maxLength })) });
    expect((await diff(union(20, 30), union(20, 40)))[0]).toBe("unknown");
    expect((await diff(union(20, 30), union(30, 20)))[0]).toBe("same");
  });
});
