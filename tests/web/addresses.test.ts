import { describe, expect, test } from "vitest";
import { makeProfile } from "../../src/model/profile.ts";
import { NO_AUTH } from "../../src/model/value.ts";
import { mock } from "../support/mock.ts";
import { until } from "../support/remit.ts";
import { offline } from "./network.ts";

// No address in this file is ever dialled: see network.ts.
const PUBLIC = "93.184.215.14";
const ANYWHERE = `wrap web { can fetch page { url-prefix "http://" "https://"; private-host "wiki.test" "10.1.2.3" } }`;

const NEVER = {
  loopback: ["127.0.0.1", "127.9.9.9", "::1", "::ffff:127.0.0.1"],
  "link-local": ["169.254.1.1", "fe80::1", "fe80::1%eth0", "::ffff:a9fe:101"],
  metadata: ["169.254.169.254", "100.100.100.200", "192.0.0.192", "168.63.129.16", "fd00:ec2::254"],
  multicast: ["224.0.0.1", "ff02::1"],
  unspecified: ["0.0.0.0", "0.1.2.3", "::"],
  reserved: ["255.255.255.255", "::7f00:1", "4000::1", "64:ff9b::7f00:1", "2002:7f00:1::", "2001::1", "not an address"],
};
const PRIVATE = ["10.0.0.1", "172.16.0.1", "192.168.1.1", "100.64.0.1", "198.18.0.1", "fc00::1", "::ffff:10.0.0.1"];

describe("a name that an agent chose", () => {
  test("is connected to at the public addresses that were checked", async () => {
    const addresses = [PUBLIC, "2606:2800:21f::1", "64:ff9b::5db8:d70e"];
    const { call, resolved, dialled } = await offline(ANYWHERE, { names: { "site.test": addresses } });
    expect((await call("fetch_page", { url: "https://site.test/" })).error.details.cause).toBe("ENEVERDIALLED");
    expect(resolved).toEqual(["site.test"]);
    expect(dialled).toEqual([`${addresses.join(" ")} 443`]);
  });

  test("is refused if any one address is not public, and private-host lifts only the private class", async () => {
    let address = "";
    const answer = () => [PUBLIC, address];
    const { call, dialled } = await offline(ANYWHERE, { names: { "site.test": answer, "wiki.test": answer } });
    for (const [kind, addresses] of Object.entries({ ...NEVER, private: PRIVATE })) {
      for (address of addresses) {
        for (const host of kind === "private" ? ["site.test"] : ["site.test", "wiki.test"]) {
          const { error } = await call("fetch_page", { url: `http://${host}/` });
          expect([address, error.class, error.code, error.details]).toEqual([
            address,
            "denied",
            "address.refused",
            { address_class: kind },
          ]);
          expect(JSON.stringify(error)).not.toContain(address);
        }
      }
    }
    expect(dialled).toEqual([]);
    for (address of PRIVATE) await call("fetch_page", { url: "http://wiki.test/" });
    expect(dialled).toEqual(PRIVATE.map((one) => `${PUBLIC} ${one} 80`));
  });

  test("private-host is exact", async () => {
    const names = { "a.wiki.test": ["10.0.0.1"], "wiki.test.": ["10.0.0.1"] };
    const { call, dialled } = await offline(ANYWHERE, { names });
    for (const host of ["a.wiki.test", "wiki.test.", "10.1.2.4"])
      expect((await call("fetch_page", { url: `http://${host}/` })).error.code).toBe("address.refused");
    await call("fetch_page", { url: "http://0x0a010203/" });
    expect(dialled).toEqual(["10.1.2.3 80"]);
  });

  test("is resolved once for a connection, so a second answer cannot be slipped in", async () => {
    const answers = [[PUBLIC], ["127.0.0.1"]];
    const { call, dialled } = await offline(ANYWHERE, { names: { "site.test": () => answers.shift() } });
    await call("fetch_page", { url: "http://site.test/" });
    expect((await call("fetch_page", { url: "http://site.test/" })).error.code).toBe("address.refused");
    expect(dialled).toEqual([`${PUBLIC} 80`]);
  });

  test("that has no address fails", async () => {
    const { call } = await offline(ANYWHERE);
    expect((await call("fetch_page", { url: "http://site.test/" })).error.details.cause).toBe("ENOTFOUND");
  });
});

