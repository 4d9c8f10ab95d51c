// From spawning a server with a set of 1,000 to its list of tools, and on to its first result.
import { reading } from "../harness/articles.mjs";
import { overStdio } from "../harness/clients.mjs";
import { contenders, listed, PEERS } from "../harness/contenders.mjs";
import { interleaved } from "../harness/measure.mjs";
import { others, ratio } from "../harness/report.mjs";
import { folder } from "../harness/scratch.mjs";

const starts = await interleaved(21, await contenders(folder()), async (args) => {
  const began = performance.now();
  const client = await listed(await overStdio(args()));
  const list = performance.now() - began;
  await reading(client)(0);
  const result = performance.now() - began;
  await client.close();
  return { list, result };
});
ratio("to the list of tools, against the SDK", starts.remit.list, starts.sdk.list, " ms", { most: 0.6 });
ratio("to the first result, against the SDK", starts.remit.result, starts.sdk.result, " ms", { most: 0.6 });
others("to the list of tools", starts, PEERS, "list", " ms");
process.exit();
