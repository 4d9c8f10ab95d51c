// Loaded into remit with --import. It notes, from below, each process, connection, name lookup, secret read and write,
// with the audit log as it stands at that moment. It resolves no name, so nothing outside this machine is reached.
import childProcess from "node:child_process";
import dns from "node:dns";
import fs from "node:fs";
import { createRequire, syncBuiltinESMExports } from "node:module";
import net from "node:net";
import { basename } from "node:path";

const { LAWS_LOG: log, LAWS_STATE: state, LAWS_ROOT: root } = process.env;
const Database = createRequire(import.meta.url)("libsql");
const [append, exists, realpath] = [fs.writeSync, fs.existsSync, fs.realpathSync];
const descriptor = fs.openSync(log, "a");
let database;

function recorded() {
  if (!exists(`${state}/state.db`)) return [];
  try {
    database ??= new Database(`${state}/state.db`);
    const rows = database.prepare("SELECT tool, facts FROM audit WHERE decision = 'allow' AND ends IS NULL").all();
    return rows.map(({ tool, facts }) => [tool, JSON.parse(facts).event].filter(Boolean).join(" "));
  } catch {
    return [];
  }
}

const note = (what, detail) => append(descriptor, `${JSON.stringify({ what, detail, recorded: recorded() })}\n`);

function watch(holder, name, before) {
  const original = holder[name];
  holder[name] = function (...args) {
    before(...args);
    return original.apply(this, args);
  };
}

function noteWrite(path) {
  const real = String(path).replace(/^\/proc\/self\/fd\/\d+/, (folder) => realpath(folder));
  if (!real.startsWith(state) && real !== "/dev/null") note("write", real.replace(`${root}/`, ""));
}

watch(childProcess, "spawn", (program, args) => note("process", [basename(program), ...args]));
watch(net.Socket.prototype, "connect", (...args) => note("connection", args.flat()[0].port));
for (const holder of [dns, dns.promises]) {
  watch(holder, "lookup", (host) => {
    if (net.isIP(host)) return;
    note("lookup", host);
    throw Object.assign(new Error("never resolved"), { code: "ENOTFOUND" });
  });
}
watch(fs, "openSync", (path, flags = "r") => {
  if (typeof flags === "number" ? (flags & 3) !== 0 : /[wa+]/.test(flags)) noteWrite(path);
  else if (String(path).endsWith(".secret")) note("secret", basename(String(path)));
});
for (const name of ["mkdirSync", "mkdtempSync", "renameSync", "linkSync", "unlinkSync"]) watch(fs, name, noteWrite);
syncBuiltinESMExports();
