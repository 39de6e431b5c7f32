import { execFile } from "node:child_process";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import path from "node:path";
import { promisify } from "node:util";

/** The PEM files of a private authority, and of a certificate for this machine that it has signed. */
export interface Certificate {
  authority: string;
  cert: string;
  key: string;
}

export async function withCertificate(use: (certificate: Certificate) => Promise<void>): Promise<void> {
  const folder = await mkdtemp(path.join(tmpdir(), "onbeat-certificate-"));
  const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2";
  const openssl = (args: string) => promisify(execFile)("openssl", `${request} ${args}`.split(" "), { cwd: folder });
  try {
    await openssl("-subj /CN=authority -keyout authority.key -out authority.pem");
    await openssl(
      "-subj /CN=localhost -keyout key.pem -out cert.pem -CA authority.pem -CAkey authority.key " +
        "-addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:localhost,IP:127.0.0.1",
    );
    await use({ authority: path.join(folder, "authority.pem"), cert: path.join(folder, "cert.pem"), key: path.join(folder, "key.pem") });
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}
