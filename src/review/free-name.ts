/** `stem`, or else the first of `stem_2`, `stem_3` and so on that is not taken. */
export function freeName(stem: string, isTaken: (name: string) => boolean, joiner = "_"): string {
  let name = stem;
  for (let count = 2; isTaken(name); count++) name = `${stem}${joiner}${count}`;
  return name;
}
