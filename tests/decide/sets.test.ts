import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { open, remit } from "../support/remit.ts";
import { encyclopedia, set } from "./support.ts";

const verdict = (guard, tool, args) => guard.dryRun(tool, args).error?.code ?? "allowed";

test("membership is exact", async () => {
  const guard = await open(encyclopedia(["Earth", "M*A*S*H", "Caf\u00e9"]));
  const of = (title) => verdict(guard, "get_article_summary", { title });
  expect(["Earth", "M*A*S*H", "Caf\u00e9"].map(of)).toEqual(["allowed", "allowed", "allowed"]);
  for (const title of ["earth", "Earth ", "MASH", "Cafe\u0301", "constructor", "Earth\0"])
    expect(of(title)).toBe("value.not-in-set");
});

test("the description and count are shown everywhere, and the members nowhere", async () => {
  const guard = await open(encyclopedia(["Zanzibar", "Yukon"]));
  const file = join(guard.root, "guard.kdl");
  const places = [
    JSON.stringify(guard.tools),
    JSON.stringify(await guard.call("get_article_summary", { title: "Mars" })),
    (await remit(["describe", file])).stdout,
    (await remit(["describe", "--json", file])).stdout,
    (await remit(["call", file, "get_article_summary", "--help"])).stdout,
  ];
  for (const text of places) {
    expect(text).toContain("Some titles.");
    expect(text).toContain("2 members");
    expect(text).not.toMatch(/Zanzibar|Yukon/);
  }
});

test("emit-enum shows the members in the schema", async () => {
  const guard = await open(encyclopedia(["b", "a"], undefined, "emit-enum=#true"));
  expect(guard.tools[0].inputSchema.properties.title.enum).toEqual(["a", "b"]);
});

describe("one set binds every input of a name", () => {
  const text = `${set("repos", ["acme/web", "acme/api", "a/b/c"])}\n${set("labels", ["bug", "7"])}
  wrap api {
      base-url "api.example"
      auth none
      restrict "{owner}/{repo}" in repos
      can get repo { path "/{owner}/{repo}" }
      can search code { path "/search"; query "owner"; query "name" upstream="repo" }
      can create move { path "/{owner}/{repo}/move"; body { object "to" { field "owner" type="string"; field "repo" type="string" } } }
      can add label { path "/labels"; body { array "names" options=labels; field "id" type="integer" options=labels } }
  }`;
  test.each([
    ["get_repo", { owner: "acme", repo: "web" }, "allowed"],
    ["get_repo", { owner: "acme", repo: "billing" }, "value.not-in-set"],
    ["get_repo", { owner: "a/b", repo: "c" }, "value.not-in-set"],
    ["get_repo", { owner: "a", repo: "b/c" }, "value.not-in-set"],
    ["search_code", { owner: "acme", name: "api" }, "allowed"],
    ["search_code", { owner: "acme", name: "billing" }, "value.not-in-set"],
    ["search_code", { owner: "acme" }, "argument.missing"],
    ["create_move", { owner: "acme", repo: "web", to: { owner: "acme", repo: "api" } }, "allowed"],
    ["create_move", { owner: "acme", repo: "web", to: { owner: "rival", repo: "api" } }, "value.not-in-set"],
    ["create_move", { owner: "acme", repo: "web", to: '{"owner":"rival","repo":"api"}' }, "value.not-in-set"],
    ["add_label", {}, "allowed"],
    ["add_label", { names: ["bug", 7], id: "7" }, "allowed"],
    ["add_label", { names: ["bug", "wontfix"] }, "value.not-in-set"],
    ["add_label", { id: 8 }, "value.not-in-set"],
  ])("%s %j: %s", async (tool, args, expected) => {
    expect(verdict(await open(text), tool, args)).toBe(expected);
  });
});

test("a restricted list cannot be left empty", async () => {
  const guard = await open(
    `${set("orgs", ["acme"])}\nwrap a { base-url "a.example"; auth none; restrict org in orgs; can list a { path "/a"; query { array "org" } } }`,
  );
  expect([["acme"], []].map((org) => verdict(guard, "list_a", { org }))).toEqual(["allowed", "argument.bound"]);
});
