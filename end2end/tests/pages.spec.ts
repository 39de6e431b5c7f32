import { expect, field, hydrated, open, row, test } from "../support/fixtures.ts";

test("every page comes rendered, hydrates without an error, and asks no other host", async ({ admin, onbeat }) => {
  await onbeat.createDemoGroup();
  const group = await onbeat.createGroup("idle");
  const job = await onbeat.createJob("tick", { schedule: { every: "1s" } });
  const run = await onbeat.trigger(job);
  const origins = new Set<string>();
  admin.on("request", (request) => origins.add(new URL(request.url()).origin));

  for (const [url, content] of [
    ["/", "Dashboard"],
    ["/jobs", "Every second"],
    [`/jobs/${job.id}`, "Every second"],
    [`/jobs/${job.id}/timers`, "No timer matches"],
    ["/cron", "Time zone"],
    ["/calendars", "Calendars"],
    ["/calendars/edit", "Calendars"],
    ["/calendars/import", "Calendars"],
    ["/jobs/new", "Create job"],
    [`/jobs/${job.id}/edit`, 'value="tick"'],
    [`/runs?job=${job.id}`, `/runs/${run.id}`],
    ["/runs?state=lost", "No run matches"],
    [`/runs/${run.id}`, "Manual"],
    [`/chains/${run.id}`, "Timeline"],
    ["/holds", "Nothing is on hold"],
    ["/holds/new", "Catch up"],
    ["/alarms", "No open alarms"],
    ["/alarms/silence", "For how long"],
    ["/alarms/channels", "No channels yet"],
    ["/alarms/channels/edit", "Mail addresses"],
    ["/groups", "idle"],
    ["/groups/new", "Create group"],
    [`/groups/${group.id}/edit`, 'value="idle"'],
    [`/groups/${group.id}/token`, "Replace token"],
    [`/groups/${group.id}/secrets`, "No secrets yet"],
    ["/users", "Administrator"],
    ["/users/new", "Create user"],
    ["/account", "Administrator"],
    ["/account/password", "Current password"],
    ["/account/tokens/new", "Create token"],
    ["/audit", "demo/tick"],
    ["/cluster", "64 / 64"],
  ] as const) {
    const response = await admin.goto(url);
    expect(await response?.text(), url).toContain(content);
    await hydrated(admin);
  }
  expect([...origins]).toEqual([onbeat.url]);
});

test("what does not exist is a 404 that says so", async ({ admin, expectedErrors }) => {
  expectedErrors.push(/status of 404/);
  for (const [url, message] of [
    ["/nowhere", "There is nothing at this address"],
    ["/runs/abc", "There is nothing at this address"],
    ["/runs/1", "There is no such run"],
    ["/chains/1", "There is no such run"],
    ["/jobs/1/edit", "There is no such job"],
    ["/runs/1/item?key=north", "There is no such run"],
    ["/groups/99/edit", "There is no such group"],
    ["/groups/99/secrets", "There is no such group"],
    ["/users/99/edit", "There is no such user"],
  ] as const) {
    const response = await admin.goto(url);
    await hydrated(admin);
    expect(response?.status(), url).toBe(404);
    await expect(admin.getByText(message)).toBeVisible();
  }
});

test("the server is unharmed by clients that hang up while it renders", async ({ admin, onbeat }) => {
  await onbeat.createDemoGroup();
  const job = await onbeat.createJob("tick");
  for (let count = 0; count < 50; count++) {
    await onbeat.trigger(job);
  }
  const cookie = (await admin.context().cookies()).map(({ name, value }) => `${name}=${value}`).join("; ");
  for (let patience = 1; patience <= 80; patience++) {
    await Promise.allSettled([fetch(`${onbeat.url}/runs`, { headers: { cookie }, signal: AbortSignal.timeout(patience) })]);
  }
  await open(admin, "/runs");
  await expect(row(admin, "tick")).toHaveCount(50);
  expect(onbeat.output).not.toContain("panicked");
});

test("markup in names, parameters and logs shows literally", async ({ admin, onbeat }) => {
  const markup = `</title></textarea></script><img src=x onerror="alert(1)"><b>&amp;`;
  await onbeat.createDemoGroup();
  await onbeat.createGroup("<b>group", markup);
  const job = await onbeat.createJob(markup, { params: markup, description: markup });
  const run = await onbeat.trigger(job);

  for (const url of ["/jobs", "/runs", "/groups", "/audit", `/jobs/${job.id}`, `/runs/${run.id}`]) {
    await open(admin, url);
    await expect(admin.getByRole("main")).toContainText(markup);
    await expect(admin.locator("img, b")).toHaveCount(0);
  }
  await expect(admin.getByRole("log")).toContainText(`Hello, ${markup}!`);
  await open(admin, `/jobs/${job.id}`);
  await expect(admin).toHaveTitle(`${markup} · Onbeat`);
  await open(admin, `/jobs/${job.id}/edit`);
  await expect(field(admin, "Name")).toHaveValue(markup);
  await expect(field(admin, "Parameters")).toHaveValue(markup);
});

