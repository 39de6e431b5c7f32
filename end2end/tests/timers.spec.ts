import type { Locator, Page } from "@playwright/test";

import { expectAccessible } from "../support/axe.ts";
import { englishOn } from "../support/english.ts";
import { expect, field, open, row, signInAs, test } from "../support/fixtures.ts";
import { setTimers } from "../support/keyed.ts";

test.beforeEach(async ({ onbeat }) => {
  await onbeat.createDemoGroup();
});

const button = (within: Page | Locator, name: string) => within.getByRole("button", { name, exact: true });
const keys = (page: Page) => page.locator(".timers .lead");
const due = (page: Page) => page.locator(".due-timers dd");

test("a timer is set, moved and cancelled, and the page says what came of each", { tag: "@main" }, async ({ admin, onbeat }) => {
  const job = await onbeat.createJob("expire");
  const key = "order/1 & <b>";
  const stored = () => onbeat.rest("GET", `jobs/${job.id}/timers/${encodeURIComponent(key)}`);
  await open(admin, `/jobs/${job.id}`);
  await admin.getByRole("link", { name: "Timers", exact: true }).click();
  await expect(admin.getByText("No timer matches")).toBeVisible();

  await button(admin, "Set a timer…").click();
  await field(admin, "When").fill("4000d");
  await button(admin, "Set timer").click();
  await expect(field(admin, "Key")).toBeFocused();
  await expect(field(admin, "When")).toHaveAttribute("aria-invalid", "true");
  await field(admin, "Key").fill(key);
  await field(admin, "When").fill("30m");
  await field(admin, "Parameters").fill("order=1");
  await expectAccessible(admin);
  await button(admin, "Set timer").click();
  await expect(row(admin, key)).toContainText(/Pending.*in 30 minutes.*order=1/);

  const day = new Date(Date.now() + 30 * 86_400_000).toISOString().slice(0, 10);
  await button(row(admin, key), "Move…").click();
  await field(admin, "When").fill(`${day} 09:30`);
  await button(admin, "Move timer").click();
  await expect(admin.getByRole("status")).toHaveText(`The timer “${key}” is set for ${day} 09:30:00.`);
  expect(await stored()).toMatchObject({ at: `${day}T01:30:00Z`, params: "order=1" });
  await expectAccessible(admin);

  await button(row(admin, key), "Cancel…").click();
  await button(admin, "Cancel the timer").click();
  await expect(admin.getByRole("status")).toContainText("is cancelled, and will never start");
  expect(await stored()).toMatchObject({ state: "cancelled" });
  await expect(keys(admin)).toHaveCount(0);
  await field(admin, "State").selectOption("Cancelled");
  await expect(keys(admin)).toHaveText([key]);
  await expect(admin).toHaveURL(/state=cancelled/);
});

test("a job's counts lead to their timers, which are paged and found by key", async ({ admin, onbeat }) => {
  const job = await onbeat.createJob("expire");
  await open(admin, `/jobs/${job.id}`);
  await expect(admin.getByText("No runs yet")).toBeVisible();
  await expect(due(admin)).toHaveCount(0);
  const orders = Array.from({ length: 120 }, (_, index) => ({ key: `order_${index}`, in: 7200 + index }));
  await setTimers(onbeat, job, [...orders, { key: "soon", in: "10m" }, { key: "far", in: "30d" }]);
  await expect(admin.getByRole("heading", { name: "Pending timers: 122" })).toBeVisible();
  await expect(due(admin)).toHaveText(["0", "0", "1", "120", "0", "1"]);
  await expectAccessible(admin);

  await due(admin).getByRole("link", { name: "120" }).click();
  await expect(keys(admin).first()).toHaveText("order_0");
  for (const [link, first, count] of [["Next page", 50, 50], ["Next page", 100, 20], ["Previous page", 50, 50]] as const) {
    await admin.getByRole("link", { name: link }).click();
    await expect(keys(admin).first()).toHaveText(`order_${first}`);
    await expect(keys(admin)).toHaveCount(count);
  }
  await button(admin, "Show all times").click();
  await expect(keys(admin).first()).toHaveText("soon");

  await onbeat.rest("DELETE", `jobs/${job.id}/timers/order_11`);
  await field(admin, "Key, or its start").fill("order_11");
  await expect(keys(admin)).toHaveText(["order_11", ...orders.slice(110).map(({ key }) => key)]);
  await expect(admin.locator(".timers tbody tr").first()).toContainText("Cancelled");
  await open(admin, admin.url());
  await expect(field(admin, "Key, or its start")).toHaveValue("order_11");
  await expect(keys(admin)).toHaveCount(11);
});

