/** Offsets into a guardfile's text. */
export type Extent = { readonly start: number; readonly end: number };

/** A node as it lies in the text, for editing. `line` and `column` are those of its span. */
export type Outline = Extent & {
  readonly name: string;
  readonly line: number;
  readonly column: number;
  readonly args: readonly (Extent & { readonly text: string })[];
  readonly nodes: readonly Outline[];
};
