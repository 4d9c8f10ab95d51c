import { api, set } from "../support/review.ts";

export const GET = 'can get repo { path "/repos/{owner}/{repo}" }';
export const owner = (rule, beside) => api(`restrict ${rule}\n${GET}`, beside);
export const query = (fields, beside) => api(`can list item { path "/items"; query { ${fields} } }`, beside);
const body = (fields) => api(`can create item { path "/items"; body { ${fields} } }`);
const beside = (nodes) => api(`${GET}\ncan create item { path "/items" }`, nodes);
export const authed = (base, auth, more = "") => `wrap api { base-url "${base}"; auth ${auth}; ${GET} }\n${more}`;
const files = (grant, more = "") => `wrap docs { root "."; ${grant} }\n${more}`;
const reads = (globs, more) => files(`can read doc { path ${globs} }`, more);
const run = (inside, more = "") => `wrap tool { exec tool\n can run go { ${inside} }\n ${more} }`;
const boxed = (needs, more = "") => `wrap tool { exec tool; sandbox { ${needs} }; can run go }\n${more}`;
const web = (inside) => `wrap web { can fetch page { ${inside} } }`;
const mcp = (grant, server = 'mcp http { url "https://mcp.example.com/mcp" }', more = "") =>
  `wrap up { ${server}\n ${grant} }\n${more}`;
export const pattern = (rules) => mcp(`can call find { ${rules} }`);
const TOKEN = 'bearer { value env "TOKEN" }';

