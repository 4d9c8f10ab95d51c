import { denied, type Refusal } from "../../base/failure.ts";
import { quoted } from "../../base/text.ts";
import { malformedRequest, type RawRequest } from "../../model/raw.ts";
import { endpointOf, endpointOfOrigin } from "../../model/sandbox.ts";
import type { Incoming } from "../../system/listener.ts";
import { serverNameOf } from "../../system/proxy/tls.ts";

/** Given twice, these could be read in two ways. */
const SINGLE = ["host", "content-length", "content-type", "content-encoding", "transfer-encoding"];

export type Head = { readonly request: RawRequest; readonly refusal?: Refusal };

function wrongHost(what: string, origin: string): Refusal {
  const hint = "the tunnel, the name in TLS, the URL and the Host header must all name one host";
  return denied("proxy.wrong-host", `${what} does not name ${quoted(origin)}, which this connection is for`, hint);
}

/** Whether `authority`, as a Host header or a URL has it, is that of `origin`. */
function names(authority: string | undefined, origin: string): boolean {
  if (origin.endsWith(`//${authority}`)) return true;
  const port = origin.startsWith("https:") ? 443 : 80;
  return (endpointOf(authority ?? "") ?? endpointOf(`${authority}:${port}`)) === endpointOfOrigin(origin);
}

function checkFraming({ headers, headersDistinct, httpVersion }: Incoming): Refusal | undefined {
  if (headers.upgrade !== undefined)
    return denied(
      "proxy.upgrade",
      "an upgrade is refused, as remit could not see what follows it",
      "use plain HTTP/1.1, and SSE in place of a WebSocket",
    );
  const twice = SINGLE.find((name) => (headersDistinct[name]?.length ?? 0) > 1);
  if (twice !== undefined) return malformedRequest(`has the header ${twice} twice`, "send it once");
  const coding = headers["transfer-encoding"]?.toLowerCase();
  if (coding !== undefined && (coding !== "chunked" || httpVersion !== "1.1"))
    return malformedRequest("has a Transfer-Encoding other than chunked, in HTTP/1.1", "send a Content-Length");
  return undefined;
}

/**
 * Reads a request's line and headers. `origins` are those that its connection was opened for; without any, the request
 * came to the proxy's own port, and must give a whole URL.
 */
export function readHead(incoming: Incoming, origins: readonly string[] | undefined): Head {
  const { method = "", url = "", headers, socket } = incoming;
  const [, scheme, authority, rest = url] = /^(https?):\/\/([^/?#]*)(.*)$/is.exec(url) ?? [];
  const isHost = scheme && (endpointOf(authority ?? "") ?? endpointOf(`${authority}:1`));
  const inUrl = isHost && new URL(`${scheme}://${authority}`).origin;
  const origin = origins ? (origins.find((one) => names(headers.host, one)) ?? origins[0]) : inUrl;
  const [path = "", ...query] = rest.split("?");
  const flat = Object.entries(headers).map(([name, text]) => [name, String(text)]);
  const request = {
    origin: origin ?? "",
    method,
    path: path || "/",
    search: query.join("?"),
    headers: Object.fromEntries(flat),
  };
  if (!origin)
    return { request, refusal: malformedRequest("is not one for a proxy", "send CONNECT host:port, or a whole URL") };
  const name = serverNameOf(socket);
  const mismatch =
    (scheme !== undefined && inUrl !== origin && "the URL") ||
    (!names(headers.host, origin) && "the Host header") ||
    (name !== undefined && name !== new URL(origin).hostname && "the name in TLS");
  return { request, refusal: checkFraming(incoming) ?? (mismatch ? wrongHost(mismatch, origin) : undefined) };
}
