import { expectAccessible } from "../support/axe.ts";
import { expect, field, open, test } from "../support/fixtures.ts";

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
  const sections = ["Dashboard", "Jobs", "Runs", "Alarms", "Groups", "Calendars", "Cron tester", "Audit", "Users", "Cluster"];
  for (const name of ["Skip to the content", "Onbeat", ...sections]) {
    await admin.keyboard.press("Tab");
    await expect(admin.getByRole("link", { name, exact: true })).toBeFocused();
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
