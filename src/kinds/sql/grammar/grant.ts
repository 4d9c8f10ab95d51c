import { resolve } from "node:path";
import { propertiesOf } from "../../../base/schema/schema.ts";
import { quoted } from "../../../base/text.ts";
import { declaredBy, distinctFields, type Field, type Place, readField, schemaOf } from "../../../compile/fields.ts";
import type { Node } from "../../../compile/node.ts";
import { readGrant, sentence, type Wrap } from "../../../compile/wrap.ts";
import type { Database } from "../../../model/database.ts";
import type { SetRule } from "../../../model/rules.ts";
import type { Shaping, Tool } from "../../../model/tool.ts";
import { isFileSource, literalOf } from "../../../model/value.ts";
import { methodOf, readMethod, readShaping } from "../../http/grammar/grant.ts";
import { readStatement } from "./statement.ts";

const OF_A_REQUEST = ["path", "query", "body", "set", "graphql", "raw-response"];
const RESULT_KEYS = ["columns", "rows", "truncated", "rows_affected"];

function readDatabase({ node: wrap, values, loader }: Wrap): Database | undefined {
  const node = wrap.need("database", 'database postgres { value env "DATABASE_URL" }');
  const named = node?.choice(["postgres", "pgx", "sqlite"]);
  const driver = named === "sqlite" ? "sqlite" : "postgres";
  // A URL may hold a password. A path that the guardfile spells out is no secret.
  const address = node && values.of(node, driver === "postgres");
  if (node === undefined || named === undefined || address === undefined) return undefined;
  if (address.sources.some((source) => isFileSource(source) && /\.(db|sqlite3?)$/.test(source.address)))
    node.error("sql.address", "`value file` reads the address out of that file", 'write: value literal "PATH"');
  const { folder } = node.file;
  const path = driver === "sqlite" ? literalOf(address) : undefined;
  return { driver, address, folder, file: path && loader.sources.real(resolve(folder, path)) };
}

function readParameters({ restrictions }: Wrap, block: Node, place: Place): Field[] {
  const fields = block.children("param").flatMap((node) => {
    const field = readField(node, place);
    if (field?.schema.type === "array")
      node.error("input.type", "a param is one value, never a list", "pass JSON in a string, and unpack it in SQL");
    // Left out, it would be NULL, and pass no glob.
    const isHeld = restrictions.matches.some(({ name }) => name === field?.name);
    return field === undefined ? [] : { ...field, required: field.required || isHeld };
  });
  return distinctFields(fields);
}

function checkReturns(grant: Node, { returns }: Shaping): void {
  const [stray] = propertiesOf(returns).find(([name]) => !RESULT_KEYS.includes(name)) ?? [];
  if (stray === undefined) return;
  const hint = 'columns lie below rows: returns { object "rows" { field "id" type="integer" } }';
  grant.child("returns")?.error("grant.conflict", `a statement's result has no ${quoted(stray)}`, hint);
}

function readTool(wrap: Wrap, database: Database | undefined, grant: Node): Tool[] {
  const [verb = "", resource = ""] = grant.texts(2, 2) ?? [];
  const defaults = { name: `${verb}_${resource}`, description: sentence(verb, resource), words: [resource, verb] };
  const base = readGrant(wrap, grant, defaults);
  for (const node of grant.nodes.filter(({ name }) => OF_A_REQUEST.includes(name)))
    node.reject("grant.conflict", `a grant has either sql or ${node.name}`, "remove it; `param` declares an input");
  const shaping = readShaping(wrap, grant, base.shaping, { raw: false, body: undefined });
  checkReturns(grant, shaping);
  const method = readMethod(grant.child("method")) ?? methodOf(verb);

  const block = grant.child("sql");
  if (block === undefined) return [];
  const rules: SetRule[] = [];
  const fields = readParameters(wrap, block, { sets: wrap.sets, rules, path: [], scalarsOnly: true });
  const maxRows = block.child("max-rows")?.integer(1, 10_000) ?? 200;
  const declared = block.child("writes") !== undefined;
  const node = block.need("statement", 'statement "select …"');
  if (database === undefined) node?.markRead();
  const statement = node && database && readStatement(node, database.driver, block.children("param").length);
  if (database === undefined || statement === undefined || verb === "") return [];

  const writes = statement.writes || declared;
  if (writes && (method === "GET" || method === "HEAD")) {
    const hint = "use a verb such as create, edit or delete; in a read, put quotes around a name such as update";
    grant.error("sql.not-a-read", `${verb} ${resource} is granted as a read, and its statement writes`, hint);
  }
  return [
    {
      ...base,
      positionals: fields.map(({ name }) => name),
      schema: schemaOf(fields),
      declared: declaredBy(fields),
      rules,
      trait: !writes ? "reads" : statement.destroys || method === "DELETE" ? "destroys" : "changes",
      shaping,
      effect: {
        kind: "sql",
        database,
        statement: statement.text,
        parameters: fields.map(({ name }) => name),
        writes,
        givesRows: !statement.writes || statement.hasReturning,
        maxRows,
      },
    },
  ];
}

export function readSqlGrants(wrap: Wrap, grants: readonly Node[]): Tool[] {
  const database = readDatabase(wrap);
  return grants.flatMap((grant) => readTool(wrap, database, grant));
}
