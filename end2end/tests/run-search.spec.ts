import type { Page } from "@playwright/test";

import { expectAccessible } from "../support/axe.ts";
import { expect, field, open, test } from "../support/fixtures.ts";
import { scriptedExecutor } from "../support/scripted.ts";

const task = { handler: "scripted" };

function results(page: Page) {
  return {
    runs: page.getByRole("region", { name: "In parameters, keys and results" }),
    logs: page.getByRole("region", { name: "In logs" }),
  };
}

test("an order number is found in a run and in its log, and leads to the line of an earlier attempt", { tag: "@main" }, async ({ admin, onbeat }) => {
  await scriptedExecutor(onbeat, "demo", ({ number, params, log, end }) => {
    const filler = "filler\n".repeat(1500);
    log(number === 1 ? `${filler}\x1b[31m<b>Paying</b>\x1b[0m ${params}\n${filler}` : "Done\n");
    end(number === 1 ? "failed" : "succeeded");
  });
  const job = await onbeat.createJob("pay", { task, retries: 1, retry_delay: 0 });
  for (const params of ["订单 ORD-7%", "订单 ORD-77"]) {
    await onbeat.rest("POST", `jobs/${job.id}/trigger?wait=60`, { params });
  }
  await open(admin, "/runs");
  await admin.getByRole("searchbox", { name: "Search runs and logs" }).fill(" ord-7% ");
  await admin.keyboard.press("Enter");

  const { runs, logs } = results(admin);
  await expect(runs.getByRole("status")).toHaveText("1 found, and nothing is left to search");
  await expect(runs.getByRole("link")).toContainText(/demo\/pay.*Succeeded.*Parameters.*订单 ORD-7%/);
  await expect(logs.getByRole("link")).toContainText(/Line 1501.*<b>Paying<\/b> 订单 ORD-7%/);
  await expect(logs.locator("mark")).toHaveText("ORD-7%");
  await expectAccessible(admin);

  await logs.getByRole("link").click();
  const line = admin.getByRole("log").locator(".linked");
  await expect(line).toHaveText("<b>Paying</b> 订单 ORD-7%");
  await expect(line).toBeInViewport();

  await admin.goBack();
  await expect(logs.getByRole("link")).toHaveCount(1);
  await admin.getByRole("searchbox", { name: "Search runs and logs" }).fill("");
  await expect(admin.locator("table.runs tbody tr")).toHaveCount(2);
});

test("a search shows how far it has got, can be stopped, and goes on without losing or repeating a line", async ({ admin, onbeat }) => {
  await scriptedExecutor(onbeat, "demo", ({ log, end }) => {
    log(Array.from({ length: 120 }, (_, index) => `needle ${index + 1}\n`).join(""));
    end("succeeded");
  });
  await onbeat.rest("POST", `jobs/${(await onbeat.createJob("loud", { task })).id}/trigger?wait=60`, {});
  await open(admin, "/runs?search=needle");
  const { runs, logs } = results(admin);
  await expect(runs.getByRole("status")).toHaveText("Nothing was found");
  await expect(logs.getByRole("status")).toContainText("50 found, stopped at 20");

  // The next call is held up, so that there is a search to stop.
  let release = () => undefined as unknown;
  const held = new Promise<void>((resolve) => (release = resolve));
  await admin.route("**/console/search_logs", (route) => held.then(() => route.continue()), { times: 1 });
  await logs.getByRole("button", { name: "Search further back" }).click();
  await expect(logs.getByRole("status")).toContainText("50 found, searched back to 20");
  await logs.getByRole("button", { name: "Stop" }).click();
  const late = admin.waitForResponse("**/console/search_logs");
  release();
  await late;
  await expect(logs.getByRole("status")).toContainText("50 found, stopped at");

  await logs.getByRole("button", { name: "Search further back" }).click();
  await expect(logs.getByRole("status")).toContainText("100 found, stopped at");
  await logs.getByRole("button", { name: "Search further back" }).click();
  await expect(logs.getByRole("status")).toHaveText("120 found, and nothing is left to search");
  await expect(logs.locator(".code")).toHaveText(Array.from({ length: 120 }, (_, index) => `needle ${120 - index}`));
});

test("a match in an item leads to that item's log, and a tag narrows the list and the search", async ({ admin, onbeat }) => {
  await scriptedExecutor(onbeat, "demo", ({ key, params, log, end }) => {
    log(key === undefined ? "Listing\n" : `Start\nSynced ${params}\n`);
    end("succeeded", key === undefined ? JSON.stringify(["north", "south & east"]) : "");
  });
  const jobs = [await onbeat.createJob("sync", { task, fan_out: { task }, tags: ["stock"] }), await onbeat.createJob("other", { task, tags: ["money"] })];
  for (const job of jobs) {
    await onbeat.rest("POST", `jobs/${job.id}/trigger?wait=60`, {});
  }
  await open(admin, "/runs");
  await field(admin, "Tag").selectOption("money");
  await expect(admin.locator("table.runs tbody tr")).toHaveText([/other/]);

  await open(admin, "/runs?tag=money&search=synced+south");
  const { logs } = results(admin);
  await expect(logs).toContainText("Only stored logs are searched");
  await field(admin, "Tag").selectOption("stock");
  await logs.getByRole("link").click();
  await expect(admin.getByRole("log").locator(".linked")).toHaveText("Synced south & east");
});
