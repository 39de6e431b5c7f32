import { expectAccessible } from "../support/axe.ts";
import { expect, field, open, row, test } from "../support/fixtures.ts";

test("the audit shows who changed what, through which door, and only the fields that differ", async ({ admin, onbeat }) => {
  await onbeat.createGroup("demo");
  const job = await onbeat.createJob("tick", { params: "old" });
  await onbeat.rest("PUT", `jobs/${job.id}`, { group: "demo", name: "tick", task: { handler: "hello" }, params: "<b>new" });
  await admin.request.post("/console/stop_job", { data: { id: job.id } });
  await open(admin, "/audit");

  const change = row(admin, "Changed a job");
  await expect(change).toContainText("REST API · 127.0.0.1");
  await expect(change.getByRole("term")).toHaveText(["Parameters"]);
  await expect(change.getByRole("deletion")).toHaveText("old");
  await expect(change.getByRole("insertion")).toHaveText("<b>new");
  await expect(row(admin, "Stopped a job")).toContainText(/admin\s*Console · 127.0.0.1/);
  await expectAccessible(admin);
});

test("the audit's filters live in the URL", async ({ admin, onbeat }) => {
  await onbeat.createGroup("billing");
  await onbeat.createGroup("mail");
  await open(admin, "/audit");
  await field(admin, "Action").selectOption("Created a group");
  await expect(row(admin, "Signed in")).toBeHidden();
  await admin.getByRole("searchbox").fill("BILL");
  await expect(admin).toHaveURL("/audit?action=create_group&search=BILL");

  await open(admin, admin.url());
  await expect(row(admin, "Created a group")).toHaveText([/billing/]);
  await expect(admin.getByRole("searchbox")).toHaveValue("BILL");
  await field(admin, "To").fill("2020-01-01");
  await admin.getByRole("link", { name: "Clear the filters" }).click();
  await expect(row(admin, "Created a group")).toHaveCount(2);
  await expect(field(admin, "To")).toHaveValue("");
});

test.describe("in Chinese", () => {
  test.use({ locale: "zh-CN" });

  test("the audit words its fields, their values and the server's token", async ({ admin, onbeat }) => {
    await onbeat.createGroup("demo");
    const job = await onbeat.createJob("tick");
    await onbeat.rest("PUT", `jobs/${job.id}`, { ...job, route: "random", timeout: 120 });
    await open(admin, "/audit");
    const change = row(admin, "修改任务");
    await expect(change).toContainText("API 令牌");
    await expect(change.getByRole("term")).toHaveText(["路由策略", "超时时间"]);
    await expect(change.getByRole("insertion")).toHaveText(["随机", "2 分钟"]);
  });
});
