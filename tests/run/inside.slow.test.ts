import { once } from "node:events";
import { createServer } from "node:net";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { CAN_CONFINE, IS_ROOT, pathWith } from "../sandbox/project.ts";
import { mock } from "../support/mock.ts";
import { CURL, PYTHON } from "../support/needs.ts";
import { atEnd, folder, problemsOf, run, until } from "../support/remit.ts";
import { awaiting, BASIC, mcpCalls, project, SECRET } from "./support/project.ts";

const TOKEN = "a-real-token-0123456789";
const notesAt = (url, more = "") =>
  `wrap notes { base-url "${url}"; auth bearer { value env "NOTES_TOKEN" }; can get note { path "/notes/{id}" } }\n${more}`;

describe.skipIf(!CAN_CONFINE).each(IS_ROOT ? ["root", "nobody"] : ["this user"])("as %s (needs bubblewrap)", (user) => {
  const nobody = user === "nobody";

  test("the project is there, and nothing else of the user's", async () => {
    const other = folder({ "notes.txt": "of another project" });
    const guardfile = `${BASIC}wrap w { base-url "example.com"; auth bearer { value file "token.txt" }; can get it { path "/" } }`;
    const files = { "token.txt": TOKEN, ".env.example": "PASSWORD=", "deep/er/.env.local": SECRET };
    const here = project(guardfile, { files, nobody, env: { OF_REMIT: SECRET } });
    const allowed = [
      "cat a.txt .env.example",
      "echo b > b.txt",
      "git mv a.txt deep/er/",
      "getent hosts $(uname -n)",
      "touch ~/x /tmp/x",
      'test "$(whoami)" = agent',
    ];
    const refused = [
      ...[
        ".env",
        "deep/er/.env.local",
        "token.txt",
        `${here.home}/.gitconfig`,
        `${other}/notes.txt`,
        "/etc/shadow",
      ].map((path) => `cat ${path}`),
      ...[
        `ls ${here.state}`,
        "ln .env copy",
        "mv .env copy",
        "mv deep/er deep/moved",
        "umount .env",
        "unshare -Ur true",
      ],
      ...["grep -a OF_REMI[T]= /proc/*/environ", "touch /x", "touch /usr/x", "touch /etc/x"],
    ];
    expect(await here.could([...allowed, ...refused])).toEqual(allowed);
    expect([here.read("b.txt"), here.has("copy"), here.has("deep/moved")]).toEqual(["b\n", false, false]);
  });

  test("a commit comes out under the user's name, and git's config lasts one run", async () => {
    const here = project(BASIC, { nobody });
    const script =
      "git switch -qc agent/x && echo b > b.txt && git add -A && GIT_CONFIG_NOSYSTEM=1 git commit -qm b && git config my.key v";
    expect(await here.sh(`${script} && git config my.key`)).toMatchObject({ code: 0, stdout: "v\n" });
    expect(here.git("show", "--format=%an %D", "--name-only")).toBe("Ann HEAD -> agent/x\n\nb.txt");
    expect(here.git("status", "--short")).toBe("?? .env");
    expect(here.read(".git/config")).not.toContain("my");
    expect(await here.sh("git config my.key")).toMatchObject({ code: 1 });
  });

  test("HOME lasts for each project, until --fresh", async () => {
    const [here, there] = [project(BASIC, { nobody }), project(BASIC, { nobody })];
    await here.sh("mkdir -p ~/cache/module && echo kept > ~/cache/module/x && chmod -R a-w ~/cache");
    const look = "cat ~/cache/module/x";
    expect(await here.sh(look)).toMatchObject({ code: 0, stdout: "kept\n" });
    expect(await there.sh(look, { flags: ["--state", here.state] })).toMatchObject({ code: 1 });
    expect(await here.sh("ls ~", { flags: ["--fresh"] })).toMatchObject({ code: 0, stdout: "" });
  });

  test("a hidden file that appears is covered", async () => {
    const here = project(BASIC, { nobody });
    const running = await here.start(`${awaiting("go")}; while cat .env.new >/dev/null; do sleep 0.02; done`);
    here.write({ ".env.new": SECRET, go: "" });
    expect(await running.ended).toBe(0);
    expect(running.stderr).toContain(".env.new: Permission denied");
  });
});

