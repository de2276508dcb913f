# The example help desk behind the gate, at http://localhost:8080/mcp:
#   PASSPHRASE='at least eight characters' docker compose up --build
name: reach-example

services:
  gate:
    build: ../..
    environment:
      REACH_PUBLIC_URL: http://localhost:8080
      REACH_UPSTREAM: http://helpdesk:3000/mcp
      REACH_CEILING: stage
      REACH_PASSPHRASE: ${PASSPHRASE:?set PASSPHRASE to what you will sign in with}
      REACH_DRAIN_DELAY: 0s # no load balancer has to notice
    ports: ["127.0.0.1:8080:8080"]
    networks: [default, private]
    volumes: ["data:/data"]
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 30s
    restart: unless-stopped
    depends_on: [helpdesk] # which also stops it only after the gate has drained

  # Put your MCP server here. It has no published port, so the gate is the only way in.
  helpdesk:
    build:
      context: ../..
      dockerfile: examples/helpdesk/Dockerfile
    command: ["-listen", ":3000"]
    networks: [private]
    restart: unless-stopped

networks:
  private: {}

volumes:
  data: {}
