import { Lines } from "../../../system/lines.ts";

/** Reads a stream of server-sent events, and gives each one's data. None may be larger than `maxBytes`. */
export function eventReader(
  maxBytes: number,
  onData: (data: string) => void,
  onTooLarge: () => void,
): (chunk: Buffer) => void {
  let data: string[] = [];
  let size = 0;
  const lines = new Lines(maxBytes, {
    tooLong: () => {},
    line(text) {
      const line = text.endsWith("\r") ? text.slice(0, -1) : text;
      if (line.startsWith("data:")) data.push(line.slice("data:".length));
      if (line !== "") return;
      const whole = data.join("\n");
      [data, size] = [[], 0];
      if (whole.trim() !== "") onData(whole);
    },
  });
  return (chunk) => {
    size += chunk.length;
    if (size > maxBytes) onTooLarge();
    else lines.push(chunk);
  };
}
