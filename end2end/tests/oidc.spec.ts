import type { Page } from "@playwright/test";

import { expectAccessible } from "../support/axe.ts";
import { withCertificate } from "../support/certificate.ts";
import { audited, expectRefusal, newToken, submitPassword, userNamed, users } from "../support/company.ts";
import { test as base, expect, field, hydrated, open } from "../support/fixtures.ts";
import { Onbeat } from "../support/onbeat.ts";
import { newKey, OpenIdProvider } from "../support/provider.ts";

const COMPANY = { name: "Sign in with your company account" };
const EDITOR = [{ group: "billing", role: "editor", scripts: false }];
const VIEWER = [{ group: "billing", role: "viewer", scripts: false }];
const RULES = [
  { directory_group: "Billing-Team", grants: EDITOR },
  { directory_group: "staff", grants: VIEWER },
  { directory_group: "platform", admin: true },
];

interface Fixtures {
  more: Record<string, string>;
  claimsInIdToken: boolean;
  idleProvider: OpenIdProvider;
  provider: OpenIdProvider;
}

// The provider is down while the server starts.
const test = base.extend<Fixtures>({
  more: [{}, { option: true }],
  claimsInIdToken: [false, { option: true }],
  ignoreHTTPSErrors: true,
  idleProvider: async ({}, use) => {
    await withCertificate(async (certificate) => {
      const provider = new OpenIdProvider(certificate);
      await provider.listen();
      await use(provider);
      provider.stop();
    });
  },
  settings: async ({ idleProvider, more }, use) => {
    await use({ ...idleProvider.settings, ...more });
  },
  provider: async ({ idleProvider, onbeat, claimsInIdToken }, use) => {
    const setup = await onbeat.rest<{ redirect_uri: string }>("GET", "sign-in");
    idleProvider.register(setup.redirect_uri, claimsInIdToken);
    idleProvider.people.set("e1", { preferred_username: "ann", groups: ["staff", "billing-team"] });
    await onbeat.createGroup("billing");
    await onbeat.rest("PUT", "sign-in/rules", { rules: RULES });
    await use(idleProvider);
  },
});

async function continueAs(page: Page, subject: string): Promise<void> {
  await page.getByLabel("Employee").fill(subject);
  await page.getByRole("button", { name: "Continue" }).click();
  await hydrated(page);
}

/** Begins in a browser that neither Onbeat nor the provider knows. */
async function signInAs(page: Page, url: string, subject: string): Promise<void> {
  await page.goto("about:blank");
  await page.context().clearCookies();
  await open(page, url);
  await page.getByRole("link", COMPANY).click();
  await continueAs(page, subject);
}