// Each pair is [tighter, looser]: wider one way with these words, and narrower the other way.
export const PROVEN_BY_A_CALL = {
  "a member": [
    owner("owner in o", set("o", "a")),
    owner("owner in o", set("o", "a", "b")),
    "get_repo now also reaches b",
  ],
  "a tuple split into two sets": [
    owner('"{owner}/{repo}" in r', set("r", "a/x", "b/y")),
    owner("owner in o\nrestrict repo in r", set("o", "a", "b") + set("r", "x", "y")),
    "such as a/y",
  ],
  "a tuple that is dropped": [
    owner('"{owner}/{repo}" in r', set("r", "a/x")),
    api(GET),
    "other values of owner and repo",
  ],
  "a set that becomes a prefix": [owner("owner in o", set("o", "acme")), owner('owner matches "acme*"'), "acmex"],
  "a class": [owner('owner matches "v[0-8]"'), owner('owner matches "v[0-9]"'), "v9"],
  "one of two clauses": [
    owner('owner matches "a*"\nrestrict owner matches "*z"'),
    owner('owner matches "a*"'),
    "owner",
  ],
  "a tool": [api(GET), api(`${GET}\ncan delete repo { path "/repos/{id}" }`), "delete_repo is new (it destroys)"],
  "a tool under a tuple": [
    owner('"{owner}/{repo}" in r', set("r", "a/x")),
    owner('"{owner}/{repo}" in r\ncan delete repo { path "/repos/{owner}/{repo}" }', set("r", "a/x")),
    "delete_repo is new",
  ],
  "a maximum": [query('field n type="integer" maximum=50'), query('field n type="integer" maximum=99'), "above 50"],
  "a small range": [
    query('field n type="integer" minimum=1 maximum=5'),
    query('field n type="integer" minimum=0 maximum=5'),
    "takes 0 as n",
  ],
  "a type": [query('field n type="integer"'), query('field n type="string"'), "of type string"],
  "an input": [query('field a type="string"'), query('field a type="string"; field b type="boolean"'), "the input b"],
  "a required input": [query('field a type="string" required=#true'), query('field a type="string"'), "without a"],
  "a list's length": [query("array a max-items=2"), query("array a max-items=3"), "more than 2"],
  "a list's set": [query("array a options=s", set("s", "x")), query("array a"), "other values of a"],
  "inputs that excluded each other": [
    query('field a type="string"; field b type="string"; mutually-exclusive a b'),
    query('field a type="string"; field b type="string"'),
    "a and b together",
  ],
  "a nested field": [
    body('object o { field a type="string" }'),
    body('object o { field a type="string"; field b type="number" }'),
    "the input o.b",
  ],
  "a raw object": [body('object o { field a type="string" }'), body("object o raw=#true"), "inputs of any name in o"],
  "a case of a union": [
    body('object o { variant on="kind" { case a { field x type="string" } } }'),
    body(
      'object o { variant on="kind" { case a { field x type="string" }; case b { field y type="integer" required=#true } } }',
    ),
    'kind "b"',
  ],
  "an empty argument": [
    query('field a type="string"', 'reject-empty-argument "list_item" field="a"'),
    query('field a type="string"'),
    "an empty a",
  ],
  "a file glob": [reads('"docs/*.md"'), reads('"docs/**"'), "other paths"],
  "a hide": [reads('"**"', 'hide "**/.env" "*.pem"'), reads('"**"', 'hide "*.pem"'), "paths such as .env"],
  "the last hide, and with it .git": [reads('".git/**" "a"', 'hide "b"'), reads('".git/**" "a"'), ".git/"],
  "a secret's file": [
    reads('"**"', `hide "x"\n${authed("a.example", 'bearer { value file "token" }')}`),
    reads('"**"', `hide "x"\n${authed("a.example", "none")}`),
    "paths such as token",
    "wider",
  ],
  "an allowed flag": [run('allow-flag "-a"'), run('allow-flag "-a"; allow-flag "--all"'), "the flag --all"],
  "the last allowed flag": [run('allow-flag "-a"'), run(""), "other flags"],
  "a denied flag": [run('deny-flag "--force"; deny-flag "-x"'), run('deny-flag "-x"'), "the flag --force"],
  "an alias": [run('deny-flag "--force" aliases="-f"'), run('deny-flag "--force"'), "the flag -f"],
  "a deny list for an allow list": [run('allow-flag "-a"'), run('deny-flag "--force"'), "other flags"],
  "a when": [run('when arg0 matches "dev"'), run('when arg0 matches "dev" "prod"'), "such as prod"],
  "a when on a flag": [run('when env matches "dev"'), run('when env matches "dev*"'), "devx"],
  "a deny-when": [run('deny-when any-arg matches "*secret*"'), run('deny-when any-arg matches "secret*"'), "xsecret"],
  "a seal": [run('argv "go"; sealed'), run('argv "go"'), "takes"],
  "a pinned flag": [run('pin "--env" "dev"'), run(""), "other values of --env"],
  "a denied subcommand": [run("", 'never run "go away"'), run(""), 'begin with "away"'],
  "the metacharacter gate": [run(""), run("", 'allow-metacharacters { reason "r" }'), "shell metacharacters"],
  "a typed input's bound": [
    run('input n type="integer" maximum=5; argv "{n}"'),
    run('input n type="integer" maximum=6; argv "{n}"'),
    "above 5",
  ],
  "a URL prefix": [
    web('url-prefix "https://a.example/docs"'),
    web('url-prefix "https://a.example/"'),
    "https://a.example/",
  ],
  "every host": [web('url-prefix "https://a.example/"'), web('url-prefix "https://"'), "every public host"],
  "an anchor": [pattern('allow q matches "^acme$"'), pattern('allow q matches "^acme"'), "acmex"],
  "a pattern's case": [pattern('allow q matches "^ab$"'), pattern('allow q matches "(?i)^ab$"'), "other values of q"],
  "a line's end for the text's": [pattern('allow q matches "^a$"'), pattern('allow q matches "(?m)^a$"'), "\\n"],
  "a word boundary": [pattern('deny q matches "rm"'), pattern('deny q matches "\\\\brm\\\\b"'), "other values of q"],
  "an allow that is dropped": [pattern('allow q matches "^"'), pattern(""), "q that is not text"],
};

