export type Cell = string | number | null;
export type Row = Readonly<Record<string, Cell>>;

/** SQL that both stores understand, with `?` for each value. */
export type Statement = Readonly<{ sql: string; values: readonly Cell[]; gives: "nothing" | "one" | "all" }>;

/**
 * The steps of a transaction. They yield statements and never await, so SQLite runs them in one go, with no other
 * code between taking its lock and dropping it, and PostgreSQL runs the very same steps over the network.
 */
export type Work<T> = Generator<Statement, T, readonly Row[]>;

export function* run(sql: string, ...values: Cell[]): Work<void> {
  yield { sql, values, gives: "nothing" };
}

export function* one<R extends Row>(sql: string, ...values: Cell[]): Work<R | undefined> {
  return (yield { sql, values, gives: "one" })[0] as R | undefined;
}

export function* all<R extends Row>(sql: string, ...values: Cell[]): Work<R[]> {
  return (yield { sql, values, gives: "all" }) as R[];
}

/** `committed` outlives a crash of remit; `synced` also one of the machine. */
export type Durability = "committed" | "synced";

/** What a database must do. Writers take turns, across processes too. A fault of the database throws `StoreFault`. */
export type Driver = {
  transact<T>(work: () => Work<T>, mode: "read" | Durability): T | Promise<T>;
  /** Whether the schema's first table is there. */
  hasFormat(): Work<boolean>;
  /** A statement of the schema, in this database's words. */
  define(sql: string): string;
  close(): void | Promise<void>;
};
