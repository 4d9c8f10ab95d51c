import { defineConfig } from "vitest/config";

const SLOW = "tests/**/*.slow.test.ts";

/** By `--mode`. Without one, all suites run but the slow ones. */
const SUITES = { slow: { include: [SLOW] }, fuzz: { include: ["tests/**/*.test.ts"] } };

export default defineConfig(({ mode }) => ({
  test: {
    ...(SUITES[mode] ?? { include: ["tests/**/*.test.ts"], exclude: [SLOW] }),
    globalSetup: ["tests/support/build.ts"],
    // Tests start real programs, and a busy machine must not turn that into a failure.
    testTimeout: 90_000,
    hookTimeout: 120_000,
    maxWorkers: 3,
  },
}));