export const SHOWN_BY_NO_CALL = {
  "a confirmation": [beside('confirm "create_item"'), beside(""), "create_item no longer needs a person's approval"],
  "a review": [beside('review "get_repo"'), beside(""), "no longer has its result seen"],
  unattended: [
    beside(""),
    beside('unattended "create_item" { reason "r" }'),
    "no longer needs a person to be watching",
  ],
  sources: [beside('sources "get_repo" cli'), beside('sources "get_repo" cli mcp'), "started from mcp"],
  "a limit": [beside(""), beside('limits { timeout "5m" }'), "5m as its limit on time, not 30s"],
  "a rate": [beside('rate-limit "1/1s"'), beside('rate-limit "61/1m"'), "61 calls in 1m"],
  "a credential": [authed("a.example", "none"), authed("a.example", TOKEN), "<env TOKEN> in the header authorization"],
  redirects: [api(GET), api(`follow-redirects same-origin\n${GET}`), "any path of its origin"],
  select: [api('can get a { path "/a"; select "id" }'), api('can get a { path "/a" }'), "through select"],
  "a resource": [beside(""), beside('resource "notes" uri="n://1" { text "t" }'), "offers the resource notes"],
  "what a search shows": [
    files('can search doc { path "docs/*/a" }'),
    files('can search doc { path "docs/*/a" "docs/*" }'),
    "other paths",
  ],
  "read-only": [run(""), run("read-only"), "counts as a tool that reads"],
  "a program's sha256": [
    run("").replace("exec tool", `exec tool sha256="${"0".repeat(63)}a"`),
    run(""),
    "no longer has its program pinned",
  ],
  "what an upstream may ask": [mcp("can call a"), mcp("can call a; relay sampling"), "ask the client for sampling"],
  "a variable": [run(""), run("").replace("exec tool", 'exec tool { pass-env "AWS_KEY" }'), "the variable AWS_KEY"],
  "a sandbox": [
    boxed('require filesystem { read "." }'),
    "wrap tool { exec tool; can run go }",
    "no longer runs in a sandbox",
  ],
  "a sandbox's paths": [
    boxed('require filesystem { read "a/b" }'),
    boxed('require filesystem { read "a" }'),
    "reads a",
  ],
  "a sandbox's writes": [
    boxed('require filesystem { read "a" }'),
    boxed('require filesystem { write "a" }'),
    "writes a",
  ],
  "a need that is only preferred": [
    boxed('require filesystem { read "a" }'),
    boxed('prefer filesystem { read "a" }'),
    "cannot be confined",
  ],
  "a sandbox's network": [
    boxed("require network"),
    boxed('require network { allow "a.example:443" }'),
    "a.example:443",
  ],
  "a hide under a sandbox": [
    boxed('require filesystem { read "." }', 'hide ".env"'),
    boxed('require filesystem { read "." }'),
    "shows paths such as .env",
  ],
  "a private host": [
    web('url-prefix "https://wiki.example/"'),
    web('url-prefix "https://wiki.example/"; private-host "wiki.example"'),
    "private address",
  ],
  "a post-call": [pattern('post-call text matches "key"'), pattern(""), "shows results"],
  "an upstream's resources": [
    mcp('can read resource "doc://a"'),
    mcp('can read resource "doc://a" "doc://b"'),
    "doc://b",
  ],
};