test("markup in the names of executors, users, tokens, calendars and handlers shows literally", async ({ admin, onbeat }) => {
  const markup = `"><img src=x onerror=alert(1)><b>&amp;`;
  onbeat.connectExecutor("demo", (await onbeat.createGroup("demo")).token, markup);
  const user = await onbeat.createUser(markup);
  await onbeat.rest("POST", `users/${user.id}/tokens`, { name: markup });
  await onbeat.rest("PUT", `calendars/${encodeURIComponent(markup)}`, {});
  const job = await onbeat.createJob("plain", { task: { handler: markup }, owner: markup });

  for (const url of ["/groups", "/users", `/users/${user.id}/edit`, "/calendars", "/jobs", `/jobs/${job.id}`, "/jobs/new", "/audit"]) {
    await open(admin, url);
    await expect(admin.getByRole("main"), url).toContainText(markup);
    await expect(admin.locator("img, b"), url).toHaveCount(0);
  }
});

test("a form that has lain open undoes nobody's change", async ({ admin, onbeat, expectedErrors }) => {
  expectedErrors.push(/status of 409/);
  const [user, group] = [await onbeat.createUser("dana"), await onbeat.createGroup("billing")];
  await onbeat.rest("PUT", "calendars/holidays", { excluded: ["2027-01-01"] });
  for (const [url, route, change] of [
    [`/users/${user.id}/edit`, `users/${user.id}`, { name: "dana", enabled: false }],
    [`/groups/${group.id}/edit`, `groups/${group.id}`, { name: "billing", title: "Theirs" }],
    ["/calendars/edit?name=holidays", "calendars/holidays", { excluded: ["2027-05-01"] }],
  ] as const) {
    await open(admin, url);
    await onbeat.rest("PUT", route, change);
    await admin.getByRole("button", { name: "Save" }).click();
    await expect(admin.getByRole("alert"), url).toContainText("Someone has changed this");
    expect(await onbeat.rest("GET", route)).toMatchObject(change);
  }
});

test("a lost connection shows above the last data, and mends itself", async ({ admin, onbeat, expectedErrors }) => {
  expectedErrors.push(/ERR_INTERNET_DISCONNECTED/);
  await onbeat.createGroup("demo");
  await onbeat.createJob("first");
  await open(admin, "/jobs");

  await admin.context().setOffline(true);
  await expect(admin.getByRole("alert")).toContainText("The server is not answering");
  await expect(row(admin, "first")).toBeVisible();
  await onbeat.createJob("second");
  await admin.context().setOffline(false);
  await expect(row(admin, "second")).toBeVisible();
  await expect(admin.getByRole("alert")).toBeHidden();
});

test.describe("in a Chinese browser", () => {
  test.use({ locale: "zh-CN" });

  test("the language follows the browser, and a switch loses nothing and lasts", async ({ admin, onbeat }) => {
    await onbeat.createGroup("demo");
    await open(admin, "/jobs/new");
    await field(admin, "Cron 表达式").fill("0 0 25 * * ?");
    await expect(field(admin, "Cron 表达式")).toHaveAccessibleDescription(/“25”不在 0 到 23 之间/);

    await field(admin, "语言").selectOption("繁體中文");
    await expect(field(admin, "Cron 運算式")).toHaveValue("0 0 25 * * ?");
    await expect(field(admin, "Cron 運算式")).toHaveAccessibleDescription(/「25」不在 0 到 23 之間/);

    await open(admin, "/groups");
    await expect(admin).toHaveTitle("執行器群組 · Onbeat");
    await expect(admin.locator("html")).toHaveAttribute("lang", "zh-TW");
  });
});

test.describe("on a phone", () => {
  test.use({ viewport: { width: 360, height: 740 }, hasTouch: true });

  test("no page scrolls sideways", async ({ admin, onbeat }) => {
    await onbeat.createDemoGroup();
    const job = await onbeat.createJob("x".repeat(128), { schedule: { cron: "0 0 2 L * ?" }, params: "y".repeat(500) });
    const run = await onbeat.trigger(job);
    const lists = ["/", "/jobs", "/runs", "/cron", "/calendars", "/groups", "/users", "/account", "/audit", "/cluster", "/holds"];
    for (const url of [...lists, `/jobs/${job.id}`, `/jobs/${job.id}/edit`, `/runs/${run.id}`, `/chains/${run.id}`, "/users/new"]) {
      await open(admin, url);
      expect(await admin.evaluate(() => document.documentElement.scrollWidth), url).toBeLessThanOrEqual(360);
    }
  });
});