for (const { change, fields, confirm } of [
  { change: "Cancel…", fields: [], confirm: "Cancel the timer" },
  { change: "Move…", fields: ["When"], confirm: "Move timer" },
]) {
  test(`“${confirm}” that comes too late leads to the run, and that to the timer`, async ({ admin, onbeat, expectedErrors }) => {
    expectedErrors.push(/status of 409/);
    const job = await onbeat.createJob("expire");
    await setTimers(onbeat, job, [{ key: "order-1", in: "1h" }]);
    await open(admin, `/jobs/${job.id}/timers`);
    await button(row(admin, "order-1"), change).click();
    await Promise.all(fields.map((label) => field(admin, label).fill("2h")));
    await onbeat.rest("PATCH", `jobs/${job.id}/timers/order-1`, { in: 0 });
    await expect(keys(admin)).toHaveCount(0);
    await button(admin, confirm).click();
    await expect(admin.getByRole("status")).toContainText("The timer “order-1” fired first, so nothing was changed.");

    await admin.getByRole("status").getByRole("link", { name: /^Run \d+$/ }).click();
    await expect(admin.getByRole("log")).toContainText("Hello");
    await admin.getByRole("link", { name: "order-1" }).click();
    await expect(row(admin, "order-1")).toContainText("Fired");
    await open(admin, "/runs");
    await expect(row(admin, "expire")).toContainText(/demo · Timer\s*order-1/);
  });
}

test("a viewer sees the timers of a stopped job, and is offered no change", async ({ page, onbeat }) => {
  const job = await onbeat.createJob("expire", { enabled: false });
  await setTimers(onbeat, job, [{ key: "order-1", in: 0 }]);
  await onbeat.createUser("dana", [{ group: "demo", role: "viewer" }]);
  await signInAs(page, onbeat, "dana");
  await open(page, `/jobs/${job.id}/timers`);
  await expect(page.getByText("The job is stopped")).toBeVisible();
  await expect(due(page).first()).toHaveText("1");
  await expect(row(page, "order-1")).toContainText("Pending");
  await expect(page.getByRole("main").getByRole("button")).toHaveCount(0);
});

test("deleting jobs with pending timers says how many, and needs consent", async ({ admin, onbeat, expectedErrors }) => {
  expectedErrors.push(/status of 409/);
  const ids = [];
  for (const [name, count] of [["single", 2], ["from-row", 1], ["first", 3], ["second", 4]] as const) {
    const job = await onbeat.createJob(name);
    await setTimers(onbeat, job, Array.from({ length: count }, (_, index) => ({ key: `order-${index}`, in: "1h" })));
    ids.push(job.id);
  }
  await onbeat.createJob("plain");
  const dialog = admin.getByRole("dialog");
  const confirmUpTo = async (count: number) => {
    await button(dialog, "Delete").click();
    await expect(dialog).toContainText(`Discard the pending timers (${count})?`);
  };

  await open(admin, `/jobs/${ids[0]}`);
  await button(admin, "Delete").click();
  await confirmUpTo(2);
  await button(dialog, "Cancel").click();
  await expect(admin.getByRole("heading", { name: "Pending timers: 2" })).toBeVisible();
  await button(admin, "Delete").click();
  await confirmUpTo(2);
  await button(dialog, "Delete with the timers").click();
  await expect(admin).toHaveURL("/jobs");

  await row(admin, "from-row").getByLabel("More actions").click();
  await button(row(admin, "from-row"), "Delete").click();
  await confirmUpTo(1);
  await button(dialog, "Delete with the timers").click();
  await expect(admin.locator(".jobs .name")).toHaveCount(3);

  await field(admin, "Select every job on this page").check();
  await button(admin.getByRole("group", { name: "3 selected" }), "Delete").click();
  await confirmUpTo(7);
  expect(await onbeat.rest("GET", "jobs")).toMatchObject({ items: [{ name: "first" }, { name: "second" }] });
  await button(dialog, "Delete with the timers").click();
  await expect.poll(() => onbeat.rest("GET", "jobs")).toMatchObject({ items: [] });
});

for (const [locale, set, title] of [["zh-CN", "设置定时器…", "2 个待触发的定时器"], ["zh-TW", "設定計時器…", "2 個待觸發的計時器"]] as const) {
  test.describe(`on a phone in ${locale}`, () => {
    test.use({ locale, viewport: { width: 360, height: 740 } });

    test("the timers are in Chinese, and fit", async ({ admin, onbeat }) => {
      const job = await onbeat.createJob("expire", { timer_concurrency: 5 });
      await setTimers(onbeat, job, [{ key: "k".repeat(256), in: "1h", params: "p".repeat(500), expires: "1h" }, { key: "a", in: "2d" }]);
      for (const url of [`/jobs/${job.id}`, `/jobs/${job.id}/timers`]) {
        await open(admin, url);
        await expect(admin.getByText(title)).toBeVisible();
        expect(await englishOn(admin, /^$/, /^$/), url).toEqual([]);
        expect(await admin.evaluate(() => document.documentElement.scrollWidth), url).toBeLessThanOrEqual(360);
      }
      await button(admin, set).click();
      await expect(admin.getByRole("dialog")).toBeVisible();
      expect(await englishOn(admin, /^$/, /^$/)).toEqual([]);
    });
  });
}
