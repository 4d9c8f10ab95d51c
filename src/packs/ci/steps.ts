import { basename } from "node:path";
import type { Inventory } from "../../system/inventory.ts";
import { directFiles, filesBelow } from "../documents.ts";

// Closed and ordered: nothing in a pack can add a place to look, or change what runs first.
const VALIDATOR_ROOTS = ["sdl", "validation", "profiles", "flags"];
const TEST_ROOTS = ["sdl/tests", "validation/tests", "build/tests", "profiles/tests", "ctfd/tests", "tests"];

const VALIDATOR = /^validate_.*\.(py|mjs)$/s;
const PYTHON_TEST = /^test.*\.py$/;
const NODE_TEST = /^(test|test[-_].*|.*[-_.]test)\.[cm]?js$/;

/** One process. `path` is the validator, or the root of the tests. */
export type CiStep = Readonly<{ kind: "validator" | "unittest" | "node-test"; path: string; argv: readonly string[] }>;

function validatorsIn(inventory: Inventory, root: string): CiStep[] {
  return directFiles(inventory, root, VALIDATOR).map((path) => ({
    kind: "validator",
    path,
    argv: [path.endsWith(".py") ? "python3" : process.execPath, path, "validate"],
  }));
}

function testsIn(inventory: Inventory, path: string): CiStep[] {
  const named = (name: RegExp): string[] => filesBelow(inventory, path).filter((file) => name.test(basename(file)));
  const steps: CiStep[] = [];
  if (named(PYTHON_TEST).length > 0)
    steps.push({ kind: "unittest", path, argv: ["python3", "-m", "unittest", "discover", "-s", path] });
  // Files are named one by one, since versions of Node differ on what a folder means.
  if (named(NODE_TEST).length > 0)
    steps.push({ kind: "node-test", path, argv: [process.execPath, "--test", ...named(NODE_TEST)] });
  return steps;
}

/** The pack's own validators, then its tests, found in the inventory alone. */
export function ciStepsOf(inventory: Inventory): CiStep[] {
  return [
    ...VALIDATOR_ROOTS.flatMap((root) => validatorsIn(inventory, root)),
    ...TEST_ROOTS.flatMap((root) => testsIn(inventory, root)),
  ];
}