describe.skipIf(!CAN_CONFINE)("remit run (needs bubblewrap)", () => {
  test("a descriptor that remit inherited leads nowhere", async () => {
    const here = project();
    const argv = here.argvOf("cat <&9; cat /proc/*/fd/{9,77}; ls /proc/self/fd/8/; echo ran");
    const { stdout } = await run(["bash", "-c", 'exec "$@" 8<"$HOME" 9<.env 77<.env', "-", ...argv], here.options);
    expect(stdout).toBe("ran\n");
  });

  test.skipIf(!PYTHON || process.arch !== "x64")(
    "the session's keyring and vsock are shut (needs Python)",
    async () => {
      const start = "import ctypes, os, sys\ncall = ctypes.CDLL(None, use_errno=True).syscall\n";
      // In a new keyring, so that the user's own is not touched.
      const addKey = `${start}call(250, 1, None); call(248, b"user", b"mine", b"x", 1, ctypes.c_long(-3)); os.execvp(sys.argv[1], sys.argv[1:])`;
      const look = `${start}print(call(249, b"user", b"mine", None, 0), call(41, 40, 1, 0), ctypes.get_errno(), call(41, 2, 1, 0) > 0)`;
      const here = project(BASIC, { files: { "look.py": look } });
      const ran = await run([PYTHON, "-c", addKey, ...here.argvOf("python3 look.py")], {
        ...here.options,
        env: { ...here.options.env, HOME: process.env.HOME },
      });
      expect(ran.stdout).toBe("-1 -1 38 True\n");
    },
  );

  test("it says at the start that a hidden file is tracked", async () => {
    const ran = await project(BASIC, { files: { "app/.env.test": "old" } }).sh(
      "git status --short; git show :app/.env.test",
    );
    expect(ran.stderr).toContain('git tracks "app/.env.test": hidden as a file, and still readable in the history');
    expect(ran.stdout).toBe("old");
  });

  test("a linked worktree can commit, and does not show the main one", async () => {
    const here = project();
    const cwd = join(folder(), "side");
    here.git("worktree", "add", "--quiet", "-b", "side", cwd);
    const ran = await here.sh(`git commit -q --allow-empty -m inside && ls -A ${here.root}`, { cwd });
    expect(ran).toMatchObject({ code: 0, stdout: ".git\n" });
    expect(["side", "HEAD"].map((ref) => here.git("log", "-1", "--format=%s", ref))).toEqual(["inside", "first"]);
  });

  test("it says why git will not work in a part of a repository", async () => {
    const here = project(BASIC, { files: { "part/agent.kdl": BASIC } });
    expect((await here.sh("true", { cwd: here.at("part") })).stderr).toContain("git will not work inside");
  });

  test("two runs at once both commit, and --fresh is refused meanwhile", async () => {
    const here = project();
    const commit = (name) => `${awaiting("go")}; git branch ${name} $(git commit-tree -m ${name} HEAD^{tree})`;
    const runs = await Promise.all(["one", "two"].map((name) => here.start(`touch ~/${name}; ${commit(name)}`)));
    expect((await here.sh("true", { flags: ["--fresh"] })).error.message).toContain("another run");
    here.write({ go: "" });
    expect(await Promise.all(runs.map(({ ended }) => ended))).toEqual([0, 0]);
    expect(here.git("branch", "--format=%(subject)")).toBe("first\none\ntwo");
    expect((await here.sh("ls ~")).stdout).toBe("one\ntwo\n");
  });

  test.for([
    ["exit 0", 0],
    ["exit 42", 42],
    ["kill -KILL $$", 137],
    ["sleep 600 & exit 3", 3],
  ])("%s gives the exit code %i", async ([script, code]) => {
    expect(await project().sh(script)).toMatchObject({ code, stderr: "remit: allowed 0 calls; refused none\n" });
  });

  test("stdin, stdout and the arguments are the program's own", async () => {
    const args = ["run", "agent.kdl", "--", "sh", "-c", 'cat; printf "%s," "$@"', "-", "--fresh", "--", "a b", ""];
    expect((await project().remit(args, { input: "in\n" })).stdout).toBe("in\n--fresh,--,a b,,");
  });

  test("SIGTERM reaches the program", async () => {
    const running = await project().start("trap 'exit 7' TERM; echo ready; sleep 600 & wait");
    await until(() => running.stdout.includes("ready"));
    running.child.kill("SIGTERM");
    expect(await running.ended).toBe(7);
  });

  test("decoy, env, pass-env and file", async () => {
    const guardfile =
      'agent { write "."; decoy KEY; env MODE "a b"; pass-env MINE UNSET; file "~/.rc" "1"; file "/etc/x" "2" }';
    const here = project(guardfile, { env: { KEY: TOKEN, MINE: "mine" } });
    const script = 'echo "$KEY,$MODE,$MINE,$(printenv UNSET || echo unset),$(cat ~/.rc /etc/x)"; printf 3 > ~/.rc';
    expect((await here.sh(script)).stdout).toBe("remit-decoy,a b,mine,unset,12\n");
    expect((await here.sh("cat ~/.rc")).stdout).toBe("3");
  });

  test("a secret under another name is not passed, and nothing runs", async () => {
    const guardfile = notesAt("example.com", 'agent { write "."; pass-env OTHER }');
    const here = project(guardfile, { env: { NOTES_TOKEN: TOKEN, OTHER: `Bearer ${TOKEN}` } });
    const ran = await here.sh("touch ran");
    expect([ran.error.code, ran.stderr.includes(TOKEN), here.has("ran")]).toEqual([
      "sandbox.secret-variable",
      false,
      false,
    ]);
  });

  test("a Unix socket in the project can be connected to, as the docs say", async () => {
    const here = project();
    const server = createServer((socket) => socket.end("outside"));
    await once(server.listen(here.at("s.sock")), "listening");
    atEnd(() => server.close());
    expect((await here.sh(`node -e 'net.connect("s.sock").pipe(process.stdout)'`)).stdout).toBe("outside");
  });
});

