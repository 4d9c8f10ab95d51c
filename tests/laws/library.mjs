// The library as a program: a JSON line in is one call, and a JSON line out its result.
import { createInterface } from "node:readline";
import { loadProfile, openGuard } from "../../dist/index.js";

const [file, state, profile] = process.argv.slice(2);
const guard = await openGuard({ files: [file], profile: await loadProfile(profile), state });
console.log("{}");
for await (const line of createInterface({ input: process.stdin }))
  console.log(JSON.stringify(await guard.call(...JSON.parse(line))));
await guard.close();
