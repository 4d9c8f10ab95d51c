import { chmodSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { CAN_CONFINE } from "../sandbox/project.ts";
import { folder, library, open } from "../support/remit.ts";

const FILES =
  "srv.js|my srv.js|index.js|app/index.js|bin/srv|pre.js|server.py|pkg/server.py|tool/__main__.py|run.sh|a.sh|b.sh|sub/run.sh|sub/srv.js|sub/b.mk|prog.awk|notes.txt";
const WRITER = 'wrap docs { root "."; can write doc { path "**" } }';

async function refusalsOf(text, paths) {
  const { openGuard, profiles } = await library();
  const root = folder({
    ...Object.fromEntries(FILES.split("|").map((name) => [name, ""])),
    "guard.kdl": `${WRITER}\n${text}`,
  });
  chmodSync(join(root, "run.sh"), 0o755);
  const guard = await openGuard({ files: [join(root, "guard.kdl")], profile: profiles.local, state: folder() });
  await guard.close();
  return paths.map((path) => guard.dryRun("write_doc", { path, content: "" }).error?.code);
}

// A command line, the files that it runs or would run, and those that are only its data.
test.each([
  [["node", "srv.js", "notes.txt"], ["srv.js"], ["notes.txt"]],
  [["node", "srv"], ["srv.js", "srv"], []],
  [["node", "."], ["index.js", "package.json"], ["srv.js"]],
  [["node", "app"], ["app/index.js"], []],
  [["node", "--max-old-space-size=200", "bin/srv"], ["bin/srv"], []],
  [["node", "-r", "./pre.js", "srv.js", "index.js"], ["pre.js", "srv.js"], ["index.js"]],
  [["node", "--require=./pre.js", "srv.js"], ["pre.js", "srv.js"], []],
  [["node", "absent.js"], ["absent.js"], []],
  [["node", "--check", "srv.js"], [], ["srv.js"]],
  [["python3", "-m", "pkg.server"], ["pkg/server.py"], []],
  [["python3", "-m", "tool"], ["tool/__main__.py", "tool.py"], []],
  [["python3.12", "-W", "ignore", "-mserver"], ["server.py", "server/__init__.py"], []],
  [["python3", "-m", "py_compile", "server.py"], ["py_compile.py"], ["server.py"]],
  [["bash", "-euo", "pipefail", "bin/srv"], ["bin/srv"], []],
  [["sh", "-c", "cd sub && ./run.sh; node srv.js"], ["sub/run.sh", "sub/srv.js"], ["srv.js"]],
  [["sh", "-ec", "./run.sh>&2 <notes.txt"], ["run.sh"], ["notes.txt"]],
  [["sh", "-c", "echo $(./run.sh); (./a.sh)"], ["run.sh", "a.sh"], []],
  [["sh", "-c", 'A=1 node "my srv.js" | node $PWD/srv.js'], ["my srv.js", "srv.js"], []],
  [["sh", "-c", ". ./a.sh; . ./b.sh; exec ./run.sh"], ["a.sh", "b.sh", "run.sh"], []],
  [["env", "A=1", "timeout", "5", "node", "srv.js"], ["srv.js"], []],
  [["uv", "run", "server.py"], ["server.py"], []],
  [["npx", "-y", "some-server", "./sub", "notes.txt"], [], ["sub/srv.js", "notes.txt"]],
  [["awk", "-fprog.awk", "notes.txt"], ["prog.awk"], ["notes.txt"]],
  [["awk", "1", "notes.txt"], [], ["notes.txt"]],
  [["make", "-C", "sub", "-f", "b.mk"], ["sub/b.mk"], []],
  [["grep", "-n", "node", "notes.txt"], [], ["notes.txt"]],
  [["cat", "./run.sh"], [], ["run.sh"]],
])("under %j, %j cannot be written and %j can", async ([bin, ...argv], scripts, data) => {
  const text = `wrap it { exec ${bin}; cwd "."; can run it { argv ${argv.map((word) => JSON.stringify(word)).join(" ")}; sealed } }`;
  expect(await refusalsOf(text, [...scripts, ...data])).toEqual([
    ...scripts.map(() => "path.unwritable"),
    ...data.map(() => undefined),
  ]);
});

test("a value's address is a script too, where its provider is an interpreter", async () => {
  const text =
    'provider script { exec sh }\nwrap it { base-url "api.example"; auth bearer { value script "a.sh" }; can get it { path "/" } }';
  expect(await refusalsOf(text, ["a.sh", "b.sh"])).toEqual(["path.unwritable", undefined]);
});

test.skipIf(!CAN_CONFINE)(
  "what a sandbox builds may be run in a sandbox, and nowhere else (needs bubblewrap)",
  async () => {
    const sandbox = 'sandbox { require filesystem { read "."; write "out" } }';
    const text = (around) => `wrap sh {
    exec sh; cwd "."
    can run build { argv "-c" "echo echo built > out/app.sh"; sealed; ${sandbox} }
    can run app { argv "out/app.sh"; sealed; ${around} }
  }`;
    const [confined, loose] = [await open(text(sandbox)), await open(text(""))];
    expect([(await confined.call("sh_build")).ok, (await confined.call("sh_app")).result?.stdout]).toEqual([
      true,
      "built\n",
    ]);
    expect((await loose.call("sh_build")).error?.code).toBe("sandbox.unprotected");
  },
);
