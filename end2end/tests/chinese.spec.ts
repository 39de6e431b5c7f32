import type { Page } from "@playwright/test";

import { englishOn } from "../support/english.ts";
import { Failures } from "../support/failures.ts";
import { test as base, expect, open, row } from "../support/fixtures.ts";
import { daysAgo, failedNight, nightly } from "../support/night.ts";
import type { Onbeat } from "../support/onbeat.ts";

const HANDLERS = /Said hello|the ledger is locked/g;
const FOREIGN = /^.(HTTP \d{3} |the disk is on fire|signal: 9|.*\(os error \d+\)|connection closed before|expected `:` at line)/;

const LISTS = ["/", "/jobs", "/runs", "/alarms", "/alarms/channels", "/holds", "/groups", "/calendars", "/users", "/cluster", "/account"];
const FORMS = [
  ...["/jobs/new", "/cron", "/alarms/silence", "/holds/new", "/alarms/channels/edit", "/groups/new", "/users/new"],
  ...["/calendars/edit", "/calendars/import", "/account/tokens/new", "/account/password"],
  ...["/users/sign-in", "/users/sign-in/rule", "/account/second-factor", "/runs?search=ledger"],
];

const test = base.extend<{ failures: Failures }>({
  failures: async ({ onbeat }, use) => {
    const failures = new Failures(onbeat);
    await use(failures);
    await failures.stop();
  },
});

test.use({ settings: { ONBEAT_ALLOW_LOOPBACK: "all" } });

async function expectNoEnglish(page: Page): Promise<void> {
  expect.soft(await englishOn(page, HANDLERS, FOREIGN), page.url()).toEqual([]);
}

async function walk(page: Page, urls: string[]): Promise<void> {
  for (const url of urls) {
    await open(page, url);
    await expectNoEnglish(page);
  }
}

/** Leaves an audit entry with each sort of detail. */
async function makeChanges(onbeat: Onbeat): Promise<void> {
  const { id: user } = await onbeat.createUser("dana", [{ group: "demo", role: "operator" }]);
  await onbeat.rest("POST", `users/${user}/tokens`, { name: "deploy", scope: "operator", groups: ["demo"] });
  await onbeat.rest("PUT", "calendars/cn", { weekdays: ["mon"], windows: [{ from: "00:00", to: "23:59" }], excluded: ["2099-10-01"] });
  await onbeat.rest("POST", "silences", { group: "demo", duration: "2h", note: "升级" });
  const job = await onbeat.createJob("audited", { schedule: nightly(30), retries: 1, alarm: { success_within: "2d" } });
  await onbeat.rest("POST", `jobs/${job.id}/trigger?wait=30`, { params: "长".repeat(1200) });
  await onbeat.rest("POST", `jobs/${job.id}/backfill`, { from: daysAgo(2), to: daysAgo(1) });
  const { id: group } = await onbeat.createGroup("spare");
  await onbeat.rest("POST", `groups/${group}/token`, { overlap: "1h" });
  await onbeat.rest("PUT", `groups/${group}/secrets/KEY`, { value: "tangerine" });
  await onbeat.rest("PUT", `groups/${group}/labels`, { executor: `${onbeat.url}/executor`, labels: { zone: "sh" }, reserved: true });
  const targeting = { labels: { zone: "sh" }, canary: { labels: { track: "next" }, share: 10 }, priority: "high" };
  await onbeat.createJob("targeted", { group: "spare", tags: ["nightly"], secrets: ["KEY"], ...targeting });
  await onbeat.rest("POST", "holds", { group: "spare", tag: "nightly", reason: "升级" });
  await onbeat.rest("POST", "import/xxl-job", { zone: "Asia/Shanghai", token: "a-token-of-the-old-executors" });
}

for (const [index, locale] of ["zh-CN", "zh-TW"].entries()) {
  test.describe(`in ${locale}`, () => {
    test.use({ locale });
    const pick = <Text>(...texts: [Text, Text]): Text => (index === 0 ? texts[0] : texts[1]);

    test("every sort of failure is told in Chinese, wherever it shows", async ({ admin, onbeat, failures, expectedErrors }, testInfo) => {
      test.slow();
      expectedErrors.push(/status of (422|424)/);
      await onbeat.createDemoGroup();
      await failures.start(testInfo.outputPath("executor"));
      for (const { job, run, says } of failures.all) {
        await open(admin, `/runs/${run}`);
        await expect.soft(admin.getByRole("main"), job.name).toContainText(pick(...says));
        await expectNoEnglish(admin);
      }
      const shards = failures.all.find(({ job }) => job.name === "shards");
      await walk(admin, ["/", "/jobs", "/runs", `/jobs/${shards?.job.id}`, `/chains/${shards?.run}`, "/alarms"]);
      await expect(row(admin, "hanging")).toContainText(pick("没有收到完整的响应", "沒有收到完整的回應"));

      await walk(admin, ["/alarms/channels"]);
      await expect(row(admin, "ops@example.com")).toContainText(pick("尚未设置邮件服务器", "尚未設定郵件伺服器"));
      await expect(row(admin, "plain")).toContainText(pick("对方没有使用 TLS", "對方沒有使用 TLS"));
      await row(admin, "broken").getByRole("button").first().click();
      await expect(admin.getByText(pick("消息未能送达：对方返回了", "訊息未能送達：對方回應了"))).toBeVisible();
      await expectNoEnglish(admin);

      await open(admin, "/calendars/import");
      await admin.locator("input[type=file]").setInputFiles({ name: "a.ics", mimeType: "text/calendar", buffer: Buffer.from("x") });
      await expect(admin.getByText("不是完整的 iCalendar")).toBeVisible();
      await expectNoEnglish(admin);
    });

    test("no page has an English sentence, and the audit names every field", async ({ admin, onbeat, expectedErrors }) => {
      test.slow();
      expectedErrors.push(/status of 404/);
      const { settle, failed } = await failedNight(onbeat);
      await makeChanges(onbeat);
      await onbeat.rest("PUT", "channels/mail", { kind: "mail", to: ["ops@example.com"], language: "zh-TW" });
      await onbeat.restartAsRestored();
      const { items: holds } = await onbeat.rest<{ items: { id: number; after_restore: boolean }[] }>("GET", "holds");
      const hold = holds.find(({ after_restore: afterRestore }) => afterRestore);
      const { items: groups } = await onbeat.rest<{ items: { id: number; name: string }[] }>("GET", "groups");
      const group = groups.find(({ name }) => name === "demo");
      await walk(admin, [...LISTS, ...FORMS, `/jobs/${settle.id}`, `/jobs/${settle.id}/edit`, `/chains/${failed.id}`, "/users/1/edit"]);
      await walk(admin, [`/groups/${group?.id}/edit`, `/groups/${group?.id}/token`, `/holds/${hold?.id}/release`, "/runs/1", "/nowhere"]);
      const spare = groups.find(({ name }) => name === "spare");
      await walk(admin, [`/groups/${spare?.id}/secrets`, "/jobs?tag=nightly", "/holds/new?tag=nightly"]);

      await onbeat.rest("POST", `holds/${hold?.id}/release`, {});
      await walk(admin, ["/audit"]);
      const labels = await admin.locator(".differences dt").allTextContents();
      expect(labels).toContain(pick("任务 · 新建", "任務 · 新增"));
      expect(labels.filter((label) => !/\p{Script=Han}|^ID$/u.test(label))).toEqual([]);

      await admin.context().clearCookies();
      await walk(admin, ["/login"]);
    });
  });
}
