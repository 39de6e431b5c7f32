import { expect } from "@playwright/test";

import { test as base } from "./fixtures.ts";
import { Program } from "./program.ts";

export interface ScriptHosts {
  /** The id of the group `demo`, which allows scripts. */
  group: number;
  /** Starts `onbeat-executor` with further options, and waits until it is live. Its scripts have its name in `$HOST`. */
  connect: (name: string, ...options: string[]) => Promise<void>;
}

export const test = base.extend<{ hosts: ScriptHosts }>({
  hosts: async ({ onbeat }, use, testInfo) => {
    const { id, token } = await onbeat.rest<{ id: number; token: string }>("POST", "groups", { name: "demo", scripts: true });
    const programs: Program[] = [];
    const connect = async (name: string, ...options: string[]) => {
      const common = ["--server", onbeat.url, "--group", "demo", "--name", name, "--allow-scripts", "--state-dir", testInfo.outputPath(name)];
      const env = { ONBEAT_EXECUTOR_TOKEN: token, PATH: process.env.PATH ?? "", HOST: name };
      programs.push(new Program("onbeat-executor", [...common, ...options], env));
      const executors = async () => (await onbeat.rest<{ executors: object[] }>("GET", `groups/${id}`)).executors;
      await expect.poll(executors).toContainEqual(expect.objectContaining({ address: expect.stringContaining(name), state: "live" }));
    };
    await use({ group: id, connect });
    await Promise.all(programs.map((program) => program.stop()));
  },
});

export const shell = (source: string) => ({ task: { script: { language: "shell", source } } });
