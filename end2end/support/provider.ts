import { generateKeyPairSync, type KeyObject, sign } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import type { IncomingMessage, ServerResponse } from "node:http";
import { createServer, type Server } from "node:https";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";

import Provider from "oidc-provider";

import type { Certificate } from "./certificate.ts";

const CLIENT = { client_id: "onbeat", client_secret: "for tests: only+this" };
const HOUR = 3600;
// The provider's own pages load a font from the internet, so it shows these in their place.
const LOGIN_PAGE = `<!DOCTYPE html><title>Company</title><link rel="icon" href="data:,">
<form method="post"><label>Employee <input name="subject"></label><button>Continue</button><button name="cancel">Cancel</button></form>`;

export function newKey(): KeyObject {
  return generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey;
}

/** A real OpenID provider on HTTPS. It demands PKCE, and takes each refresh token only once. */
export class OpenIdProvider {
  issuer = "";
  /** Each person's claims, by their subject. */
  readonly people = new Map<string, object>();
  /** Makes the provider answer every request with 503. */
  isDown = false;
  /** Changes the claims of the ID tokens from now on, and perhaps signs them with another key. */
  fault?: { claims?: object; key?: KeyObject };
  /** How many refresh tokens it has taken. */
  refreshes = 0;
  readonly #key = newKey();
  readonly #certificate: Certificate;
  readonly #server: Server;
  #provider?: Provider;

  constructor(certificate: Certificate) {
    this.#certificate = certificate;
    const tls = { cert: readFileSync(certificate.cert), key: readFileSync(certificate.key) };
    this.#server = createServer(tls, (request, response) => void this.#answer(request, response));
  }

  get settings(): Record<string, string> {
    return {
      ONBEAT_OIDC_ISSUER: this.issuer,
      ONBEAT_OIDC_CLIENT_ID: CLIENT.client_id,
      ONBEAT_OIDC_CLIENT_SECRET: CLIENT.client_secret,
      ONBEAT_OIDC_PARAMETERS: "prompt=consent",
      ONBEAT_DIRECTORY_CERTS: this.#certificate.authority,
    };
  }

  /** The provider is down until a client is registered. To a browser, `localhost` is another site than Onbeat's 127.0.0.1. */
  async listen(): Promise<void> {
    await once(this.#server.listen(0, "127.0.0.1"), "listening");
    this.issuer = `https://localhost:${(this.#server.address() as AddressInfo).port}`;
  }

  /** With `claimsInIdToken` false, names and groups are only at the userinfo endpoint. */
  register(redirectUri: string, claimsInIdToken = false): void {
    const provider = new Provider(this.issuer, {
      clients: [{ ...CLIENT, redirect_uris: [redirectUri], grant_types: ["authorization_code", "refresh_token"] }],
      jwks: { keys: [{ ...this.#key.export({ format: "jwk" }), kid: "only" }] },
      cookies: { keys: ["for tests only"] },
      claims: { profile: ["preferred_username"], groups: ["groups", "realm_access"] },
      conformIdTokenClaims: !claimsInIdToken,
      features: { devInteractions: { enabled: false }, rpInitiatedLogout: { enabled: false } },
      pkce: { required: () => true },
      rotateRefreshToken: true,
      ttl: { AccessToken: HOUR, Grant: HOUR, IdToken: HOUR, Interaction: HOUR, RefreshToken: HOUR, Session: HOUR },
      renderError: (context, error) => void (context.body = error),
      findAccount: (_, sub) => {
        const claims = this.people.get(sub);
        return claims && { accountId: sub, claims: () => ({ ...claims, sub }) };
      },
    });
    provider.on("refresh_token.consumed", () => this.refreshes++);
    provider.use(async (context, next) => {
      await next();
      const body = context.body as { id_token?: string } | undefined;
      if (body?.id_token !== undefined) {
        body.id_token = this.#withFault(body.id_token);
      }
    });
    this.#provider = provider;
  }

  stop(): void {
    this.#server.close();
    this.#server.closeAllConnections();
  }

  async #answer(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const provider = this.#provider;
    if (provider === undefined || this.isDown) {
      response.writeHead(503).end();
    } else if (!request.url?.startsWith("/interaction/")) {
      await provider.callback()(request, response);
    } else if (request.method === "GET") {
      response.writeHead(200, { "content-type": "text/html" }).end(LOGIN_PAGE);
    } else {
      const form = new URLSearchParams(await text(request));
      const accountId = form.get("subject") ?? "";
      const grant = new provider.Grant({ accountId, clientId: CLIENT.client_id });
      grant.addOIDCScope((await provider.interactionDetails(request, response)).params.scope as string);
      const result = form.has("cancel") ? { error: "access_denied" } : { login: { accountId }, consent: { grantId: await grant.save() } };
      await provider.interactionFinished(request, response, result);
    }
  }

  #withFault(token: string): string {
    if (this.fault === undefined) {
      return token;
    }
    const [header = "", payload = ""] = token.split(".");
    const claims = { ...(JSON.parse(Buffer.from(payload, "base64url").toString()) as object), ...this.fault.claims };
    const signed = `${header}.${Buffer.from(JSON.stringify(claims)).toString("base64url")}`;
    return `${signed}.${sign("sha256", Buffer.from(signed), this.fault.key ?? this.#key).toString("base64url")}`;
  }
}
