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

/** Adds a calendar, tokens, and a script job that uses most settings and has been edited. */
export async function populateSettings(onbeat: Onbeat, user: { id: number }): Promise<Job> {
  const workdays = { weekdays: ["mon", "tue", "wed", "thu", "fri"], windows: [{ from: "09:00", to: "18:00" }] };
  await onbeat.rest("PUT", "calendars/workdays", { ...workdays, excluded: ["2099-10-01..2099-10-07"], working: ["2099-10-10"] });
  for (const owner of [1, user.id]) {
    await onbeat.rest("POST", `users/${owner}/tokens`, { name: "deploy", scope: "operator", groups: ["billing"] });
  }
  // The server has no mail settings, so this channel's delivery fails.
  await onbeat.rest("PUT", "channels/on-call", { kind: "mail", to: ["on-call@example.com"], groups: ["billing"] });
  await onbeat.rest("PUT", "channels/robot", { kind: "dingtalk", url: "https://robot.example.com/send" });
  await onbeat.rest("POST", "silences", { group: "warehouse", duration: "2h", note: "Database upgrade" });
  await onbeat.rest("POST", "groups", { name: "hosts", scripts: true });
  const task = (days: number) => ({ script: { language: "shell", source: `# Old logs\nfind "$1" -mtime +${days} -print\n` } });
  const job = await onbeat.createJob("old-logs", {
    group: "hosts",
    description: "Lists the logs that can be archived",
    schedule: { cron: "0 0 10 * * ?", zone: "Asia/Shanghai", calendar: "workdays" },
    task: task(30),
    route: "broadcast",
    shards: 2,
    shard_params: ["/var/log", "/srv/log\n/opt/log"],
    after: ["billing/invoices"],
  });
  return onbeat.rest("PUT", `jobs/${job.id}`, { ...job, task: task(14), retries: 2, timeout: "10m", overlap: "skip" });
}

export async function shoot(page: Page, url: string, name: string, fullPage: boolean, unfold = false): Promise<void> {
  await open(page, url);
  // The charts load last.
  await page.waitForLoadState("networkidle");
  for (const summary of unfold ? await page.locator("main summary:visible").all() : []) {
    await summary.evaluate((element) => element.parentElement?.setAttribute("open", ""));
  }
  const file = path.join(process.env.ONBEAT_SCREENSHOTS ?? "", `${name}.png`);
  await page.screenshot({ path: file, fullPage, animations: "disabled" });
}
