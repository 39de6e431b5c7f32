import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";

import type { Page } from "@playwright/test";

import { expectAccessible } from "../support/axe.ts";
import { englishOn } from "../support/english.ts";
import { expect, field, open, row, test } from "../support/fixtures.ts";
import { districts, fanOutJob, runToEnd } from "../support/keyed.ts";
import type { Job, Onbeat } from "../support/onbeat.ts";
import { type Attempt, scriptedExecutor } from "../support/scripted.ts";

const button = (page: Page, name: string) => page.getByRole("button", { name, exact: true });
const keys = (page: Page) => page.locator(".items .name");
const item = (page: Page, key: string) => region(page, "Items").getByRole("row").filter({ hasText: key });
const counts = (page: Page) => page.locator(".fan-out dd");
const region = (page: Page, name: string) => page.getByRole("region", { name, exact: true });
const storedFanOut = async (onbeat: Onbeat, job: Job) => (await onbeat.rest<{ fan_out: unknown }>("GET", `jobs/${job.id}`)).fan_out;

test("the failed items come first, each with its log, and are rerun alone", { tag: "@main" }, async ({ admin, onbeat }) => {
  const { job, failing } = await fanOutJob(onbeat, "demo", districts(45), ["district-17", "district-40"]);
  await open(admin, `/runs/${(await runToEnd(onbeat, job)).id}`);
  await expect(counts(admin)).toHaveText(["43", "2", "0", "0", /a (second|minute)/, "–"]);
  await expect(admin.getByRole("progressbar")).toHaveAttribute("aria-valuetext", "Items ended: 45 of 45");
  await expect(keys(admin)).toHaveCount(20);
  await expect(keys(admin).nth(1)).toHaveText("district-40");
  await expect(item(admin, "district-17")).toContainText(/Failed.*Attempt 2.*locked:district-17/);
  await expect(row(admin, "First task, attempt 1")).toContainText("Succeeded");
  await expectAccessible(admin);

  await admin.getByRole("link", { name: "district-17" }).click();
  await expect(admin.getByRole("log")).toHaveText("district-17 try 2");
  await row(admin, "Attempt 1").getByRole("button", { name: "Show log" }).click();
  await expect(admin.getByRole("log")).toHaveText("district-17 try 1");
  await open(admin, admin.url());
  await expect(admin.getByRole("heading", { name: "district-17" })).toBeVisible();
  await expectAccessible(admin);
  await admin.getByRole("link", { name: "Show the whole run" }).click();

  failing.clear();
  await button(admin, "Rerun the failed items (2)").click();
  await expect(admin.getByText("Items ended: 2 of 2, besides 43 that succeeded earlier")).toBeVisible();
  await expect(row(admin, "Closing task, attempt 1")).toContainText("Succeeded");
  await expect(admin.getByRole("log")).toHaveText("closing");
  const given: unknown = JSON.parse(await admin.getByText('"total":').innerText());
  expect(given).toEqual({ total: 45, succeeded: 45, failed: 0, params: "list" });
  await expect(admin.getByRole("button", { name: /^Rerun the/ })).toHaveCount(0);
});

test("items are paged, filtered and found by key, all in the URL", async ({ admin, onbeat }) => {
  const odd = `../<b>&amp; #1?`;
  const { job } = await fanOutJob(onbeat, "demo", [...districts(44), odd], ["district-30"]);
  await open(admin, `/runs/${(await runToEnd(onbeat, job)).id}`);
  await expect(button(admin, "Rerun the failed items (1)")).toBeVisible();
  for (const first of ["district-20", "district-41"]) {
    await admin.getByRole("link", { name: "Next page" }).click();
    await expect(keys(admin).first()).toHaveText(first);
  }
  await expect(keys(admin)).toHaveCount(5);

  await counts(admin).getByRole("link", { name: "1", exact: true }).click();
  await expect(admin).toHaveURL(/\?state=failed$/);
  await expect(keys(admin)).toHaveText(["district-30"]);
  await field(admin, "State of the items").selectOption("Cancelled");
  await expect(admin.getByText("No item matches.")).toBeVisible();
  await field(admin, "State of the items").selectOption("");
  await field(admin, "An item’s whole key").fill(odd);
  await expect(keys(admin)).toHaveText([odd]);
  await keys(admin).click();
  await expect(admin.getByRole("log")).toHaveText(`${odd} try 1`);
  await admin.goBack();
  await expect(keys(admin)).toHaveText([odd]);
});

