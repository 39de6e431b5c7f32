import { type ChildProcess, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { tmpdir } from "node:os";
import path from "node:path";

import { expect } from "@playwright/test";

import type { Certificate } from "./certificate.ts";

const SUFFIX = "dc=example,dc=com";
const MANAGER = `cn=manager,${SUFFIX}`;
const MANAGER_PASSWORD = "for-tests-only";

export const personDn = (uid: string) => `uid=${uid},ou=people,${SUFFIX}`;
export const groupDn = (cn: string) => `cn=${cn},ou=groups,${SUFFIX}`;
export const passwordOf = (uid: string) => `${uid}'s (密码)`;

async function freePorts(): Promise<number[]> {
  const probes = [createServer(), createServer()];
  await Promise.all(probes.map((probe) => once(probe.listen(0, "127.0.0.1"), "listening")));
  const ports = probes.map((probe) => (probe.address() as AddressInfo).port);
  await Promise.all(probes.map((probe) => once(probe.close(), "close")));
  return ports;
}

/** A real OpenLDAP server on loopback. Like Active Directory, it takes a bind with a name and no password as anonymous. */
export class Slapd {
  ldapsUrl = "";
  plainUrl = "";
  readonly #root: string;
  readonly #folder = mkdtempSync(path.join(tmpdir(), "onbeat-slapd-"));
  readonly #certificate: Certificate;
  #process?: ChildProcess;

  constructor(certificate: Certificate) {
    if (process.env.ONBEAT_TEST_SLAPD === undefined) {
      throw new Error("Run `scripts/test browser`, or set ONBEAT_TEST_SLAPD to where Debian's slapd and ldap-utils are unpacked.");
    }
    this.#root = process.env.ONBEAT_TEST_SLAPD;
    this.#certificate = certificate;
  }

  get settings(): Record<string, string> {
    return {
      ONBEAT_LDAP_URL: this.ldapsUrl,
      ONBEAT_LDAP_BIND_DN: MANAGER,
      ONBEAT_LDAP_BIND_PASSWORD: MANAGER_PASSWORD,
      ONBEAT_LDAP_USER_BASE: `ou=people,${SUFFIX}`,
      ONBEAT_DIRECTORY_CERTS: this.#certificate.authority,
    };
  }

  get #env(): Record<string, string> {
    const libraries = path.join(this.#root, "usr/lib");
    const folders = readdirSync(libraries).map((folder) => path.join(libraries, folder));
    return { LD_LIBRARY_PATH: folders.join(":"), LDAPNOINIT: "1" };
  }

  async create(): Promise<void> {
    const [plain = 0, secure = 0] = await freePorts();
    this.plainUrl = `ldap://127.0.0.1:${plain}`;
    this.ldapsUrl = `ldaps://127.0.0.1:${secure}`;
    await this.start();
    this.change(`dn: ${SUFFIX}`, "objectClass: domain");
    this.change(`dn: ou=people,${SUFFIX}`, "objectClass: organizationalUnit");
    this.change(`dn: ou=groups,${SUFFIX}`, "objectClass: organizationalUnit");
  }

  async start({ withTls = true } = {}): Promise<void> {
    const tls = [`TLSCertificateFile ${this.#certificate.cert}`, `TLSCertificateKeyFile ${this.#certificate.key}`];
    const config = [
      ...["core", "cosine", "inetorgperson"].map((schema) => `include ${this.#root}/etc/ldap/schema/${schema}.schema`),
      `modulepath ${this.#root}/usr/lib/ldap`,
      ...["back_mdb", "memberof", "ppolicy"].map((module) => `moduleload ${module}.so`),
      ...(withTls ? tls : []),
      "allow bind_anon_dn",
      "database mdb",
      `directory ${this.#folder}`,
      "dbnosync",
      `suffix ${SUFFIX}`,
      `rootdn ${MANAGER}`,
      `rootpw ${MANAGER_PASSWORD}`,
      "overlay memberof",
    ];
    const file = path.join(this.#folder, "slapd.conf");
    writeFileSync(file, `${config.join("\n")}\n`);
    const urls = withTls ? `${this.plainUrl} ${this.ldapsUrl}` : this.plainUrl;
    const slapd = spawn(path.join(this.#root, "usr/sbin/slapd"), ["-f", file, "-h", urls, "-d", "none"], { env: this.#env });
    this.#process = slapd;
    let output = "";
    slapd.stderr.setEncoding("utf8").on("data", (text: string) => (output += text));
    await expect.poll(() => output).toContain("slapd starting");
    await expect(() => {
      this.#run("ldapwhoami");
    }).toPass({ timeout: 30_000 });
  }

  async stop(): Promise<void> {
    if (this.#process?.kill()) {
      await once(this.#process, "exit");
    }
  }

  async remove(): Promise<void> {
    await this.stop();
    rmSync(this.#folder, { recursive: true, force: true });
  }

  /** Applies one LDIF record, which adds an entry unless it has a `changetype`. */
  change(...lines: string[]): void {
    this.#run("ldapadd", `${lines.join("\n")}\n`);
  }

  /** The manager is a member of every group, since a group may not be empty. */
  addGroup(cn: string): void {
    this.change(`dn: ${groupDn(cn)}`, "objectClass: groupOfNames", `member: ${MANAGER}`);
  }

  addPerson(uid: string, ...groups: string[]): void {
    const password = Buffer.from(passwordOf(uid)).toString("base64");
    this.change(`dn: ${personDn(uid)}`, "objectClass: inetOrgPerson", `cn: ${uid}`, `sn: ${uid}`, `userPassword:: ${password}`);
    for (const group of groups) {
      this.changeMember(group, "add", uid);
    }
  }

  changeMember(group: string, change: "add" | "delete", uid: string): void {
    this.change(`dn: ${groupDn(group)}`, "changetype: modify", `${change}: member`, `member: ${personDn(uid)}`);
  }

  #run(tool: string, input = ""): void {
    const args = ["-x", "-H", this.plainUrl, "-D", MANAGER, "-w", MANAGER_PASSWORD];
    execFileSync(path.join(this.#root, "usr/bin", tool), args, { input, env: this.#env, stdio: "pipe" });
  }
}