test.describe("OpenID Connect", { tag: "@directory" }, () => {
  test("an account is made at the first sign-in, and follows its subject's name and groups", async ({ page, onbeat, provider }) => {
    await open(page, "/login");
    await expectAccessible(page);
    await signInAs(page, "/jobs?search=a%26b", "e1");
    await expect(page).toHaveURL(`${onbeat.url}/jobs?search=a%26b`);
    const ann = await userNamed(onbeat, "ann");
    expect(ann).toMatchObject({ admin: false, grants: EDITOR, directory: { kind: "oidc", groups: ["billing-team", "staff"] } });
    expect(await page.context().cookies(`${onbeat.url}/login/oidc`)).toMatchObject([{ name: "onbeat_session" }]);

    provider.people.set("e1", { preferred_username: "ann.li", groups: ["staff"] });
    await signInAs(page, "/account", "e1");
    await expect(page.getByRole("heading", { name: "ann.li" })).toBeVisible();
    await expect(page.getByRole("link", { name: "Change password" })).toBeHidden();
    expect(await userNamed(onbeat, "ann.li")).toMatchObject({ id: ann.id, grants: VIEWER });
    expect(await audited(onbeat, "sign_in")).toHaveLength(2);
  });

  test("a change of the rules applies at once, and roles can be set in no other way", async ({ page, onbeat, provider, expectedErrors }) => {
    expectedErrors.push(/status of 401/);
    provider.people.set("e2", { preferred_username: "bo", groups: ["platform"] });
    await signInAs(page, "/users", "e2");
    const [bo, admin] = [await userNamed(onbeat, "bo"), await userNamed(onbeat, "admin")];
    const refusal = async (name: string, data: object) => (await page.request.post(`/console/${name}`, { data })).text();
    expect(await refusal("update_user", { id: bo.id, draft: { ...bo, grants: EDITOR } })).toContain("DirectoryAccount");
    expect(await refusal("update_user", { id: bo.id, draft: { ...bo, password: "long enough" } })).toContain("DirectoryAccount");
    expect(await refusal("delete_user", { id: admin.id })).toContain("LastAdministrator");
    const token = await newToken(onbeat, "bo");

    await onbeat.rest("PUT", "sign-in/rules", { rules: [{ directory_group: "platform", grants: VIEWER }] });
    expect(await userNamed(onbeat, "bo")).toMatchObject({ admin: false, grants: VIEWER });
    expect(await onbeat.rest("POST", "sign-in/preview", { person: "BO" })).toMatchObject({ matched: ["platform"], grants: VIEWER });
    expect(await token()).toBe(200);
    await onbeat.rest("PUT", "sign-in/rules", { rules: [] });
    expect(await token()).toBe(401);
    expect((await page.request.post("/console/me")).status()).toBe(401);
  });

  test("whoever matches no rule, has a taken name or is disabled gets nothing", async ({ page, onbeat, provider }) => {
    provider.people.set("e2", { preferred_username: "guest", groups: ["visitors"] });
    await signInAs(page, "/", "e2");
    await expectRefusal(page, onbeat, "None of this person's directory groups has a role", "no_rule");

    provider.people.set("e3", { preferred_username: "Admin", groups: ["staff"] });
    await signInAs(page, "/", "e3");
    await expectRefusal(page, onbeat, "Another account here already has this name", "name_taken");
    expect(await users(onbeat)).toMatchObject([{ name: "admin", admin: true, directory: null }]);

    await signInAs(page, "/login", "e1");
    const ann = await userNamed(onbeat, "ann");
    provider.people.set("e4", { preferred_username: "ann", groups: ["staff"] });
    await signInAs(page, "/", "e4");
    await expectRefusal(page, onbeat, "Another account here already has this name", "name_taken");

    await onbeat.rest("PUT", `users/${ann.id}`, { ...ann, enabled: false });
    await signInAs(page, "/", "e1");
    await expectRefusal(page, onbeat, "has disabled this account", "disabled");
  });

  test("a token with a wrong nonce, or an expired or foreign one, is refused", async ({ page, onbeat, provider }) => {
    const foreign = "was not issued for this installation";
    for (const [fault, message, cause] of [
      [{ claims: { aud: "another-client" } }, foreign, "foreign_token"],
      [{ claims: { nonce: "another" } }, "belongs to another sign-in", "wrong_nonce"],
      [{ claims: { iss: "https://localhost/another" } }, foreign, "foreign_token"],
      [{ claims: { exp: 1_700_000_000 } }, "has expired", "expired_token"],
      [{ key: newKey() }, foreign, "foreign_token"],
      [{ claims: { aud: ["onbeat", "another-client"], azp: "another-client" } }, foreign, "foreign_token"],
    ] as const) {
      provider.fault = fault;
      await signInAs(page, "/", "e1");
      await expectRefusal(page, onbeat, message, cause);
    }
    expect(await audited(onbeat, "failed_sign_in")).toHaveLength(6);
    expect(await users(onbeat)).toHaveLength(1);

    provider.fault = { claims: { aud: ["onbeat", "its-project"], azp: "onbeat" } };
    await signInAs(page, "/account", "e1");
    await expect(page.getByRole("heading", { name: "ann" })).toBeVisible();
  });

  test("a sign-in that this browser did not begin, or that is cancelled, is refused", async ({ page, onbeat, provider }) => {
    await page.goto("/login/oidc");
    await expect(page).toHaveURL(new RegExp(`^${provider.issuer}/`));
    await page.context().clearCookies({ name: /^onbeat_oidc_/ });
    await continueAs(page, "e1");
    await expectRefusal(page, onbeat, "was not begun in this browser", "wrong_state");

    await page.getByRole("link", COMPANY).click();
    await page.getByRole("button", { name: "Cancel" }).click();
    await expectRefusal(page, onbeat, "declined the sign-in", "declined");

    await page.goto("/login/oidc");
    await open(page, "/login/oidc/callback?state=another&code=any");
    await expectRefusal(page, onbeat, "was not begun in this browser", "wrong_state");
  });

  test("a sign-in leads only to the console's own pages", async ({ page, onbeat, provider }) => {
    await signInAs(page, `/login?next=${provider.issuer.replace("https:", "")}/elsewhere`, "e1");
    await expect(page).toHaveURL(`${onbeat.url}/`);
  });

  test.describe("behind a proxy that ends TLS", () => {
    test.use({ more: { ONBEAT_PUBLIC_URL: "https://localhost" } });

    test("the cookie of a sign-in under way is only for HTTPS", async ({ request, provider }) => {
      const headers = (await request.get("/login/oidc", { maxRedirects: 0 })).headers();
      expect(headers.location).toContain(provider.issuer);
      expect(headers["set-cookie"]).toMatch(/HttpOnly.*Secure/);
    });
  });

  test.describe("with a wrong client secret", () => {
    test.use({ more: { ONBEAT_OIDC_CLIENT_SECRET: "mistyped" } });

    test("the audit has the provider's answer, and not the secret", async ({ page, onbeat, provider }) => {
      provider.people.set("e2", { preferred_username: "bo", groups: ["platform"] });
      await signInAs(page, "/", "e2");
      await expectRefusal(page, onbeat, "finds the cause in the audit", "unusable_answer");
      const entries = JSON.stringify(await audited(onbeat, "failed_sign_in"));
      expect(entries).toContain("invalid_client");
      expect(entries + onbeat.output).not.toContain("mistyped");
    });
  });

  test.describe("without a refresh token", () => {
    test.use({ more: { ONBEAT_OIDC_PARAMETERS: "", ONBEAT_DIRECTORY_RECHECK: "1s", ONBEAT_DIRECTORY_GRACE: "10s" } });

    test("access lasts for the grace after each sign-in", async ({ page, onbeat, provider }) => {
      // The browser ends on a plain page, since a busy machine may take the whole grace to load the console.
      const start = "/login/oidc?next=/healthz";
      await page.goto(start);
      await page.getByLabel("Employee").fill("e1");
      await page.getByRole("button", { name: "Continue" }).click();
      await expect(page).toHaveURL(`${onbeat.url}/healthz`);
      const token = await newToken(onbeat, "ann");
      await expect.poll(token).toBe(401);
      expect(onbeat.output).toContain("gave no refresh token");
      expect(provider.refreshes).toBe(0);

      // The provider still knows this browser, and sends it straight back.
      await page.request.get(start);
      expect(await token()).toBe(200);
    });
  });

  test.describe("with passwords turned off", () => {
    test.use({ more: { ONBEAT_PASSWORDS: " Administrators" } });

    test("a local administrator signs in while the provider is down", async ({ page, onbeat, idleProvider, expectedErrors }) => {
      expectedErrors.push(/status of 401/);
      await onbeat.createUser("dana");
      await open(page, "/cluster");
      await page.getByRole("link", COMPANY).click();
      await expectRefusal(page, onbeat, "is not answering", "directory_down");
      expect((await audited(onbeat, "failed_sign_in"))[0]?.after?.detail).toContain(idleProvider.issuer);

      await hydrated(page);
      await submitPassword(page, "dana", onbeat.password);
      await expectRefusal(page, onbeat, "Only administrators may sign in with a local password", "passwords_off");
      await submitPassword(page, "admin", onbeat.password);
      await expect(page).toHaveURL(`${onbeat.url}/cluster`);
    });
  });

  test.describe("under a prefix, with a nested claim in the ID token", () => {
    const more = { ONBEAT_BASE_PATH: "/ops", ONBEAT_OIDC_GROUPS_CLAIM: "realm_access.roles", ONBEAT_ADMIN_PASSWORD: "for tests only" };
    test.use({ more, claimsInIdToken: true });

    test("one server begins a sign-in and another ends it @main", async ({ page, onbeat, provider, settings, databaseSettings }) => {
      provider.people.set("e2", { preferred_username: "bo", groups: ["platform"], realm_access: { roles: ["staff"] } });
      const other = new Onbeat();
      try {
        await other.start({ ...databaseSettings, ...settings, ONBEAT_PUBLIC_URL: onbeat.url });
        await page.goto(`${other.url}/login/oidc?next=/account`);
        await expect(page.getByLabel("Employee")).toBeVisible();
      } finally {
        await other.stop();
      }
      await continueAs(page, "e2");
      await expect(page).toHaveURL(`${onbeat.url}/account`);
      expect(await userNamed(onbeat, "bo")).toMatchObject({ admin: false, grants: VIEWER });
    });
  });

  test.describe("between sign-ins", () => {
    test.use({ more: { ONBEAT_DIRECTORY_RECHECK: "1s", ONBEAT_DIRECTORY_GRACE: "15s", ONBEAT_SECRET_KEY: "7e".repeat(32) } });

    test("roles follow the provider, and someone who has left loses sign-ins and tokens @main", async ({ page, onbeat, provider, expectedErrors }) => {
      expectedErrors.push(/status of 401/);
      await signInAs(page, "/jobs/new", "e1");
      await field(page, "Name").fill("half typed");
      const token = await newToken(onbeat, "ann");
      await expect.poll(() => provider.refreshes).toBeGreaterThan(2);
      expect(await token()).toBe(200);

      provider.people.delete("e1");
      await expect.poll(token).toBe(401);
      expect(await audited(onbeat, "end_access")).toMatchObject([{ subject: "ann" }]);
      const dialog = page.getByRole("dialog", { name: "Your sign-in has ended" });
      await expect(dialog).toBeVisible();

      provider.people.set("e1", { preferred_username: "ann", groups: ["billing-team"] });
      const [tab] = await Promise.all([page.context().waitForEvent("page"), dialog.getByRole("link", COMPANY).click()]);
      await continueAs(tab, "e1");
      await tab.close();
      await expect(dialog).toBeHidden();
      await expect(field(page, "Name")).toHaveValue("half typed");
      expect(await token()).toBe(200);

      provider.people.set("e1", { preferred_username: "ann", groups: ["staff"] });
      await expect.poll(async () => (await userNamed(onbeat, "ann")).grants).toEqual(VIEWER);
    });

    test("an outage suspends access after the grace, and destroys nothing", async ({ page, onbeat, provider }) => {
      await signInAs(page, "/account", "e1");
      await page.goto("about:blank");
      const token = await newToken(onbeat, "ann");
      const session = async () => (await page.request.post(`${onbeat.url}/console/me`)).status();
      provider.isDown = true;
      await expect.poll(() => onbeat.output).toContain("could not confirm everyone");
      expect([await token(), await session()]).toEqual([200, 200]);
      await expect.poll(token).toBe(401);
      expect(await session()).toBe(401);

      provider.isDown = false;
      await expect.poll(token).toBe(200);
      expect(await session()).toBe(200);
    });
  });
});
