version: "2"

run:
  build-tags: [nobadger] # see the Makefile
  timeout: 15m

linters:
  default: standard
  enable:
    - asasalint
    - bidichk
    - bodyclose
    - copyloopvar
    - durationcheck
    - errorlint
    - fatcontext
    - gocheckcompilerdirectives
    - gocognit
    - gocritic
    - gosec
    - intrange
    - lll
    - makezero
    - mirror
    - misspell
    - modernize
    - nilnesserr
    - nolintlint
    - reassign
    - revive
    - rowserrcheck
    - sqlclosecheck
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    gocognit:
      min-complexity: 30
    gosec:
      excludes:
        - G104 # errcheck does this
        - G304 # the files that are opened are those that the operator names
    lll:
      line-length: 120
      tab-width: 4
    nolintlint:
      require-explanation: true
      require-specific: true
    usestdlibvars:
      http-method: false
      http-status-code: false
  exclusions:
    presets: [std-error-handling]
    paths: [node_modules]
    rules:
      # Tests run programs, hold made-up secrets and draw seeded random numbers.
      - path: (_test\.go$|^tests/|^internal/testenv/)
        linters: [gosec]
      # Tests hold wire messages, and a struct's tag cannot be broken.
      - path: (_test\.go$|^tests/)
        linters: [lll]
      - source: '`json:".*`$'
        linters: [lll]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/caddy-reach/caddy-reach]
  exclusions:
    paths: [node_modules]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
