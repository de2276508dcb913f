-- The refresh tokens that each used one was traded for. A successor's own row
-- may be gone, so that column is no foreign key.
CREATE TABLE mcp_token_successors (
	hash      TEXT NOT NULL REFERENCES mcp_tokens (hash) ON DELETE CASCADE,
	successor TEXT PRIMARY KEY
);
CREATE INDEX mcp_token_successors_hash ON mcp_token_successors (hash);
