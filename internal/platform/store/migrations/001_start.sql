-- Times are milliseconds since 1970. "issuer" is the public URL of the site.

CREATE TABLE mcp_secrets (
	name       TEXT PRIMARY KEY,
	sealed     TEXT NOT NULL,
	created_at BIGINT NOT NULL
);

-- Registrations, sign-ins under way and browser sessions. A row with a source
-- was made by a stranger at that address, and may be pushed out by newer ones.
CREATE TABLE mcp_records (
	kind       TEXT NOT NULL,
	id         TEXT NOT NULL,
	source     TEXT NOT NULL,
	data       TEXT NOT NULL,
	expires_at BIGINT NOT NULL,
	PRIMARY KEY (kind, id)
);
CREATE INDEX mcp_records_expiry ON mcp_records (expires_at);
CREATE INDEX mcp_records_strangers ON mcp_records (kind, expires_at) WHERE source <> '';
CREATE INDEX mcp_records_source ON mcp_records (kind, source, expires_at);

CREATE TABLE mcp_people (
	id            TEXT PRIMARY KEY,
	provider      TEXT NOT NULL,
	provider_name TEXT NOT NULL,
	subject       TEXT NOT NULL,
	email         TEXT NOT NULL,
	profile       TEXT NOT NULL,
	sealed        TEXT NOT NULL,
	confirmed_at  BIGINT NOT NULL,
	asked_at      BIGINT NOT NULL,
	issuer        TEXT NOT NULL,
	epoch         TEXT NOT NULL
);

CREATE TABLE mcp_grants (
	id          TEXT PRIMARY KEY,
	issuer      TEXT NOT NULL,
	person_id   TEXT NOT NULL REFERENCES mcp_people (id) ON DELETE CASCADE,
	client_id   TEXT NOT NULL,
	client_name TEXT NOT NULL,
	client_host TEXT NOT NULL,
	path        TEXT NOT NULL,
	level       TEXT NOT NULL,
	created_at  BIGINT NOT NULL,
	used_at     BIGINT NOT NULL,
	expires_at  BIGINT NOT NULL
);
CREATE INDEX mcp_grants_person ON mcp_grants (person_id);
CREATE INDEX mcp_grants_expiry ON mcp_grants (expires_at);

-- Authorization codes and refresh tokens.
CREATE TABLE mcp_tokens (
	hash         TEXT PRIMARY KEY,
	grant_id     TEXT NOT NULL REFERENCES mcp_grants (id) ON DELETE CASCADE,
	challenge    TEXT NOT NULL,
	redirect_uri TEXT NOT NULL,
	used_at      BIGINT NOT NULL,
	expires_at   BIGINT NOT NULL
);
CREATE INDEX mcp_tokens_grant ON mcp_tokens (grant_id, expires_at);
CREATE INDEX mcp_tokens_expiry ON mcp_tokens (expires_at);

CREATE TABLE mcp_api_keys (
	hash       TEXT PRIMARY KEY,
	issuer     TEXT NOT NULL,
	name       TEXT NOT NULL,
	path       TEXT NOT NULL,
	level      TEXT NOT NULL,
	created_at BIGINT NOT NULL,
	expires_at BIGINT NOT NULL,
	UNIQUE (issuer, name)
);

-- What replicas must forget. The counter's row lock puts entries in commit order.
CREATE TABLE mcp_counter (seq BIGINT NOT NULL);
INSERT INTO mcp_counter VALUES (0);
CREATE TABLE mcp_changes (
	seq        BIGINT PRIMARY KEY,
	ids        TEXT NOT NULL,
	expires_at BIGINT NOT NULL
);
