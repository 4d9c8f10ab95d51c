import { overHttp } from "../harness/clients.mjs";
import { compare, contenders, listed, newKey } from "../harness/contenders.mjs";
import { memoryOf } from "../harness/measure.mjs";
import { others, ratio, under } from "../harness/report.mjs";
import { assertRecorded, folder } from "../harness/scratch.mjs";

const state = folder();
const key = newKey(state);
const clients = {};
// ivotoby answers a POST with 202 and sends its reply on another stream, which this client does not open.
const { ivotoby: _, ...servers } = await contenders(state);
for (const [name, args] of Object.entries(servers))
  clients[name] = await listed(await overHttp(args, name === "remit" ? key : undefined));

const reads = await compare(clients);
ratio("CPU per read, against the SDK", reads.remit.cpu, reads.sdk.cpu, " µs", { most: 0.4 });
ratio("reads per second, against the SDK", reads.remit.rate, reads.sdk.rate, "", { least: 3 });
under("peak memory", memoryOf(clients.remit.pid).peak, 200);
others("CPU per read", reads, ["floor", "logged", "fastmcp"], "cpu", " µs");
others("reads per second", reads, ["floor", "logged", "fastmcp"], "rate", "");

for (const client of Object.values(clients)) await client.close();
assertRecorded(state, clients.remit.calls);
process.exit();
