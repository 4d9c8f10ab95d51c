import type { IPv4, IPv6 } from "ipaddr.js";
import { denied, type Refusal } from "../base/failure.ts";
import { ipaddr } from "../base/lazy.ts";
import { withoutBrackets } from "../base/url.ts";
import type { Addresses, Reach } from "../model/reach.ts";

/** `reserved` is what has no place in a request: broadcast, and IPv6 that tunnels or embeds another address. */
type AddressClass =
  "public" | "private" | "loopback" | "link-local" | "metadata" | "multicast" | "unspecified" | "reserved";

const ADMITTED: Readonly<Record<Addresses, readonly AddressClass[]>> = {
  public: ["public"],
  private: ["public", "private"],
  "allow-loopback": ["public", "private", "loopback"],
};

/** Where clouds hand out credentials. Most of these lie in ranges that would pass as private or public. */
const METADATA_V4 = ["169.254.169.254", "100.100.100.200", "192.0.0.192", "168.63.129.16"];
const METADATA_V6 = ["fd00:ec2::/64", "fd20:ce::254/128", "fd00:42::42/128", "fd00:a9fe:a9fe::1/128"];

/** By the names that ipaddr.js gives to ranges. One that is not here is `reserved`. */
const RANGES: Readonly<Record<string, AddressClass>> = {
  unicast: "public",
  private: "private",
  carrierGradeNat: "private",
  uniqueLocal: "private",
  deprecatedSiteLocal: "private",
  // Ranges for documentation and benchmarks are not routed on the internet, and networks use them inside.
  reserved: "private",
  loopback: "loopback",
  linkLocal: "link-local",
  multicast: "multicast",
  unspecified: "unspecified",
};

function classOfV4(address: IPv4): AddressClass {
  return METADATA_V4.includes(address.toString()) ? "metadata" : (RANGES[address.range()] ?? "reserved");
}

function classOfV6(address: IPv6): AddressClass {
  const library = ipaddr();
  const within = (range: string): boolean => address.match(library.IPv6.parseCIDR(range));
  const embedded = (): AddressClass => classOfV4(new library.IPv4(address.toByteArray().slice(12)));
  if (within("::ffff:0:0/96")) return embedded();
  // A NAT64 gateway connects to the embedded address from wherever it stands.
  if (within("64:ff9b::/96")) return embedded() === "public" ? "public" : "reserved";
  if (METADATA_V6.some(within)) return "metadata";
  const found = RANGES[address.range()] ?? "reserved";
  return found === "public" && !within("2000::/3") ? "reserved" : found;
}

/** The class of an IP address in any spelling, with or without brackets. A host name has none. */
export function classOf(host: string): AddressClass | undefined {
  if (host === "127.0.0.1") return "loopback";
  if (!/:|^\d/.test(host)) return undefined;
  // The URL parser makes one spelling of all. It knows no zone, which changes no class.
  const bare = withoutBrackets(host).replace(/%.*/, "");
  const spelt = `http://${bare.includes(":") ? `[${bare}]` : bare}`;
  if (!URL.canParse(spelt)) return "reserved";
  const { hostname } = new URL(spelt);
  if (hostname.startsWith("[")) return classOfV6(ipaddr().IPv6.parse(hostname.slice(1, -1)));
  return /^[\d.]+$/.test(hostname) ? classOfV4(ipaddr().IPv4.parse(hostname)) : undefined;
}

/** What a URL's host says of its class before any lookup. */
export function classOfHost(hostname: string): AddressClass | undefined {
  return /(^|\.)localhost\.?$/.test(hostname) ? "loopback" : classOf(hostname);
}

/** `endpoint` is `host:port`. */
export const classOfEndpoint = (endpoint: string): AddressClass | undefined =>
  classOfHost(endpoint.replace(/:\d+$/, ""));

export const isLoopbackEndpoint = (endpoint: string): boolean => classOfEndpoint(endpoint) === "loopback";

/** The refusal names the class and never the address, which would map the network for whoever asks. */
export function checkClass(found: AddressClass, addresses: Addresses): Refusal | undefined {
  if (ADMITTED[addresses].includes(found)) return undefined;
  const hints: Partial<Record<AddressClass, string>> = {
    private: "only the guardfile can allow this, by naming the host in private-host",
    loopback: "only an address that the guardfile itself spells out may be on this machine",
  };
  const message = `the host has an address of the class ${found}, which is not allowed`;
  const hint = hints[found] ?? "no guardfile can allow such an address; use another host";
  return denied("address.refused", message, hint, { address_class: found });
}

/** Whether the sandboxed program among `reaches` may connect to `endpoint`, as `endpointOf` spells it. */
export function checkEgress(reaches: readonly Reach[], endpoint: string): Refusal | undefined {
  const network = reaches.find((reach) => reach.kind === "program")?.program.sandbox?.network;
  if (!network?.allow.includes(endpoint)) {
    const hint = "only the guardfile can allow it, with `allow` in the sandbox's network need";
    const message = "the sandbox does not allow this host and port";
    return { ...denied("sandbox.host-not-allowed", message, hint), rule: network?.at };
  }
  const found = classOfEndpoint(endpoint);
  return found && checkClass(found, "allow-loopback");
}
