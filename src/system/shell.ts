/** Text as one word of a POSIX shell, whatever it holds. */
export const shellQuoted = (text: string): string => `'${text.replaceAll("'", "'\\''")}'`;

/** The same as a person would type it: in quotes only if it needs them. */
export const shellWord = (text: string): string => (/^[\w./@+:-]+$/.test(text) ? text : shellQuoted(text));
