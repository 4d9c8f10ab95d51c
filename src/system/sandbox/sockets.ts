import { randomBytes } from "node:crypto";
import { rmSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { errorCode } from "../attempt.ts";
import { type Handlers, listen } from "../listener.ts";
import { makeFolder } from "../write.ts";
import { closeAll, entriesOf, openPath } from "./paths.ts";

export type PrivateListener = { readonly path: string; close(): Promise<void> };

// A socket's address holds 107 bytes, so it goes through a descriptor of the folder, however deep that lies.
const addressOf = (folder: number, name: string): string => `/proc/self/fd/${folder}/${name}`;

/** Listens on a new Unix socket in `folder`, which only this user may enter. Gives the system's code if it cannot. */
export async function listenPrivately(folder: string, handlers: Handlers): Promise<PrivateListener | string> {
  const held = makeFolder(folder, 0o700) === undefined ? openPath(folder) : undefined;
  if (held === undefined) return "EACCES";
  const name = `${randomBytes(8).toString("hex")}.sock`;
  const listener = await listen({ path: addressOf(held, name) }, handlers);
  if (listener.ok) return { path: join(folder, name), close: () => listener.close().then(() => closeAll([held])) };
  closeAll([held]);
  return listener.fault;
}

function isAbandoned(path: string): Promise<boolean> {
  return new Promise((resolve) => {
    const socket = connect({ path });
    socket.on("error", (error) => resolve(errorCode(error) === "ECONNREFUSED"));
    socket.on("connect", () => {
      socket.destroy();
      resolve(false);
    });
  });
}

/** Removes the sockets that a crashed remit left in `folder`. Those of one that still runs answer, and stay. */
export async function sweepSockets(folder: string): Promise<void> {
  const entries = entriesOf(folder);
  const held = entries === "unreadable" || entries.length === 0 ? undefined : openPath(folder);
  if (held === undefined || entries === "unreadable") return;
  try {
    for (const { name, kind } of entries) {
      const address = addressOf(held, name);
      if (kind === "file" && name.endsWith(".sock") && (await isAbandoned(address))) rmSync(address, { force: true });
    }
  } finally {
    closeAll([held]);
  }
}