// Neither is within the other, so each is wider than the other.
export const SKIP = {
  "a host": [authed("a.example", TOKEN), authed("b.example", TOKEN), "and takes <env TOKEN> there"],
  "a credential's source": [authed("a.example", TOKEN), authed("a.example", 'bearer { value env "ADMIN" }'), "ADMIN"],
  "an embedded script": [run('embed "a.sh"'), run('embed "b.sh"'), "b.sh"],
  "a provider's program": [
    authed("a.example", 'bearer { value p "t" }', "provider p { exec pass }"),
    authed("a.example", 'bearer { value p "t" }', "provider p { exec curl }"),
    'the program "curl"',
  ],
  "a method": [api('can get a { path "/a" }'), api('can get a { path "/a"; method "DELETE" }'), "DELETE https://"],
  "a path that spans": [api('can get a { path "/a/{x}" }'), api('can get a { path "/a/{+x}" }'), "{+x}"],
  "a wire name": [query('field a type="string"'), query('field a type="string" upstream="sudo"'), "sudo"],
  "a fixed value": [
    api('can edit a { path "/a"; set open=#true }'),
    api('can edit a { path "/a"; set open=#false }'),
    "false",
  ],
  "data that looks like a position": [
    api('can edit a { path "/a"; set { at { file "f"; line 1; column 1 } } }'),
    api('can edit a { path "/a"; set { at { file "g"; line 1; column 1 } } }'),
    '"g"',
  ],
  "a pin": [
    beside('pin "get_repo" { query t literal "a" }'),
    beside('pin "get_repo" { query t literal "b" }'),
    "literal b",
  ],
  "a root": [
    'wrap d { root "a"; can read doc { path "**" } }',
    'wrap d { root "b"; can read doc { path "**" } }',
    "below b",
  ],
  "a program's arguments": [run('argv "status"'), run('argv "push"'), '"tool push"'],
  "a pin that no caller could give": [run('allow-flag "-a"'), run('allow-flag "-a"; pin "--out" "x"'), "--out x"],
  "an upstream's address": [
    mcp("can call a"),
    mcp("can call a", 'mcp http { url "https://b.example/mcp" }'),
    "b.example",
  ],
  "a name": [api(GET), api(GET.replace("{ path", '{ name "show"; path')), "show is a new name for get_repo"],
};

export const SAME = {
  "reordered globs": [owner('owner matches "a*" "b?"'), owner('owner matches "b?" "a*"')],
  "a glob that another covers": [owner('owner matches "a*"'), owner('owner matches "a" "a?*" "ab*"')],
  "a set as literal globs": [owner("owner in o", set("o", "a", "b*")), owner('owner matches "b\\\\*" "a"')],
  "a set as a class": [owner("owner in o", set("o", "v1", "v2")), owner('owner matches "v[12]"')],
  "a renamed set": [owner("owner in o", set("o", "a", "b")), owner("owner in p", set("p", "b", "a"))],
  "a tuple as two sets": [
    owner('"{owner}/{repo}" in r', set("r", "a/x", "a/y")),
    owner("owner in o\nrestrict repo in r", set("o", "a") + set("r", "x", "y")),
  ],
  "a member that another rule refuses": [
    owner('owner in o\nrestrict owner matches "a*"', set("o", "a")),
    owner('owner in o\nrestrict owner matches "a*"', set("o", "a", "b")),
  ],
  "a member that no path may hold": [owner("owner in o", set("o", "a")), owner("owner in o", set("o", "a", ".."))],
  "equal patterns": [pattern('allow q matches "^(a|b)+$"'), pattern('allow q matches "^[ab][ab]*$"')],
  "reordered inputs": [query('field a type="string"; array b'), query('array b; field a type="string" describe="A."')],
  "a grant that is hidden anyway": [reads('"a"', 'hide "keys"'), reads('"a" "Keys/**"', 'hide "keys"')],
  "a hide that nothing reaches": [reads('"docs/*.md"', 'hide "*.pem" "x"'), reads('"docs/*.md"', 'hide "x"')],
  "reordered flags": [run('allow-flag "-a"; allow-flag "--bb"'), run('allow-flag "--bb"; allow-flag "-a"')],
  "a prefix that another covers": [
    web('url-prefix "https://a.example/"'),
    web('url-prefix "https://a.example/x" "https://a.example/"'),
  ],
  "words and comments": [beside(""), `// Why.\ndescription "d"\n${beside('instructions { text "t" }')}`],
};
