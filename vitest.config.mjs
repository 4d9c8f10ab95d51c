import { defineConfig } from "vitest/config";

const SLOW = "tests/**/*.slow.test.ts";

// `--mode slow` runs the slow suites in place of the others.
export default defineConfig(({ mode }) => ({
  test: {
    ...(mode === "slow" ? { include: [SLOW] } : { include: ["tests/**/*.test.ts"], exclude: [SLOW] }),
    globalSetup: ["tests/support/build.ts"],
    // Tests start real programs, and a busy machine must not turn that into a failure.
    testTimeout: 90_000,
    hookTimeout: 120_000,
    maxWorkers: 3,
  },
}));