describe.skipIf(!CAN_CONFINE || !CURL)("its ways out (needs bubblewrap and curl)", () => {
  test("a granted origin on loopback, its own server and MCP work, and the summary counts the calls", async () => {
    const [notes, stranger] = [await mock(() => ({ text: "a note" })), await mock()];
    const here = project(notesAt(notes.url, BASIC), { env: { NOTES_TOKEN: TOKEN } });
    const own = `http.createServer((_, r) => r.end("own")).listen(${stranger.port}, async () => { console.log(await (await fetch("${stranger.url}")).text()); process.exit() })`;
    const ran = await here.sh(
      [
        `curl -s ${notes.url}/notes/1`,
        `curl -s -X DELETE ${notes.url}/notes/1 ${notes.url}/notes/1 > /dev/null`,
        `curl -s ${stranger.url} || echo unreachable`,
        `node -e '${own}'`,
        mcpCalls(["get_note", { id: "2" }]),
      ].join("; "),
    );
    expect(ran.stdout).toMatch(/a note.*unreachable\nown\n.*a note/s);
    expect(notes.seen).toMatchObject(
      ["1", "2"].map((id) => ({ url: `/notes/${id}`, headers: { authorization: `Bearer ${TOKEN}` } })),
    );
    expect(stranger.seen).toEqual([]);
    expect(ran.stderr.split("\n")).toEqual([
      "remit: allowed 2 calls: get_note 2",
      "remit: refused 2 calls:",
      `remit:   DELETE ${notes.url}/notes/1 (proxy.not-granted), 2 times`,
      "remit: to see how to allow them, and which grants are unused: remit suggest agent.kdl",
      "",
    ]);
  });

  test("a question is answered from another terminal", async () => {
    const notes = await mock(() => ({ text: "a note" }));
    const here = project(notesAt(notes.url, `${BASIC}confirm "get_note"`), { env: { NOTES_TOKEN: TOKEN } });
    const running = await here.start(`curl -s ${notes.url}/notes/1; curl -s ${notes.url}/notes/2`);
    for (const [at, answer] of ["refuse", "approve"].entries()) {
      const { id } = await until(async () => (await here.remit(["approvals", "list", "--json"])).json?.[0]);
      expect((await here.remit(["approvals", "list"])).stdout).toMatch(
        new RegExp(`^${id} .*get_note.*/notes/${at + 1}`, "s"),
      );
      expect(notes.seen).toEqual([]);
      expect(await here.remit(["approvals", answer, id])).toMatchObject({ code: 0 });
      expect((await here.remit(["approvals", "approve", id])).code).not.toBe(0);
    }
    expect(await running.ended).toBe(0);
    expect(running.stdout).toMatch(/approval\.refused.*a note/s);
    expect(running.stderr).toContain("get_note waits for approval. In another terminal: remit approvals list");
    expect(notes.seen).toMatchObject([{ url: "/notes/2" }]);
  });

  test("a question goes when its run ends", async () => {
    const notes = await mock();
    const here = project(notesAt(notes.url, `${BASIC}confirm "get_note"`), { env: { NOTES_TOKEN: TOKEN } });
    const running = await here.start(`curl -s ${notes.url}/notes/1 & ${awaiting("go")}`);
    await until(() => running.stderr.includes("waits for approval"));
    here.write({ go: "" });
    expect(await running.ended).toBe(0);
    expect([(await here.remit(["approvals", "list", "--json"])).json, notes.seen]).toEqual([[], []]);
  });
});

