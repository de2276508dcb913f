// An OAuth client for either version of the TypeScript SDK. It prints "open <url>" in
// place of opening a browser, and keeps its registration and tokens in `saved`.
export function newAuthProvider() {
  const saved = {};
  const redirectUrl = "http://127.0.0.1/test-client/callback";
  const authProvider = {
    redirectUrl,
    clientMetadata: {
      client_name: "TypeScript SDK",
      redirect_uris: [redirectUrl],
      grant_types: ["authorization_code", "refresh_token"],
      token_endpoint_auth_method: "none",
    },
    redirectToAuthorization: (to) => console.log(`open ${to}`),
  };
  for (const name of ["clientInformation", "tokens", "codeVerifier", "discoveryState"]) {
    authProvider[name] = () => saved[name];
    authProvider[`save${name[0].toUpperCase()}${name.slice(1)}`] = (value) => void (saved[name] = value);
  }
  return { authProvider, saved };
}
