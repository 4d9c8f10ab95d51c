/** The chunks as one buffer. A lone one is not copied. */
export const joined = (chunks: readonly Buffer[]): Buffer =>
  (chunks.length === 1 && chunks[0]) || Buffer.concat(chunks);
