// A real OpenID Connect provider on loopback. Any login works, with any password.
//
//   node signin-provider.mjs PORT REDIRECT_URI ACCOUNTS_FILE
//
// The file maps logins to their groups. It is read each time, so a test can change it.
import { readFileSync } from "node:fs";
import Provider from "oidc-provider";

const [port, redirectUri, accounts] = process.argv.slice(2);
const provider = new Provider(`http://127.0.0.1:${port}`, {
  clients: [
    { client_id: "gate", client_secret: "gate-secret", redirect_uris: [redirectUri], grant_types: ["authorization_code", "refresh_token"] },
    { client_id: "robot", client_secret: "robot-secret", response_types: [], grant_types: ["client_credentials"] },
  ],
  claims: { email: ["email", "email_verified"], profile: ["name"], groups: ["groups"] },
  cookies: { keys: ["a key for tests"] },
  pkce: { required: () => true },
  rotateRefreshToken: true,
  features: {
    clientCredentials: { enabled: true },
    resourceIndicators: {
      enabled: true,
      getResourceServerInfo: (_, audience) => ({ audience, scope: "mcp:read mcp:write", accessTokenFormat: "jwt" }),
    },
  },
  findAccount(_, login) {
    const groups = JSON.parse(readFileSync(accounts, "utf8"))[login];
    return groups && { accountId: login, claims: () => ({ sub: login, email: `${login}@example.com`, email_verified: true, groups }) };
  },
});
provider.listen(Number(port), "127.0.0.1");