test("an open fan-out is followed live, with its rate and the time left, until it is cancelled", async ({ admin, onbeat }) => {
  const attempts: Attempt[] = [];
  await scriptedExecutor(onbeat, "demo", (attempt) => attempts.push(attempt));
  const task = { handler: "scripted" };
  const run = await onbeat.trigger(await onbeat.createJob("sync", { task, fan_out: { task, concurrency: 2 } }));
  await open(admin, `/runs/${run.id}`);
  await expect.poll(() => attempts).toHaveLength(1);
  attempts[0]?.end("succeeded", JSON.stringify(districts(10)));
  await expect(counts(admin)).toHaveText(["0", "0", "0", "10", "–", "–"]);

  await expect.poll(() => attempts).toHaveLength(3);
  attempts[1]?.end("succeeded");
  attempts[2]?.end("failed", "locked");
  await expect(counts(admin)).toHaveText(["1", "1", "0", "8", /a (second|minute)/, /^About /]);
  await expect(admin.getByRole("progressbar")).toHaveAttribute("aria-valuenow", "20");
  await expect(admin.locator(".items tbody tr").first()).toContainText(/Failed.*locked/);
  await open(admin, "/runs");
  await expect(row(admin, "sync")).toContainText("Items: 10. So far 1 succeeded and 1 failed.");

  await open(admin, `/runs/${run.id}`);
  await onbeat.rest("POST", `runs/${run.id}/cancel`, {});
  for (const attempt of attempts.slice(3)) {
    attempt.end("failed");
  }
  await expect(counts(admin)).toHaveText(["1", "1", "8", "0", /a (second|minute)/, "–"]);
  await expect(button(admin, "Rerun the remaining items (9)")).toBeVisible();
  await expect(item(admin, "district-10")).toContainText("Cancelled");
});

test("a closing task that failed is rerun without the items", async ({ admin, onbeat }) => {
  const attempts: Attempt[] = [];
  await scriptedExecutor(onbeat, "demo", (attempt) => attempts.push(attempt));
  const task = { handler: "scripted" };
  const run = await onbeat.trigger(await onbeat.createJob("sync", { task, fan_out: { task, then: task } }));
  for (const [index, outcome] of (["succeeded", "succeeded", "failed"] as const).entries()) {
    await expect.poll(() => attempts).toHaveLength(index + 1);
    attempts[index]?.end(outcome, '["north"]');
  }
  await open(admin, `/runs/${run.id}`);
  await expect(admin.locator(".attempts tbody tr").first()).toContainText(/Closing task, attempt 1.*Failed/);
  await button(admin, "Rerun the closing task").click();
  await expect(row(admin, "Closing task, attempt 1")).toContainText("Running");
  expect(attempts.map(({ key }) => key)).toEqual([undefined, "north", undefined, undefined]);
});

test("the form makes a fan-out, and shows each error at its field", async ({ admin, onbeat }) => {
  await onbeat.createGroup("demo");
  const job = await onbeat.createJob("sync", { route: "broadcast" });
  await open(admin, `/jobs/${job.id}/edit`);
  await admin.getByText("Divide a run into items").click();
  await field(admin, "Run a task for each item").check();
  await field(admin, "Then run a closing task").check();
  await admin.getByText("Where it runs").click();
  const handler = (name: string) => region(admin, name).getByLabel("Handler", { exact: true });
  const entries = [
    [handler("Item task"), "commandJobHandler", "syncOne", /cannot be a command/],
    [handler("Closing task"), "", "sum", /required/i],
    [field(admin, "Items at once"), "0", "50", /1.*2000/],
    [field(admin, "Failed items tolerated"), "101%", "1%", /percentage up to 100/],
    [field(admin, "Timers at once"), "many", "7", /1.*2000/],
  ] as const;
  for (const [input, wrong] of entries) {
    await input.fill(wrong);
  }
  await button(admin, "Save").click();
  await expect(admin.locator("#route")).toHaveAccessibleDescription(/cannot be broadcast/);
  await expectAccessible(admin);
  for (const [input, , right, error] of entries) {
    await expect(input).toHaveAccessibleDescription(error);
    await input.fill(right);
  }
  await admin.locator("#route").selectOption("round_robin");
  await button(admin, "Save").click();
  await expect(admin).toHaveURL("/jobs");
  const fan_out = { task: { handler: "syncOne" }, then: { handler: "sum" }, concurrency: 50, tolerate: "1%" };
  expect(await onbeat.rest("GET", `jobs/${job.id}`)).toMatchObject({ task: { handler: "hello" }, fan_out, timer_concurrency: 7 });

  await open(admin, `/jobs/${job.id}`);
  await expect(admin.locator(".facts")).toContainText(/Item task\s*syncOne\s*Closing task\s*sum.*50.*1%.*Timers at once\s*7/);
  await expect(admin.locator(".job-changes")).toContainText("Item task · Handler");
});

