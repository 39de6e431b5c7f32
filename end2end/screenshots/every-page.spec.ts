import type { Page } from "@playwright/test";

import { expect, signInAs, test } from "../support/fixtures.ts";
import { districts, fanOutJob, runToEnd, setTimers } from "../support/keyed.ts";
import { failedNight } from "../support/night.ts";
import { populate, populateSettings, shoot } from "./scene.ts";

const SCREENS = { desktop: { width: 1280, height: 800 }, phone: { width: 390, height: 800 } };
const LISTS = ["/", "/jobs", "/runs", "/alarms", "/alarms/channels", "/holds", "/groups", "/calendars", "/users", "/audit", "/cluster", "/account"];
const FORMS = ["/jobs/new", "/cron", "/alarms/silence", "/holds/new", "/alarms/channels/edit", "/groups/new", "/calendars/edit", "/calendars/import", "/account/tokens/new", "/account/password"];

async function shootAll(page: Page, look: string, urls: string[], unfold = false): Promise<void> {
  for (const url of urls) {
    await shoot(page, url, `${look}${url.replace(/\?.*/, "").replaceAll(/\/\d+/g, "-one").replaceAll("/", "-")}`, true, unfold);
    const overflow = await page.evaluate(() => document.documentElement.scrollWidth - innerWidth);
    expect.soft(overflow, `${url} scrolls sideways`).toBeLessThanOrEqual(0);
  }
}

const LOOKS = (["desktop", "phone"] as const).flatMap((screen) =>
  ["en-GB", "zh-CN"].flatMap((locale) => (["light", "dark"] as const).map((colorScheme) => ({ screen, locale, colorScheme }))),
);

for (const { screen, locale, colorScheme } of [...LOOKS, { screen: "desktop", locale: "zh-TW", colorScheme: "light" } as const]) {
  const look = `${screen}-${locale}-${colorScheme}`;
  test.describe(() => {
    test.use({ viewport: SCREENS[screen], locale, colorScheme });

    test(`every page fits: ${look}`, async ({ page, onbeat }) => {
      await shootAll(page, `${look}-empty`, ["/login"]);
      await signInAs(page, onbeat, "admin");
      await shootAll(page, `${look}-empty`, LISTS);
      const { job, run, group, user } = await populate(onbeat);
      const script = await populateSettings(onbeat, user);
      const details = [`/jobs/${job.id}`, `/runs/${run.id}`, `/groups/${group.id}/token`, `/users/${user.id}/edit`];
      await shootAll(page, `${look}-full`, [...LISTS, ...FORMS, ...details]);
      await shootAll(page, `${look}-unfolded`, [`/jobs/${script.id}`, `/jobs/${script.id}/edit`, "/audit"], true);
      const { settle, failed } = await failedNight(onbeat);
      const hold = await onbeat.rest<{ id: number }>("POST", "holds", { group: "billing", reason: "Database upgrade" });
      await shootAll(page, `${look}-night`, ["/holds", `/holds/${hold.id}/release`, `/chains/${failed.id}`, `/jobs/${settle.id}`]);
      await shootAll(page, `${look}-night`, [`/jobs/${settle.id}/edit`], true);
      const { job: sync } = await fanOutJob(onbeat, "geo", districts(300), ["district-17", "district-40"]);
      const synced = await runToEnd(onbeat, sync);
      await setTimers(onbeat, sync, [{ key: "order-1042", in: "30m", params: "order=1042", expires: "1h" }, { key: "order-1043", in: "2d" }]);
      const keyed = [`/jobs/${sync.id}`, `/jobs/${sync.id}/edit`, `/jobs/${sync.id}/timers`, `/runs/${synced.id}`];
      await shootAll(page, `${look}-keyed`, [...keyed, `/runs/${synced.id}/item?key=district-17`]);
      await onbeat.rest("PUT", `groups/${group.id}/secrets/DB_PASSWORD`, { value: "correct horse" });
      const targeting = { labels: { zone: "sh" }, canary: { labels: { track: "next" }, share: 10 }, priority: "high" };
      const { name } = await onbeat.rest<{ name: string }>("GET", `groups/${group.id}`);
      const tagged = await onbeat.createJob("export", { group: name, tags: ["nightly", "ledger"], secrets: ["DB_PASSWORD"], ...targeting });
      const targeted = [`/groups/${group.id}/secrets`, "/jobs?tag=nightly", "/holds/new?tag=nightly", `/jobs/${tagged.id}`, `/jobs/${tagged.id}/edit`];
      await shootAll(page, `${look}-targeted`, targeted, true);
      await expect(page.getByRole("heading", { level: 1 })).toBeVisible();
    });
  });
}
