import { once } from "node:events";
import net from "node:net";
import { isAbsolute, join } from "node:path";
import { failed, isRefusal, type Refusal } from "../../base/failure.ts";
import { startTls } from "../client/dial.ts";
import { causeOf, isTlsFault } from "../client/faults.ts";
import { readWhole } from "../files.ts";
import type { PostgresAddress } from "./address.ts";

/** A connection to `host:port` that has passed the address rules. */
export type Dial = (endpoint: string, signal: AbortSignal) => Promise<net.Socket | Refusal>;

const SSL_REQUEST = Buffer.from([0, 0, 0, 8, 0x04, 0xd2, 0x16, 0x2f]);
const fault = (code: string): Error => Object.assign(new Error(code), { code });

function hintFor(cause: string): string {
  if (cause === "TLS_NOT_OFFERED") return "turn TLS on in the server, or put sslmode=disable in the address";
  return isTlsFault(cause)
    ? "check the server's certificate; in the address, sslrootcert=FILE names an authority and sslmode=disable does without TLS"
    : "check that the server is running, and its address";
}

const unreachable = (cause: string): Refusal =>
  failed("sql.unreachable", `no connection to the database was made (${cause})`, hintFor(cause), { cause });

async function secured(socket: net.Socket, address: PostgresAddress, signal: AbortSignal): Promise<net.Socket> {
  const ca = address.authorities === undefined ? undefined : readWhole(address.authorities, 4 * 1024 * 1024);
  if (typeof ca === "string") throw fault("SSLROOTCERT_UNREADABLE");
  socket.write(SSL_REQUEST);
  const [answer] = await Promise.race([once(socket, "data", { signal }), once(socket, "close")]);
  // Anything after the one letter would have come from before the handshake.
  if (String(answer) !== "S") throw fault("TLS_NOT_OFFERED");
  const anyName = address.tls === "verify-ca" && { checkServerIdentity: () => undefined };
  return startTls(socket, address.host, { ca: ca && Buffer.from(ca), ...anyName }, signal);
}

/** A socket on which the server waits for its first message. `signal` ends the attempt, and the socket later. */
export async function openSocket(
  address: PostgresAddress,
  dial: Dial,
  signal: AbortSignal,
): Promise<net.Socket | Refusal> {
  const { host, port, tls } = address;
  try {
    if (isAbsolute(host)) {
      // The name is fixed, so the address cannot lead to another program's socket.
      const local = net.connect({ path: join(host, `.s.PGSQL.${port}`), signal }).on("error", () => {});
      await once(local, "connect");
      return local;
    }
    const socket = await dial(`${host}:${port}`, signal);
    if (isRefusal(socket))
      return socket.error.class === "failed" ? unreachable(String(socket.error.details.cause)) : socket;
    return tls === "disable" ? socket : await secured(socket, address, signal);
  } catch (error) {
    return unreachable(causeOf(error));
  }
}