test("an edit and a copy keep a fan-out's script and request, and a copy asks for its secret", async ({ admin, onbeat, expectedErrors }) => {
  expectedErrors.push(/status of 422/);
  await onbeat.rest("POST", "groups", { name: "demo", scripts: true });
  const http = { method: "PUT", url: "https://example.com/${shard.params}", headers: { Accept: "text/plain" }, body: "a\r\nb", timeout: 5 };
  const task = { http: { ...http, secret_headers: { "X-Key": "hush" }, expect_status: [200, 404] } };
  const then = { script: { language: "python", source: "print('done')\n" } };
  const job = await onbeat.createJob("sync", { fan_out: { task, then, concurrency: 3, tolerate: "0.05%" } });
  const before = await storedFanOut(onbeat, job);
  await open(admin, `/jobs/${job.id}/edit`);
  await field(admin, "Parameters").fill("edited");
  await button(admin, "Save").click();
  await expect(admin).toHaveURL("/jobs");
  expect(await storedFanOut(onbeat, job)).toEqual(before);

  await open(admin, `/jobs/${job.id}`);
  await expect(admin.locator(".facts")).toContainText(/X-Key: ••••••.*print\('done'\)/s);
  await admin.getByRole("link", { name: "Copy" }).click();
  await button(admin, "Create job").click();
  await expect(region(admin, "Item task").getByRole("group", { name: "Secret headers" })).toBeFocused();
  await field(admin, "Secret value").fill("other");
  await button(admin, "Create job").click();
  await expect(admin).toHaveURL("/jobs");
  expect(await onbeat.rest("GET", "jobs?search=sync-copy")).toMatchObject({ items: [{ fan_out: before }] });
});

test.describe("with the built-in group", () => {
  test.use({ settings: { ONBEAT_ALLOW_LOOPBACK: "all" } });

  test("an item's secret header is still sent after an edit", async ({ admin, onbeat }) => {
    const secrets: unknown[] = [];
    const server = createServer((request, response) => {
      secrets.push(request.headers["x-key"]);
      response.end('["north"]');
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    try {
      const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/`;
      const task = (secret: string) => ({ http: { url, secret_headers: { "X-Key": secret } } });
      const job = await onbeat.createJob("sync", { group: "local", task: task("first"), fan_out: { task: task("item"), then: task("then") } });
      await open(admin, `/jobs/${job.id}/edit`);
      await field(admin, "Items at once").fill("4");
      await button(admin, "Save").click();
      await expect(admin).toHaveURL("/jobs");
      await runToEnd(onbeat, job);
      expect(secrets).toEqual(["first", "item", "then"]);
    } finally {
      server.close().closeAllConnections();
    }
  });
});

test("someone else's edit of a fan-out is merged, and its removal clashes with one's own edit", async ({ admin, onbeat, expectedErrors }) => {
  expectedErrors.push(/status of 409/);
  await onbeat.createGroup("demo");
  const task = { handler: "syncOne" };
  const job = await onbeat.createJob("sync", { fan_out: { task } });
  const saveTheirs = (changes: object) => onbeat.rest("PUT", `jobs/${job.id}`, { group: "demo", name: "sync", task: { handler: "hello" }, ...changes });
  await open(admin, `/jobs/${job.id}/edit`);
  await field(admin, "Items at once").fill("9");
  await saveTheirs({ fan_out: { task, then: { handler: "sum" }, tolerate: 2 }, timer_concurrency: 4 });
  await button(admin, "Save").click();
  await expect(admin.getByRole("alert")).toContainText(/Closing task · Handler\s*sum.*Failed items tolerated.*Timers at once/);
  await expect(field(admin, "Failed items tolerated")).toHaveValue("2");
  await button(admin, "Save").click();
  await expect(admin).toHaveURL("/jobs");
  const fan_out = { task, then: { handler: "sum" }, concurrency: 9, tolerate: 2 };
  expect(await onbeat.rest("GET", `jobs/${job.id}`)).toMatchObject({ fan_out, timer_concurrency: 4 });

  await open(admin, `/jobs/${job.id}/edit`);
  await field(admin, "Items at once").fill("10");
  await saveTheirs({});
  await button(admin, "Save").click();
  await admin.getByRole("listitem").filter({ hasText: "Fan-out" }).getByRole("button", { name: "Take theirs" }).click();
  await expect(field(admin, "Run a task for each item")).not.toBeChecked();
});

for (const locale of ["zh-CN", "zh-TW"]) {
  test.describe(`on a phone in ${locale}`, () => {
    test.use({ locale, viewport: { width: 360, height: 740 } });

    test("a fan-out is in Chinese, and fits", async ({ admin, onbeat }) => {
      const long = "k".repeat(256);
      const { job } = await fanOutJob(onbeat, "demo", [long, "north"], [long]);
      const run = await runToEnd(onbeat, job);
      for (const [url, content] of [
        [`/runs/${run.id}`, ".items .name"],
        [`/runs/${run.id}/item?key=${long}`, ".log .block"],
        [`/jobs/${job.id}`, ".job-changes li"],
        [`/jobs/${job.id}/edit`, ".step"],
        ["/audit", ".folded-differences"],
      ] as const) {
        await open(admin, url);
        await expect(admin.locator(content).first()).toBeVisible();
        expect(await englishOn(admin, /^$/, /^$/), url).toEqual([]);
        expect(await admin.evaluate(() => document.documentElement.scrollWidth), url).toBeLessThanOrEqual(360);
      }
      const labels = await admin.locator(".differences dt").allTextContents();
      expect(labels.filter((label) => !/\p{Script=Han}|^ID$/u.test(label))).toEqual([]);
    });
  });
}
