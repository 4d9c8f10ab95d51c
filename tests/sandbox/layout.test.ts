import { realpathSync } from "node:fs";
import { join, relative } from "node:path";
import { expect, test } from "vitest";
import { compile } from "../../src/compile/compile.ts";
import { profiles } from "../../src/model/profile.ts";
import { layOut } from "../../src/programs/sandbox/layout.ts";
import { HiddenPathScanner } from "../../src/programs/sandbox/scan.ts";
import { folder } from "../support/remit.ts";

const FILES = { "src/a.txt": "", "src/deep/.env": "", "docs/b.txt": "", ".git/config": "", "bin/run.sh": "" };

// Each mount is `rw` or `ro`, in the order in which they are made, and then come the masks.
test.skipIf(process.platform !== "linux").each([
  ["only what is declared", "", 'read "docs"', ["ro docs"]],
  ["a hidden file in what is read", 'hide "**/.env"', 'read "src"', ["ro src", "mask src/deep/.env"]],
  ["nothing for a hidden file elsewhere", 'hide "**/.env"', 'read "docs"', ["ro docs"]],
  [
    "the folders above a hidden file, pinned",
    'hide "**/.env"',
    'write "src"',
    ["rw src", "rw src/deep", "mask src/deep/.env"],
  ],
  ["one mask for a hidden folder", 'hide "src/deep" "**/.env"', 'read "src"', ["ro src", "mask src/deep"]],
  ["no declared path inside a hidden one", 'hide "src"', 'read "docs" "src/deep"', ["ro docs"]],
  [
    "the guardfile, its program and .git, read-only",
    "",
    'write "."',
    ["rw .", "rw bin", "ro .git", "ro guard.kdl", "ro bin/run.sh"],
  ],
])("a sandbox's layout has %s (needs Linux)", async (_name, beside, paths, expected) => {
  const text = `${beside}\nwrap it { exec "./bin/run.sh"; sandbox { require filesystem { ${paths} } }; can run it }`;
  const root = realpathSync(folder({ ...FILES, "guard.kdl": text }));
  const { guard } = await compile({ files: [join(root, "guard.kdl")], profile: profiles.local });
  const { filesystem } = [...guard.tools.values()][0].effect.program.sandbox;
  const { mounts, masks } = layOut(
    guard.hiding,
    filesystem,
    { cwd: root, reads: [] },
    new HiddenPathScanner(guard.hiding),
  );
  const named = (path) => relative(root, path) || ".";
  expect([
    ...mounts.map(({ path, writable }) => `${writable ? "rw" : "ro"} ${named(path)}`),
    ...masks.map((path) => `mask ${named(path)}`),
  ]).toEqual(expected);
});
