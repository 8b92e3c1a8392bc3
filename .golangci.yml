version: "2"

run:
  timeout: 20m
  allow-serial-runners: true
  build-tags:
    - beads
    - octokit
    - replay

linters:
  default: standard
  enable:
    - bodyclose
    - errorlint
    - gocyclo
    - gosec
    - misspell
    - noctx
    - nolintlint
    - unconvert
  settings:
    gocyclo:
      min-complexity: 20
    gosec:
      excludes:
        # Running the commands and opening the paths that a user configures is Ralph's job.
        - G204
        - G304
        - G702
        - G703
        # Files in a checkout take the modes that git gives them.
        - G301
        - G302
        - G306
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets:
      - std-error-handling

formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes:
        - ralph

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
