import { test as base, expect, field, hydrated, open, row, signIn } from "../support/fixtures.ts";
import { PrefixProxy } from "../support/proxy.ts";

const test = base.extend<{ gateway: PrefixProxy }>({
  gateway: async ({ onbeat, context }, use) => {
    const gateway = new PrefixProxy();
    await gateway.start(onbeat.url);
    onbeat.url = gateway.url;
    await use(gateway);
    await Promise.all(context.pages().map((page) => page.close()));
    gateway.stop();
    expect(gateway.strays).toEqual([]);
  },
});

test.use({ settings: { ONBEAT_BASE_PATH: " ops/onbeat/ " } });

test("the console, REST and an executor work through a proxy, under a prefix", async ({ page, onbeat, gateway }) => {
  await open(page, `${gateway.url}/groups/new`);
  await signIn(page, onbeat.password);
  await expect(page).toHaveURL(`${gateway.url}/groups/new`);
  expect(await page.context().cookies()).toMatchObject([{ name: "onbeat_session", path: "/ops/onbeat" }]);

  await field(page, "Name").fill("billing");
  await page.getByRole("button", { name: "Create group" }).click();
  await expect(page).toHaveURL(`${gateway.url}/groups`);
  await expect(field(page, "Server address")).toHaveValue(gateway.url);
  onbeat.connectExecutor("billing", await field(page, "Token").inputValue());
  await expect(row(page, "link://")).toContainText("Live");
  expect(await onbeat.rest("GET", "openapi.json")).toMatchObject({ servers: [{ url: "/ops/onbeat/api/v1" }] });

  await page.getByRole("link", { name: "Audit" }).click();
  await page.getByRole("searchbox").fill("billing");
  await expect(page).toHaveURL(`${gateway.url}/audit?search=billing`);
  await page.reload();
  await hydrated(page);
  await expect(row(page, "Created a group")).toBeVisible();
  await expect(page.getByRole("link", { name: "Audit" })).toHaveAttribute("aria-current", "page");

  for (const path of ["/groups", "/users", "/users/new", "/account", "/audit?search=nothing", "/account/password"]) {
    await open(page, gateway.url + path);
    await expect(page.locator('a[href^="/"]:not([href^="/ops/onbeat/"])'), path).toHaveCount(0);
  }
  await page.getByRole("button", { name: "Sign out" }).click();
  await expect(page).toHaveURL(`${gateway.url}/login`);
});

test("outside the prefix, probes are answered and a browser is told the way", async ({ request }) => {
  await expect(await request.get("/readyz")).toBeOK();
  const reply = await request.get("/login");
  expect(reply.status()).toBe(404);
  expect(await reply.text()).toContain("/ops/onbeat/");
});

test.describe("without scripts", () => {
  test.use({ javaScriptEnabled: false });

  test("the forms that sign in and out stay under the prefix", async ({ page, onbeat, gateway }) => {
    await page.goto(gateway.url);
    await signIn(page, onbeat.password);
    await page.getByRole("button", { name: "Sign out" }).click();
    await expect(page).toHaveURL(`${gateway.url}/login`);
  });
});
