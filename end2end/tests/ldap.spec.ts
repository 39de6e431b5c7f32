import type { Page } from "@playwright/test";

import { expectAccessible } from "../support/axe.ts";
import { withCertificate } from "../support/certificate.ts";
import { audited, expectRefusal, newToken, submitPassword, userNamed, users } from "../support/company.ts";
import { test as base, expect, field, open, row } from "../support/fixtures.ts";
import { groupDn, passwordOf, personDn, Slapd } from "../support/slapd.ts";

const EDITOR = [{ group: "billing", role: "editor", scripts: false }];
const VIEWER = [{ group: "billing", role: "viewer", scripts: false }];
const RULES = [
  { directory_group: "CN=Billing, OU=Groups, DC=example, DC=com", grants: EDITOR },
  { directory_group: groupDn("staff"), grants: VIEWER },
];

interface Fixtures {
  more: Record<string, string>;
  startTls: boolean;
  slapd: Slapd;
  rules: undefined;
}

const test = base.extend<Fixtures>({
  more: [{}, { option: true }],
  startTls: [false, { option: true }],
  slapd: async ({}, use) => {
    await withCertificate(async (certificate) => {
      const slapd = new Slapd(certificate);
      try {
        await slapd.create();
        slapd.addGroup("staff");
        slapd.addGroup("billing");
        slapd.addPerson("ann", "staff", "billing");
        await use(slapd);
      } finally {
        await slapd.remove();
      }
    });
  },
  settings: async ({ slapd, more, startTls }, use) => {
    // The first replica takes the plain port for a TLS one, so it cannot be used.
    const replicas = `${slapd.plainUrl.replace("ldap:", "ldaps:")}, ${slapd.plainUrl}`;
    await use({ ...slapd.settings, ONBEAT_LDAP_URL: startTls ? replicas : slapd.ldapsUrl, ...more });
  },
  rules: [
    async ({ onbeat, expectedErrors }, use) => {
      expectedErrors.push(/status of (401|422|424)/);
      await onbeat.createGroup("billing");
      await onbeat.rest("PUT", "sign-in/rules", { rules: RULES });
      await use(undefined);
    },
    { auto: true },
  ],
});

async function tryToSignIn(page: Page, name: string, password = passwordOf(name)): Promise<void> {
  await page.goto("about:blank");
  await page.context().clearCookies();
  await open(page, "/account");
  await submitPassword(page, name, password);
}

async function expectSignedInAs(page: Page, name: string): Promise<void> {
  await expect(page.getByRole("heading", { name, exact: true })).toBeVisible();
}