describe("nothing runs", () => {
  const failing = { bwrap: "#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2; exit 1" };
  test.skipIf(process.platform !== "linux").for([
    ["without bubblewrap", {}, /install/],
    ["where bubblewrap may not make a namespace", failing, /namespace|AppArmor/i],
  ])("%s", async ([, scripts, fix]) => {
    const here = project();
    const ran = await here.sh("touch ran", {
      env: { ...here.options.env, PATH: pathWith(["bash", "git", "touch"], scripts) },
    });
    expect(ran.error).toMatchObject({ code: "sandbox.unavailable", hint: expect.stringMatching(fix) });
    expect([ran.code === 0, here.has("ran")]).toEqual([false, false]);
  });

  test.skipIf(!CAN_CONFINE).for([
    [BASIC, ["agent.kdl", "touch", "ran"], "usage.invalid"],
    [BASIC, ["--", "touch", "ran"], "usage.invalid"],
    [BASIC, ["agent.kdl", "--", "no-such-program"], "program.missing"],
    [notesAt("http://127.0.0.1:81", BASIC), ["agent.kdl", "--", "touch", "ran"], "sandbox.no-listener"],
  ])("with bad input %#", async ([guardfile, args, code]) => {
    const here = project(guardfile, { env: { NOTES_TOKEN: TOKEN } });
    expect([(await here.remit(["run", ...args])).error?.code, here.has("ran")]).toEqual([code, false]);
  });
});

test.for([
  ['preset "claude"', "agent.preset"],
  ['write "~"', "sandbox.bad-path"],
  ['write ".claude"', "sandbox.bad-path"],
  ['write ".git/hooks"', "sandbox.bad-path"],
  ['read "/"', "sandbox.bad-path"],
  ['read "/run"', "sandbox.bad-path"],
  ['read "/proc"', "sandbox.bad-path"],
  ['env HTTPS_PROXY "x"', "env.name"],
  ['env "A=B" "x"', "env.name"],
  ['env A "x"; decoy A', "node.repeated"],
  ['env A { value env "B" }', "sandbox.secret-variable"],
  ["pass-env NOTES_TOKEN", "sandbox.secret-variable"],
  ['file "/etc/passwd" ""', "agent.bad-file"],
  ['file "~/../x" ""', "agent.bad-file"],
  ['allow "example.com:443"', "route.tunnel"],
  ['wirte "."', "node.unknown"],
])("agent { %s } is the error %s", async ([line, code]) => {
  const problems = await problemsOf(notesAt("example.com", `agent { ${line} }`));
  expect(problems.filter(({ severity }) => severity === "error").map((one) => one.code)).toEqual([code]);
});
