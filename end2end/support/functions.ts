import { readdir, readFile } from "node:fs/promises";

/** Read from the source, so that a new one is covered without anyone remembering to. */
export async function serverFunctions(): Promise<string[]> {
  const folder = new URL("../../app/src/api/", import.meta.url);
  const sources = await Promise.all((await readdir(folder)).map((name) => readFile(new URL(name, folder), "utf8")));
  return sources.join().match(/(?<=endpoint = ")\w+/g) ?? [];
}
