// Keys and tokens, whole and damaged. Whoever reached the upstream must be entitled to, as read here with no JWT library.
import { createHmac, generateKeyPairSync, sign, verify } from "node:crypto";
import fc from "fast-check";
import { expect, test } from "vitest";
import { mock } from "../support/mock.ts";
import { expectUnharmed, holdsBothWays, mostly, mutated } from "../support/near-misses.ts";
import { folder, remit } from "../support/remit.ts";
import { serve } from "../support/serve.ts";

const [ours, theirs] = [generateKeyPairSync("ed25519"), generateKeyPairSync("ed25519")];
const jwkOf = ({ publicKey }) => ({ ...publicKey.export({ format: "jwk" }), kid: "1" });
const company = await mock(({ url }) =>
  url === "/keys" ? { keys: [jwkOf(ours)] } : { issuer: company.url, jwks_uri: `${company.url}/keys` },
);
const [upstream, state] = [await mock(() => ({})), folder()];
const keys = async (...words) => (await remit(["keys", ...words, "--state", state])).stdout.trim();
const REPLACED = await keys("create", "reader", "--tools", "get_*");
const KEY = await keys("rotate", "reader");
const AUDIENCE = `${upstream.url}/mcp`;
const CALLERS = `issuer "${company.url}" audience="${AUDIENCE}"
  role reader { claim groups eng ops; tools "get_*" }
  role writer { claim realm.roles writer; claim scope write; tools "create_*" }`;
const server = await serve(
  `wrap notes { base-url "${upstream.url}"; auth none; can get note { path "/note" }; can create note { path "/note" } }
  unattended "create_note" { reason "a test" }`,
  { state, files: { "callers.kdl": CALLERS }, args: ["--callers", "callers.kdl"] },
);
const NOW = Math.floor(Date.now() / 1000);

const has = (claim, ...wanted) => [claim].flat().some((one) => wanted.includes(one));

function methodsOf(header) {
  const [, bearer = ""] = /^bearer +(.*)$/i.exec(header.trim()) ?? [];
  if (bearer === KEY) return ["GET"];
  const [head, payload, signature = "", ...more] = bearer.split(".");
  const isSigned = verify(null, Buffer.from(`${head}.${payload}`), ours.publicKey, Buffer.from(signature, "base64url"));
  if (!isSigned || more.length > 0) return [];
  const { iss, aud, sub, exp, nbf = 0, cnf, groups, realm, scope } = JSON.parse(Buffer.from(payload, "base64url"));
  const isCurrent = typeof exp === "number" && exp > NOW && nbf <= NOW;
  const isPlain = typeof sub === "string" && sub !== "" && cnf === undefined;
  if (iss !== company.url || !has(aud, AUDIENCE) || !isCurrent || !isPlain) return [];
  const writes = has(realm?.roles, "writer") && has(typeof scope === "string" ? scope.split(" ") : scope, "write");
  return [has(groups, "eng", "ops") && "GET", writes && "POST"];
}

const claim = (usual, odd) => mostly(usual, [undefined, null, {}, [], 0, ...odd], 14);
const claims = fc.record({
  iss: claim([company.url], [`${company.url}/`, [company.url], upstream.url]),
  aud: claim([AUDIENCE, ["other", AUDIENCE]], [`${AUDIENCE}/`, `${AUDIENCE} other`, upstream.url, [[AUDIENCE]]]),
  sub: claim(["ann", "bo#1"], ["", "a\n", ["ann"]]),
  exp: mostly([NOW + 86_400, 1e300], [undefined, null, NOW - 1, NOW - 20, `${NOW + 86_400}`, -1]),
  nbf: claim([undefined, NOW - 5], [NOW + 86_400, "soon"]),
  cnf: mostly([undefined], [{ jkt: "x" }, null], 25),
  groups: mostly(["eng", ["x", "ops"]], [undefined, "Eng", "eng ops", "engineers", [["eng"]], { eng: true }], 4),
  realm: mostly([{ roles: ["writer"] }], [undefined, null, { roles: "writers" }, [{ roles: "writer" }], "writer"], 5),
  scope: mostly(["read write", ["write"]], [undefined, "read", "rewrite", "read,write", ["read write"]], 5),
});
const header = mostly(
  [{ alg: "EdDSA", kid: "1" }, { alg: "EdDSA" }],
  [
    ...["none", "HS256", "ES256", 1].map((alg) => ({ alg, kid: "1" })),
    ...[{ kid: "2" }, { kid: {} }, { jwk: jwkOf(theirs) }, { crit: ["x"] }, { crit: ["b64"], b64: false }].map(
      (more) => ({ alg: "EdDSA", ...more }),
    ),
    null,
  ],
);
const SIGNERS = {
  ours: (text) => sign(null, text, ours.privateKey),
  theirs: (text) => sign(null, text, theirs.privateKey),
  "of another token": () => sign(null, Buffer.from("e30.e30"), ours.privateKey),
  "the public key": (text) => createHmac("sha256", jwkOf(ours).x).update(text).digest(),
  nobody: () => Buffer.alloc(0),
};
const token = fc.tuple(header, claims, mostly(["ours"], Object.keys(SIGNERS), 6)).map(([head, payload, signer]) => {
  const text = [head, payload].map((part) => Buffer.from(JSON.stringify(part)).toString("base64url")).join(".");
  return `${text}.${SIGNERS[signer](Buffer.from(text)).toString("base64url")}`;
});
/** The id of one key, with the secret of another. */
const crossed = (first, second) => first.slice(0, -64) + second.slice(-64);
const key = mostly([KEY], [REPLACED, crossed(KEY, REPLACED), crossed(REPLACED, KEY), server.token, ""], 3);
const calls = fc.record({
  tool: fc.constantFrom("get_note", "create_note"),
  scheme: mostly(["Bearer ", "bearer  "], ["", "Basic ", "Bearer", "Bearer x, Bearer "], 15),
  bearer: mutated(mostly(token, key, 3), [".", " ", "=", "_", "0", "A", ",", "\xe9"], 6),
});

test("whatever key or token comes, the upstream is called only for one that is sound and has the tool", async () => {
  await holdsBothWays(calls, 150, async ({ tool, scheme, bearer }) => {
    const { status } = await server.call(tool, {}, { headers: { authorization: scheme + bearer } });
    const received = upstream.seen.splice(0);
    expect(status).toBeOneOf(received.length > 0 ? [200] : [401, 403, 404]);
    for (const { method, headers } of received) {
      expect(methodsOf(scheme + bearer)).toContain(method);
      expect(headers.authorization).toBeUndefined();
    }
    return received.length > 0;
  });
  expectUnharmed(server);
});