test.describe("LDAP", { tag: "@directory" }, () => {
  test("an account is made at the first sign-in, and follows its entry's name and groups", async ({ page, onbeat, slapd }) => {
    await tryToSignIn(page, " ANN ", passwordOf("ann"));
    await expectSignedInAs(page, "ann");
    const ann = await userNamed(onbeat, "ann");
    expect(ann).toMatchObject({ grants: EDITOR, directory: { kind: "ldap", groups: [groupDn("billing"), groupDn("staff")] } });

    slapd.changeMember("billing", "delete", "ann");
    slapd.change(`dn: ${personDn("ann")}`, "changetype: modrdn", "newrdn: uid=ann.li", "deleteoldrdn: 1");
    await tryToSignIn(page, "ann.li", passwordOf("ann"));
    await expectSignedInAs(page, "ann.li");
    expect(await userNamed(onbeat, "ann.li")).toMatchObject({ id: ann.id, grants: VIEWER });
  });

  test("an empty or wrong password, and a name with filter characters, are refused", async ({ page, onbeat }) => {
    await open(page, "/login");
    await field(page, "Password").evaluate((input) => {
      input.removeAttribute("required");
    });
    await submitPassword(page, "ann", "");
    await expectRefusal(page, onbeat, "The password is empty", "empty_password");

    for (const name of ["a*", "ann)(uid=*", "CORP\\ann"]) {
      await tryToSignIn(page, name, passwordOf("ann"));
      await expectRefusal(page, onbeat, "Type only your user name", "bad_name");
    }
    for (const name of ["ann", "nobody"]) {
      await tryToSignIn(page, name, "not hers");
      await expect(page.getByRole("alert")).toHaveText("The user name or the password is wrong.");
    }
    expect(await audited(onbeat, "failed_sign_in")).toHaveLength(6);
    expect(await users(onbeat)).toHaveLength(1);
  });

  test("a directory's person never takes over a local account of the same name", async ({ page, onbeat, slapd }) => {
    await onbeat.createUser("ann");
    await tryToSignIn(page, "ann");
    await expectRefusal(page, onbeat, "Another account here already has this name", "name_taken");
    slapd.addPerson("admin", "staff");
    await tryToSignIn(page, "admin");
    await expect(page.getByRole("alert")).toHaveText("The user name or the password is wrong.");

    await tryToSignIn(page, "ａdmin", onbeat.password);
    await expectSignedInAs(page, "admin");
    await tryToSignIn(page, "ann", onbeat.password);
    await expectSignedInAs(page, "ann");
    expect(await userNamed(onbeat, "ann")).toMatchObject({ grants: [], directory: null });
  });

  test("an administrator previews a person who has never signed in, and edits the rules", async ({ admin, onbeat, slapd }) => {
    slapd.addGroup("night shift");
    slapd.addPerson("bo", "night shift");
    await open(admin, "/users/sign-in");
    const preview = admin.getByRole("form", { name: "What would someone get?" });
    const show = async (name: string) => {
      await field(admin, "User name").fill(name);
      await preview.getByRole("button", { name: "Show" }).click();
    };
    await show("nobody");
    await expect(preview.getByRole("alert")).toContainText("nobody");
    await show("bo");
    await expect(preview).toContainText("The sign-in would be refused.");
    await expect(preview).toContainText(groupDn("night shift"));
    await expectAccessible(admin);

    await admin.getByRole("link", { name: "New rule" }).click();
    await field(admin, "Directory group").fill(groupDn("STAFF"));
    await expect(field(admin, "Directory group")).toHaveAttribute("aria-invalid", "true");
    await field(admin, "Directory group").fill(groupDn("night shift"));
    await admin.getByRole("group", { name: "billing" }).getByLabel("Role").selectOption("Operator");
    await expectAccessible(admin);
    await admin.getByRole("button", { name: "Save" }).click();
    await expect(row(admin, "night shift")).toContainText("billing Operator");
    await show("bo");
    await expect(preview).toContainText("billing Operator");
    expect(await users(onbeat)).toHaveLength(1);

    await row(admin, "night shift").getByRole("link", { name: "Edit" }).click();
    await field(admin, "Administrator").check();
    await admin.getByRole("button", { name: "Save" }).click();
    await expect(row(admin, "night shift")).toContainText("Administrator");
    await row(admin, "night shift").getByRole("button", { name: "Delete" }).click();
    await admin.getByRole("dialog").getByRole("button", { name: "Delete" }).click();
    await expect(row(admin, "night shift")).toBeHidden();
    expect(await audited(onbeat, "delete_sign_in_rule")).toMatchObject([{ subject: groupDn("night shift") }]);
  });

  test.describe("with StartTLS, a replica and a search for groups", () => {
    test.use({ startTls: true, more: { ONBEAT_LDAP_GROUP_BASE: groupDn("staff") } });

    test("a person signs in, but never without TLS", async ({ page, onbeat, slapd }) => {
      await tryToSignIn(page, "ann");
      await expectSignedInAs(page, "ann");
      expect(await userNamed(onbeat, "ann")).toMatchObject({ grants: VIEWER });

      await slapd.stop();
      await slapd.start({ withTls: false });
      await tryToSignIn(page, "ann");
      await expectRefusal(page, onbeat, "is not answering", "directory_down");
      expect((await audited(onbeat, "failed_sign_in"))[0]?.after?.detail).toContain(`No TLS connection to ${slapd.plainUrl}`);
    });
  });

  test.describe("without its authority's certificate", () => {
    test.use({ more: { ONBEAT_DIRECTORY_CERTS: "" } });

    test("the directory is not believed", async ({ page, onbeat }) => {
      await tryToSignIn(page, "ann");
      await expectRefusal(page, onbeat, "is not answering", "directory_down");
      expect((await audited(onbeat, "failed_sign_in"))[0]?.after?.detail).toContain("certificate");
    });
  });

  test.describe("between sign-ins", () => {
    test.use({ more: { ONBEAT_DIRECTORY_RECHECK: "1s", ONBEAT_DIRECTORY_GRACE: "15s" } });

    test("roles follow the directory, and whoever is deleted or locked loses sign-ins and tokens @main", async ({ page, onbeat, slapd }) => {
      slapd.addPerson("bo", "staff");
      await tryToSignIn(page, "bo");
      await expectSignedInAs(page, "bo");
      await tryToSignIn(page, "ann");
      await expectSignedInAs(page, "ann");
      const [annsToken, bosToken] = [await newToken(onbeat, "ann"), await newToken(onbeat, "bo")];
      slapd.changeMember("billing", "delete", "ann");
      await expect.poll(async () => (await userNamed(onbeat, "ann")).grants).toEqual(VIEWER);

      const lock = (change: string) => {
        slapd.change(`dn: ${personDn("ann")}`, "changetype: modify", `${change}: pwdAccountLockedTime`, "pwdAccountLockedTime: 000001010000Z");
      };
      lock("add");
      await expect.poll(annsToken).toBe(401);
      await expect(page.getByRole("dialog", { name: "Your sign-in has ended" })).toBeVisible();
      expect(await bosToken()).toBe(200);
      lock("delete");
      await tryToSignIn(page, "ann");
      await expectSignedInAs(page, "ann");
      expect(await annsToken()).toBe(401);

      slapd.change(`dn: ${personDn("bo")}`, "changetype: delete");
      slapd.changeMember("staff", "delete", "bo");
      slapd.addPerson("bo", "staff");
      await expect.poll(bosToken).toBe(401);
      expect(await audited(onbeat, "end_access")).toMatchObject([{ subject: "bo" }, { subject: "ann" }]);
      await tryToSignIn(page, "bo");
      await expectRefusal(page, onbeat, "Another account here already has this name", "name_taken");
    });

    test("a mistyped user filter suspends everyone, and revokes nothing", async ({ page, onbeat, slapd, settings }) => {
      slapd.addPerson("bo", "staff");
      for (const name of ["ann", "bo"]) {
        await tryToSignIn(page, name);
        await expectSignedInAs(page, name);
      }
      await page.goto("about:blank");
      const token = await newToken(onbeat, "ann");

      await onbeat.restart({ ...settings, ONBEAT_LDAP_USER_FILTER: "(&(objectClass=persn)(uid={name}))" });
      await expect.poll(() => onbeat.output).toContain("knows none of the accounts");
      await expect.poll(token).toBe(401);
      await onbeat.restart(settings);
      await expect.poll(token).toBe(200);
    });

    test("an outage suspends access after the grace, destroys nothing, and stops no local administrator", async ({ page, onbeat, slapd }) => {
      await tryToSignIn(page, "ann");
      await expectSignedInAs(page, "ann");
      const token = await newToken(onbeat, "ann");
      await slapd.stop();
      await expect.poll(() => onbeat.output).toContain("could not confirm everyone");
      expect(await token()).toBe(200);

      await tryToSignIn(page, "ann");
      await expectRefusal(page, onbeat, "is not answering", "directory_down");
      await submitPassword(page, "admin", onbeat.password);
      await expectSignedInAs(page, "admin");
      await expect.poll(token).toBe(401);
      await open(page, "/users");
      await expect(row(page, "ann")).toContainText("Unconfirmed");

      await slapd.start();
      await expect.poll(token).toBe(200);
    });
  });
});
