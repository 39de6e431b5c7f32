import type { Page } from "@playwright/test";

import { expect, test } from "../support/fixtures.ts";
import { populate, shoot } from "./scene.ts";

const SCREENS = { desktop: { width: 1280, height: 800 }, phone: { width: 390, height: 800 } };
const LISTS = ["/", "/jobs", "/runs", "/groups", "/calendars", "/users", "/audit", "/account"];
const FORMS = ["/jobs/new", "/cron", "/groups/new", "/calendars/edit", "/calendars/import", "/account/tokens/new"];

async function shootAll(page: Page, look: string, urls: string[]): Promise<void> {
  for (const url of urls) {
    await shoot(page, url, `${look}${url.replaceAll(/\/\d+/g, "-one").replaceAll("/", "-")}`, true);
    const overflow = await page.evaluate(() => document.documentElement.scrollWidth - innerWidth);
    expect.soft(overflow, `${url} scrolls sideways`).toBeLessThanOrEqual(0);
  }
}

for (const [screen, viewport] of Object.entries(SCREENS)) {
  for (const locale of ["en-GB", "zh-CN"]) {
    for (const colorScheme of ["light", "dark"] as const) {
      const look = `${screen}-${locale}-${colorScheme}`;
      test.describe(() => {
        test.use({ viewport, locale, colorScheme });

        test(`every page fits: ${look}`, async ({ admin, onbeat }) => {
          await shootAll(admin, `${look}-empty`, LISTS);
          const { job, run, group, user } = await populate(onbeat);
          const details = [`/jobs/${job.id}`, `/runs/${run.id}`, `/groups/${group.id}/token`, `/users/${user.id}/edit`];
          await shootAll(admin, `${look}-full`, [...LISTS, ...FORMS, ...details]);
          await expect(admin.getByRole("heading", { level: 1 })).toBeVisible();
        });
      });
    }
  }
}
