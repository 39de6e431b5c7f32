import type { Job, Onbeat } from "./onbeat.ts";
import { scriptedExecutor } from "./scripted.ts";

const task = { handler: "scripted" };

export async function setTimers(onbeat: Onbeat, job: Job, items: object[]): Promise<void> {
  await onbeat.rest("POST", `jobs/${job.id}/timers`, { items });
}

export function districts(count: number): string[] {
  return Array.from({ length: count }, (_, index) => `district-${index + 1}`);
}

export interface FanOut {
  job: Job;
  /** The keys of the items that fail. A test may change this set. */
  failing: Set<string>;
}

/** Creates a group with a job that lists `keys`, tries each of them twice, and has a `then`. */
export async function fanOutJob(onbeat: Onbeat, group: string, keys: string[], failures: string[]): Promise<FanOut> {
  const failing = new Set(failures);
  await scriptedExecutor(onbeat, group, ({ key, params, number, log, end }) => {
    if (key === undefined) {
      log(params === "list" ? "listing\n" : "closing\n");
      end("succeeded", params === "list" ? JSON.stringify(keys) : "");
    } else {
      log(`${key} try ${number}\n`);
      end(failing.has(key) ? "failed" : "succeeded", failing.has(key) ? `locked:${key}` : "synced");
    }
  });
  const settings = { group, task, params: "list", retries: 1, retry_delay: 0, fan_out: { task, then: task, tolerate: 1 } };
  return { job: await onbeat.createJob("sync", settings), failing };
}

export async function runToEnd(onbeat: Onbeat, job: Job): Promise<{ id: number }> {
  return onbeat.rest("POST", `jobs/${job.id}/trigger?wait=120`, {});
}
