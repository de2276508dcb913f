BEGIN TRANSACTION;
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
INSERT INTO "mcp_api_keys" VALUES('A_5CNp9WcB-GDQTE7LWnoYFqzhgka4Mxf1ywXv50OL8','https://mcp.example.com','ci','/mcp','read',946684800000,0);
CREATE TABLE mcp_changes (
	seq        BIGINT PRIMARY KEY,
	ids        TEXT NOT NULL,
	expires_at BIGINT NOT NULL
);
INSERT INTO "mcp_changes" VALUES(1,'["signing:"]',946688400000);
CREATE TABLE mcp_counter (seq BIGINT NOT NULL);
INSERT INTO "mcp_counter" VALUES(1);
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
INSERT INTO "mcp_grants" VALUES('gx2mlgmtazmychlyhtvo','https://mcp.example.com','YJcz2PvK8A2ihTz4CsEzB9iBHdDicYX8IAROkaMVJe0','mcpc_nbkdp4d5corpjcde4btq','Test app','127.0.0.1:7777','/mcp','write',946684800000,946684800000,954460800000);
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
INSERT INTO "mcp_people" VALUES('YJcz2PvK8A2ihTz4CsEzB9iBHdDicYX8IAROkaMVJe0','https://login.example.com','login.example.com','ana-1','Ana@Example.com','{"label":"Ana@Example.com","domain":"Example.com","teams":["staff"]}','aes1:yjBfBtxaWUGDGmQfWR97oQrVsYOFeTSNj2rhzyyy47vbNdaqINFjTB6wxzNOeozkFw88lWCyt6lqPehmzU/E',946684800000,946684800000,'https://mcp.example.com','R7R6QM4OWUOVTEHTF4BXRH4WHZ');
CREATE TABLE mcp_records (
	kind       TEXT NOT NULL,
	id         TEXT NOT NULL,
	source     TEXT NOT NULL,
	data       TEXT NOT NULL,
	expires_at BIGINT NOT NULL,
	PRIMARY KEY (kind, id)
);
INSERT INTO "mcp_records" VALUES('client','1ukaYE2tK_CX5H99a6btvJAWRwgk7CYaiok18VOg0PA','','{"id":"mcpc_nbkdp4d5corpjcde4btq","name":"Test app","redirect_uris":["http://127.0.0.1:7777/callback"],"secret_hash":"90S9VqQBs_2mg37qE3zKpxCLUmh1linsnhnmCqPwQa8"}',981244800000);
INSERT INTO "mcp_records" VALUES('session','TUnlFC1sMqXNlwqoZnjWxTjHsFO2MFGh1irYwIrsJ0c','','{"person":"YJcz2PvK8A2ihTz4CsEzB9iBHdDicYX8IAROkaMVJe0","epoch":"R7R6QM4OWUOVTEHTF4BXRH4WHZ","passphrase":""}',946688400000);
CREATE TABLE mcp_schema (version BIGINT PRIMARY KEY);
INSERT INTO "mcp_schema" VALUES(1);
CREATE TABLE mcp_secrets (
	name       TEXT PRIMARY KEY,
	sealed     TEXT NOT NULL,
	created_at BIGINT NOT NULL
);
INSERT INTO "mcp_secrets" VALUES('secret:refresh tokens','aes1:LUnPxTpa7XWlp9dHxG7E9IaLG+4JZilg/gYgJvv0F6TfGJfAX9QsJXGwH4hUOyRaWeVsSkjmov8nHx7d',946684800000);
INSERT INTO "mcp_secrets" VALUES('signing:aqvut75xq3jkciabmx3l','aes1:a8pWI6DrlSO7Q4+ViePjXwYgir3U8voxNpwfXM9SPVcJKo5IB0gib6OYwvkptPgwDOBBUC68C8O3lgSM',946684800000);
CREATE TABLE mcp_tokens (
	hash         TEXT PRIMARY KEY,
	grant_id     TEXT NOT NULL REFERENCES mcp_grants (id) ON DELETE CASCADE,
	challenge    TEXT NOT NULL,
	redirect_uri TEXT NOT NULL,
	used_at      BIGINT NOT NULL,
	expires_at   BIGINT NOT NULL
);
INSERT INTO "mcp_tokens" VALUES('JtVNAWdB-n_oTFcWfsCtlCWhqrougAuO7CPRqQNKEbc','gx2mlgmtazmychlyhtvo','jmnwsZonvkIlpI2h4_i5VgvAhauHOML0vXL6iz3frtk','http://127.0.0.1:7777/callback',946684800000,946685100000);
INSERT INTO "mcp_tokens" VALUES('RJUtFoz9LEOEfbbsiIH6HMDLQkUy_Cr5IyAMoX1hbaw','gx2mlgmtazmychlyhtvo','','',0,954460800000);
CREATE INDEX mcp_records_expiry ON mcp_records (expires_at);
CREATE INDEX mcp_records_strangers ON mcp_records (kind, expires_at) WHERE source <> '';
CREATE INDEX mcp_records_source ON mcp_records (kind, source, expires_at);
CREATE INDEX mcp_grants_person ON mcp_grants (person_id);
CREATE INDEX mcp_grants_expiry ON mcp_grants (expires_at);
CREATE INDEX mcp_tokens_grant ON mcp_tokens (grant_id, expires_at);
CREATE INDEX mcp_tokens_expiry ON mcp_tokens (expires_at);
COMMIT;
