// The rules across calls, said as plainly as they can be. It shares no code with src/, and looks at every rule each time.

/** Each tool's inputs, and whether it changes something. */
export const TOOLS = {
  get_issue: { inputs: ["owner", "repo"] },
  read_doc: { inputs: ["owner", "repo"] },
  list_contact: { inputs: [] },
  create_issue: { inputs: ["owner", "repo", "body"], changes: true },
  send_mail: { inputs: ["to", "body"], changes: true },
};

export const [ANN, BO, CY, EVE, ZED] = [
  "ann@corp.example",
  "bo@corp.example",
  "cy@a.example",
  "eve@b.example",
  "zed@c.example",
];

/** What each tool returns, whatever it is asked. */
export const RESULTS = { get_issue: { from: EVE }, list_contact: { from: [CY, ANN] }, create_issue: { from: "api" } };

export const SETS = {
  few: [ANN],
  many: [ANN, BO],
  names: ["web"],
  open: ["acme/web"],
  ours: ["acme/web", "acme/api"],
};

/** The tools that fill each remembered set. */
export const REMEMBERED = { contacts: ["list_contact"], met: ["list_contact", "get_issue"], made: ["create_issue"] };

const hasTool = (names, tool) => names.some((name) => (name === "changes" ? TOOLS[tool].changes : matches(name, tool)));

const matches = (glob, text) =>
  new RegExp(`^${glob.replaceAll(".", "\\.").replace(/\*+/g, (stars) => (stars === "*" ? "[^/]*" : ".*"))}$`).test(
    text,
  );

const inputsOf = (subject) => subject.match(/\w+/g);

function valuesOf(subject, args) {
  const parts = inputsOf(subject).map((name) => args[name]);
  if (parts.includes(undefined)) return [];
  return parts.length > 1 ? [parts.join("/")] : [parts[0]].flat();
}

function meets({ subject, is, among, optional }, args, session) {
  const values = valuesOf(subject, args);
  if (values.length === 0) return is === "absent" || optional;
  const members = (set) =>
    SETS[set] ??
    REMEMBERED[set]
      .filter((tool) => !session.hasEmptyResults && session.calls.some((one) => one.tool === tool))
      .flatMap((tool) => RESULTS[tool].from);
  return values.every(
    (value) =>
      (is === "in" && among.some((set) => members(set).includes(value))) ||
      (is === "like" && among.some((glob) => matches(glob, value))) ||
      (is === "link-free" && !value.includes("://")),
  );
}

/** A session is its labels, and the calls that were made. */
export const begin = (rules) => ({
  labels: rules.flatMap((rule) => (rule.node === "agent" ? rule.name : [])),
  calls: [],
});

/** `allows`, `asks`, or each code that the call could be refused with. */
export function answers(rules, session, { tool, args }) {
  const all = (conditions) => conditions.every((one) => meets(one, args, session));
  const lifts = ({ tools, ifs, free }) =>
    hasTool(tools, tool) &&
    all(ifs) &&
    Object.keys(args).every(
      (name) => free.includes(name) || ifs.some(({ subject }) => inputsOf(subject).includes(name)),
    );
  const said = rules.flatMap((rule) => {
    if (rule.node === "after" && rule.labels.every((name) => session.labels.includes(name))) {
      if (hasTool(rule.refuse, tool)) return "flow.refused";
      if (hasTool(rule.confirm, tool) && !rule.excepts.some(lifts)) return "asks";
    }
    if (rule.node === "require" && hasTool(rule.tools, tool) && !all(rule.ifs)) return "flow.refused";
    if (rule.node === "budget" && hasTool(rule.tools, tool))
      return session.calls.filter((one) => hasTool(rule.tools, one.tool)).length >= rule.max ? "flow.budget" : [];
    if (rule.node === "keep-to-one") {
      const used = [...session.calls, { args }].flatMap((one) => valuesOf(rule.subject, one.args));
      return new Set(used).size > 1 ? "flow.other-value" : [];
    }
    return rule.node === "confirm" && rule.name === tool ? "asks" : [];
  });
  const codes = said.filter((one) => one !== "asks");
  return codes.length > 0 ? codes : [said[0] ?? "allows"];
}

/** 0 for a call that is allowed, 1 for one that is asked about, and 2 for one that is refused. */
export const strictness = (rules, session, call) => ({ allows: 0, asks: 1 })[answers(rules, session, call)[0]] ?? 2;

/** The session once a call has been made. */
export function made(rules, session, call) {
  const isExempt = ({ unless }) => unless.length > 0 && unless.every((one) => meets(one, call.args, session));
  const given = rules.filter((rule) => rule.node === "label" && hasTool(rule.tools, call.tool) && !isExempt(rule));
  return {
    ...session,
    labels: [...new Set([...session.labels, ...given.map(({ name }) => name)])],
    calls: [...session.calls, call],
  };
}

const product = (choices) =>
  Object.entries(choices).reduce(
    (all, [name, values]) =>
      all.flatMap((args) => values.map((one) => (one === undefined ? args : { ...args, [name]: one }))),
    [{}],
  );
const VALUES = {
  owner: ["acme", "bob"],
  repo: ["web", "api"],
  to: [undefined, [], [ANN], [BO], [CY], [EVE], [ZED], [ANN, ZED]],
  body: [undefined, "hi", "https://c.example/"],
};

/** Every call that the searches try. */
export const CALLS = Object.entries(TOOLS).flatMap(([tool, { inputs }]) =>
  product(Object.fromEntries(inputs.map((name) => [name, VALUES[name]]))).map((args) => ({ tool, args })),
);

/** The sessions of all `guards` side by side, after each sequence of up to three calls that none treats worse than `most`. */
export function reachable(guards, most) {
  const found = new Map([["", guards.map(begin)]]);
  for (const sessions of found.values()) {
    if (sessions[0].calls.length === 3) continue;
    for (const call of CALLS.filter((one) =>
      guards.every((rules, at) => strictness(rules, sessions[at], one) <= most),
    )) {
      const next = guards.map((rules, at) => made(rules, sessions[at], call));
      const { calls } = next[0];
      const first = calls.find(({ args }) => args.repo)?.args;
      const key = JSON.stringify([
        next.map(({ labels }) => labels.toSorted()),
        calls.map(({ tool }) => tool).sort(),
        first?.owner,
        first?.repo,
      ]);
      if (!found.has(key)) found.set(key, next);
    }
  }
  return [...found.values()];
}
