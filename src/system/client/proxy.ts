import http from "node:http";
import type { Socket } from "node:net";
import { blocked, failed, type Refusal } from "../../base/failure.ts";
import { RefusalError } from "../../base/refusal-error.ts";
import { decode } from "../../base/url.ts";
import { dial, type Network, portOf, secured } from "./dial.ts";
import { causeOf } from "./faults.ts";

export type HttpProxy = {
  readonly url: URL;
  /** For the proxy alone: never sent through a tunnel. */
  readonly headers: Readonly<Record<string, string>>;
  /** What the redactor must mask, as an error page could echo it. */
  readonly secrets: readonly string[];
};

/** Reads the value of `http-proxy`: `[http[s]://][user:password@]host[:port]`. */
export function parseProxy(text: string): HttpProxy | Refusal {
  const spelt = text.includes("://") ? text : `http://${text}`;
  const url = URL.canParse(spelt) ? new URL(spelt) : undefined;
  if (url === undefined || !/^https?:$/.test(url.protocol) || url.pathname + url.search + url.hash !== "/") {
    const hint = 'write it as "http://proxy.example:3128", with any password percent-encoded';
    return blocked("http.bad-proxy", "the value of http-proxy is not the URL of an HTTP proxy", hint);
  }
  if (url.username === "" && url.password === "") return { url, headers: {}, secrets: [] };
  const [user, password] = [decode(url.username) ?? url.username, decode(url.password) ?? url.password];
  const headers = { "proxy-authorization": `Basic ${Buffer.from(`${user}:${password}`).toString("base64")}` };
  return { url, headers, secrets: [`${user}:${password}`, password || user] };
}

export function proxyRefused(status: number): Refusal {
  const hint = status === 407 ? "check the user name and password in http-proxy" : "check what the proxy allows";
  return failed("http.proxy-refused", `the proxy answered ${status}`, hint, { status });
}

export async function dialProxy(network: Network, { url }: HttpProxy, signal: AbortSignal): Promise<Socket> {
  try {
    return await secured(await dial(network, url, "allow-loopback", signal), url);
  } catch (error) {
    if (error instanceof RefusalError) throw error;
    const cause = causeOf(error);
    const hint = "check that the proxy is running, and the value of http-proxy";
    throw new RefusalError(failed("http.proxy-unreachable", `the proxy gave no reply (${cause})`, hint, { cause }));
  }
}

/** Asks the proxy, on `socket`, for a tunnel to the URL's host. */
export function tunnel(socket: Socket, proxy: HttpProxy, url: URL): Promise<Socket> {
  const path = `${url.hostname}:${portOf(url)}`;
  const headers = { host: path, ...proxy.headers };
  return new Promise((resolve, reject) => {
    const asking = http.request({ createConnection: () => socket, method: "CONNECT", path, headers });
    asking.on("error", reject).on("connect", ({ statusCode = 0 }) => {
      if (statusCode >= 200 && statusCode < 300) return resolve(socket);
      socket.destroy();
      reject(new RefusalError(proxyRefused(statusCode)));
    });
    asking.end();
  });
}
