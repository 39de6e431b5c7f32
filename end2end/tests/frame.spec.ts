import { expectAccessible } from "../support/axe.ts";
import { expect, field, open, signInAs, test } from "../support/fixtures.ts";

test("the theme follows the system until one is chosen, which the server then renders", async ({ admin }) => {
  const [dark, light] = ["rgb(15, 17, 22)", "rgb(246, 247, 249)"];
  const [root, toggle] = [admin.locator("html"), admin.getByRole("button", { name: "Theme" })];
  await admin.emulateMedia({ colorScheme: "dark" });
  await open(admin, "/groups");
  await expect(root).toHaveCSS("background-color", dark);
  await toggle.click();
  await expect(root).toHaveCSS("background-color", light);

  await admin.emulateMedia({ colorScheme: "light" });
  await toggle.click();
  await expect(root).toHaveCSS("background-color", dark);
  await expectAccessible(admin);
  expect(await (await admin.request.get("/groups")).text()).toMatch(/<html[^>]* data-theme="dark"/);
  await open(admin, "/groups");
  await toggle.click();
  await expect(toggle).toHaveAccessibleName("Theme: as the system");
  await expect(root).toHaveCSS("background-color", light);
});

test("the keyboard reaches the content in one step, and every section in order", async ({ admin }) => {
  await open(admin, "/groups");
  const sections = ["Dashboard", "Jobs", "Runs", "Alarms", "Holds", "Groups", "Calendars", "Channels", "Cron tester", "Audit", "Users", "Company sign-in", "Cluster"];
  const link = (name: string) => admin.getByRole("link", { name, exact: true });
  for (const stop of [link("Skip to the content"), link("Onbeat"), admin.getByRole("button", { name: "Search" }), ...sections.map(link)]) {
    await admin.keyboard.press("Tab");
    await expect(stop).toBeFocused();
  }
  await expect(admin.locator("nav [aria-current]")).toHaveText(["Groups"]);
  await admin.getByRole("link", { name: "Skip to the content" }).press("Enter");
  await expect(admin.getByRole("main")).toBeFocused();
});

test("a connection that is lost under a form shows, and mends itself", async ({ admin, expectedErrors }) => {
  expectedErrors.push(/ERR_INTERNET_DISCONNECTED/);
  await open(admin, "/groups/new");
  await field(admin, "Name").fill("billing");
  await admin.context().setOffline(true);
  await expect(admin.getByRole("alert")).toContainText("Reconnecting");
  await admin.context().setOffline(false);
  await expect(admin.getByRole("alert")).toBeHidden();
  await expect(field(admin, "Name")).toHaveValue("billing");
});

test("a list whose sign-in has ended stays, and carries on after the password", async ({ admin, onbeat, expectedErrors }) => {
  expectedErrors.push(/status of 401/);
  await open(admin, "/groups");
  await admin.request.post("/console/sign_out");
  await admin.getByRole("dialog").getByRole("button", { name: "Cancel" }).click();
  await expect(admin.getByRole("region", { name: "local" })).toBeVisible();

  await onbeat.createGroup("billing");
  await admin.getByRole("button", { name: "Sign in again" }).click();
  await field(admin, "Password").fill(onbeat.password);
  await admin.keyboard.press("Enter");
  await expect(admin.getByRole("region", { name: "billing" })).toBeVisible();
  await expect(admin.getByRole("button", { name: "Sign in again" })).toBeHidden();
});

test.describe("on a phone", () => {
  test.use({ viewport: { width: 360, height: 740 }, hasTouch: true, isMobile: true });

  test("the sections are behind a menu, and exact times need no tooltip", async ({ admin, onbeat }) => {
    await onbeat.createGroup("demo");
    await onbeat.createJob("once", { schedule: { at: "2090-03-01T01:00:00Z" } });
    await open(admin, "/alarms/channels");
    await expect(admin.getByRole("navigation")).toBeHidden();
    await admin.getByRole("button", { name: "Menu" }).tap();
    await expect(admin.locator("nav [aria-current]")).toHaveText(["Channels"]);
    await expectAccessible(admin);
    await admin.getByRole("link", { name: "Jobs" }).tap();
    await expect(admin.getByText("2090-03-01 09:00:00", { exact: true })).toBeVisible();
    await expect(admin.getByRole("navigation")).toBeHidden();
  });
});

test("a form that is opened after the sign-in has ended loads once that is renewed", async ({ admin, onbeat, expectedErrors }) => {
  expectedErrors.push(/status of 401/);
  await onbeat.createGroup("demo");
  await onbeat.createJob("bill");
  await admin.clock.install();
  await open(admin, "/jobs");
  await admin.request.post("/console/sign_out");
  await admin.getByRole("dialog").getByRole("button", { name: "Cancel" }).click();
  await admin.getByRole("link", { name: "Edit" }).click();
  await expect(admin.getByRole("heading", { name: "Edit job" })).toBeVisible();

  const calls: string[] = [];
  admin.on("request", (request) => calls.push(request.url()));
  for (let round = 0; round < 3; round++) {
    const asked = admin.waitForResponse(/console\/me/);
    await expect(async () => {
      await admin.clock.runFor(5000);
      expect(calls.filter((url) => url.endsWith("/me")).length).toBeGreaterThan(round);
    }).toPass();
    await asked;
  }
  expect(calls.length, calls.join()).toBeLessThan(10);

  await admin.getByRole("button", { name: "Sign in again" }).click();
  await field(admin, "Password").fill(onbeat.password);
  await admin.keyboard.press("Enter");
  await expect(field(admin, "Name")).toHaveValue("bill");
});

test("a tab that waits at the sign-in page keeps its link when another tab signs in", async ({ page, onbeat }) => {
  await open(page, "/runs?state=failed");
  await signInAs(page, onbeat, "admin");
  await page.reload();
  await expect(page).toHaveURL("/runs?state=failed");
});
