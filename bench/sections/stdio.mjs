import { commenting } from "../harness/articles.mjs";
import { overStdio } from "../harness/clients.mjs";
import { compare, contenders, listed, PEERS } from "../harness/contenders.mjs";
import { others, ratio } from "../harness/report.mjs";
import { assertRecorded, folder } from "../harness/scratch.mjs";

const state = folder();
const clients = {};
for (const [name, args] of Object.entries(await contenders(state)))
  clients[name] = await listed(await overStdio(args()));
const { remit, sdk, floor, logged } = clients;

const reads = await compare(clients);
ratio("CPU per read, against the SDK", reads.remit.cpu, reads.sdk.cpu, " µs");
ratio("reads per second, against the SDK", reads.remit.rate, reads.sdk.rate, "", { least: 2.5 });
const changes = await compare({ remit, sdk }, { job: commenting });
ratio("synced changes per second, against the SDK", changes.remit.rate, changes.sdk.rate, "");
const single = await compare({ remit, sdk, floor, logged }, { width: 1, warm: 500, rounds: 25, ms: 100 });
ratio("CPU per read with one in flight, against the SDK", single.remit.cpu, single.sdk.cpu, " µs", { most: 0.7 });
others("CPU per read", reads, PEERS, "cpu", " µs");
others("CPU per read with one in flight", single, ["floor", "logged"], "cpu", " µs");
others("reads per second", reads, PEERS, "rate", "");

for (const client of Object.values(clients)) await client.close();
assertRecorded(state, remit.calls);
process.exit();
