// The property tests, long: `npm run fuzz -- [SCALE [SEED]]`.
import { spawnSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

const [scale = "100", seed = String(Date.now() % 2 ** 31)] = process.argv.slice(2);
// Chosen by what they import, so that a property in a file of any name is run.
const suites = readdirSync("tests", { recursive: true })
  .map((name) => join("tests", name))
  .filter((file) => file.endsWith(".test.ts") && /support\/(fuzz|near-misses)/.test(readFileSync(file, "utf8")));

console.log(`scale ${scale}, seed ${seed}, ${suites.length} files`);
const env = { ...process.env, REMIT_FUZZ_SCALE: scale, REMIT_FUZZ_SEED: seed };
const args = ["node_modules/vitest/vitest.mjs", "run", "--testTimeout=3600000", "--mode", "fuzz", ...suites];
process.exitCode = spawnSync(process.execPath, args, { stdio: "inherit", env }).status ?? 1;
