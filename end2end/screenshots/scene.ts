import path from "node:path";

import type { Page } from "@playwright/test";

import { expect, open } from "../support/fixtures.ts";
import type { Job, Onbeat } from "../support/onbeat.ts";

interface Scene {
  job: Job;
  run: { id: number };
  group: { id: number };
  user: { id: number };
}

/** A small installation whose jobs have really run. */
export async function populate(onbeat: Onbeat): Promise<Scene> {
  const group = await onbeat.createGroup("billing", "Billing service");
  onbeat.connectExecutor("billing", group.token);
  onbeat.connectExecutor("billing", group.token);
  await onbeat.createGroup("warehouse", "Data warehouse");
  const user = await onbeat.createUser("on-call", [{ group: "billing", role: "operator" }]);

  const create = (name: string, handler: string, settings: object): Promise<Job> =>
    onbeat.createJob(name, { group: "billing", task: { handler }, ...settings });
  const cron = (text: string): object => ({ cron: text, zone: "Asia/Shanghai" });
  const job = await create("exchange-rates", "flaky", { schedule: cron("*/2 * * * * ?") });
  await create("expire-coupons", "hello", { schedule: { every: "3s" } });
  await create("month-end", "report", { schedule: cron("0 0 2 L * ?") });
  await create("reminders", "hello", { schedule: cron("0 */15 9-17 ? * MON-FRI") });
  await create("export-orders", "export", { group: "warehouse", schedule: cron("0 30 1 * * ?") });
  const invoices = await create("invoices", "report", {
    schedule: cron("0 0 3 * * ?"),
    params: '{"rows": 6}',
    route: "broadcast",
    shards: 4,
  });
  await create("send-invoices", "hello", { after: ["billing/invoices"] });

  const ended = async ({ id }: Job): Promise<number> =>
    (await onbeat.rest<{ items: object[] }>("GET", `runs?job=${id}&state=succeeded`)).items.length;
  await expect.poll(() => ended(job)).toBeGreaterThan(1);
  const run = await onbeat.trigger(invoices);
  await expect.poll(() => ended(invoices)).toBe(1);
  await expect.poll(() => ended(job)).toBeGreaterThan(8);
  return { job, run, group, user };
}

export async function shoot(page: Page, url: string, name: string, fullPage: boolean): Promise<void> {
  await open(page, url);
  // The charts load last.
  await page.waitForLoadState("networkidle");
  const file = path.join(process.env.ONBEAT_SCREENSHOTS ?? "", `${name}.png`);
  await page.screenshot({ path: file, fullPage, animations: "disabled" });
}