test("a literal is refused in every spelling, with no lookup", async () => {
  const { call, resolved, dialled } = await offline(ANYWHERE);
  const spellings = [
    ...["127.0.0.1", "127.1", "2130706433", "0x7f000001", "0177.0.0.1", "0x7f.1", "127.0.0.1.", "%31%32%37.0.0.1"],
    ...["①②⑦.0.0.1", "127。0。0。1", "[::1]", "[0:0:0:0:0:0:0:1]", "[::ffff:127.0.0.1]", "[::127.0.0.1]", "0", "[::]"],
    ...["localhost", "LOCALHOST.", "app.localhost", "192.168.1", "0xa9fe0101"],
  ];
  for (const host of spellings)
    expect([host, (await call("fetch_page", { url: `http://${host}/` })).error.code]).toEqual([
      host,
      "address.refused",
    ]);
  expect([resolved, dialled]).toEqual([[], []]);
  await call("fetch_page", { url: `http://${PUBLIC}:8080/` });
  expect(dialled).toEqual([`${PUBLIC} 8080`]);
});

test("every hop of a redirect is checked, by its URL and by its addresses", async () => {
  const site = await mock(({ url }, response) => {
    const location = new URL(url, "http://site.test").searchParams.get("to");
    return location ? response.writeHead(302, { location }).end() : response.end("arrived");
  });
  const names = { "site.test": [PUBLIC], "inside.test": ["10.0.0.1"], "other.test": ["93.184.215.15"] };
  const { call, dialled } = await offline(ANYWHERE, { names, site });
  const via = (to) => call("fetch_page", { url: `http://site.test/?to=${encodeURIComponent(to)}` });
  expect((await via("http://inside.test/")).error.code).toBe("address.refused");
  expect((await via("http://0x7f.1/")).error.code).toBe("redirect.refused");
  expect((await via("file:///notes.txt")).error.code).toBe("redirect.refused");
  expect(new Set(dialled)).toEqual(new Set([`${PUBLIC} 80`]));
  expect((await via("http://other.test/")).result).toContain("arrived");
});

describe("an origin that was written down", () => {
  const API = `wrap api { base-url "http://site.test"; auth none; can get thing { path "/thing" } }`;

  test("may be private or loopback, and is never of another class", async () => {
    let address = "";
    const { call, dialled } = await offline(API, { names: { "site.test": () => [address] } });
    for (address of [...NEVER["link-local"], ...NEVER.metadata, ...NEVER.multicast, ...NEVER.unspecified])
      expect((await call("get_thing")).error.code).toBe("address.refused");
    for (address of ["10.0.0.1", "::1"]) await call("get_thing");
    expect(dialled).toEqual(["10.0.0.1 80", "::1 80"]);
  });

  test("lends its open connection to no web tool", async () => {
    const site = await mock();
    const { call } = await offline(`${API}\n${ANYWHERE}`, { names: { "site.test": ["10.0.0.1"] }, site });
    expect((await call("get_thing")).ok).toBe(true);
    expect((await call("fetch_page", { url: "http://site.test/thing" })).error.code).toBe("address.refused");
    expect(site.seen).toHaveLength(1);
  });

  test("in a url-prefix is still only a name, which must be public", async () => {
    const text = `wrap web { can fetch page { url-prefix "https://site.test/" } }`;
    const { call, dialled } = await offline(text, { names: { "site.test": ["127.0.0.1"] } });
    expect((await call("fetch_page", { url: "https://site.test/" })).error.code).toBe("address.refused");
    expect(dialled).toEqual([]);
  });

  test("is waited for only until the deadline, or until the call is cancelled", async () => {
    const names = { "site.test": () => new Promise(() => {}) };
    const slow = await offline(`limits { timeout "50ms" }\n${API}`, { names });
    expect((await slow.call("get_thing")).error.code).toBe("http.timeout");
    const { call, resolved } = await offline(API, { names });
    const cancel = new AbortController();
    const calling = call("get_thing", {}, cancel.signal);
    await until(() => resolved.length > 0);
    cancel.abort();
    expect((await calling).error.code).toBe("call.cancelled");
  });
});

test("an untrusted file gets the profile's origins through the same checks, and no private-host", async () => {
  const origins = [{ origin: "https://wiki.test", methods: ["GET"], paths: [], auth: NO_AUTH }];
  const profile = makeProfile({ name: "hosted", kind: "service", origins });
  const text = `
    wrap web {
      can fetch wiki { url-prefix "https://wiki.test/"; private-host "wiki.test" }
      can fetch page { url-prefix "https://" }
      can fetch local { url-prefix "http://127.0.0.1:9/" }
    }
    wrap api { base-url "wiki.test"; can get thing { path "/thing" } }`;
  let address = "10.0.0.1";
  const { call, dialled, guard } = await offline(text, { profile, names: { "wiki.test": () => [address] } });
  expect([...guard.tools.keys()]).toEqual(["fetch_wiki", "get_thing"]);
  expect((await call("fetch_wiki", { url: "https://wiki.test/" })).error.code).toBe("address.refused");
  address = "169.254.1.1";
  expect((await call("get_thing")).error.code).toBe("address.refused");
  expect(dialled).toEqual([]);
  address = PUBLIC;
  await call("fetch_wiki", { url: "https://wiki.test/" });
  expect(dialled).toEqual([`${PUBLIC} 443`]);
});
