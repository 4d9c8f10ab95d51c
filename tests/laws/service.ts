import { writeFileSync } from "node:fs";
import { recordsIn } from "../mcp/support.ts";
import { createKey } from "../service/support.ts";
import { remit, until } from "../support/remit.ts";
import { serve } from "../support/serve.ts";

/** A served guard, with the operator's ways to change it under a call. */
export async function service(text, options = {}) {
  const server = await serve(text, options);
  const { token, request, state } = server;
  const reloads = () => server.logs().filter(({ message }) => message === "reloaded").length;
  return {
    ...server,
    records: () => recordsIn(state),
    key: (name, ...tools) => createKey(state, name, "--attended", "--tools", ...tools),
    revoke: (name) => remit(["keys", "revoke", name, "--state", state]),
    async reload(changed = text) {
      const before = reloads();
      writeFileSync(server.file, changed);
      server.child.kill("SIGHUP");
      await until(() => reloads() > before, "the reload");
    },
    /** Waits until a question is in the console, and gives the way to approve it. */
    async question() {
      const { id } = await until(async () => (await request("/admin/approvals", { key: token })).json[0], "a question");
      return () => request(`/admin/approvals/${id}`, { key: token, body: { approve: true } });
    },
    /** Waits until this many calls are in the gate. */
    inFlight: (count) =>
      until(async () => (await request("/metrics", { key: token })).text.includes(`remit_calls_in_flight ${count}\n`)),
  };
}

export const requests = ({ seen }) => seen.map(({ method, url }) => `${method} ${url}`);
