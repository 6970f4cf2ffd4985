version: "2"

run:
  build-tags: [e2e]

linters:
  default: standard
  enable:
    - asasalint
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - exptostd
    - gocheckcompilerdirectives
    - gocritic
    - godox
    - gosec
    - intrange
    - loggercheck
    - makezero
    - misspell
    - nilerr
    - nilnesserr
    - noctx
    - nolintlint
    - reassign
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    depguard:
      rules:
        apis:
          files: ["**/apis/**"]
          deny:
            - {pkg: hubsync.dev/hubsync/sync, desc: apis imports nothing of hubsync}
        sync:
          files: ["**/apis/**", "**/sync/**"]
          deny:
            - {pkg: hubsync.dev/hubsync/hub, desc: "imports run from hub to sync"}
            - {pkg: hubsync.dev/hubsync/member, desc: "imports run from member to sync"}
        hub:
          files: ["${base-path}/hub/**"]
          deny:
            - {pkg: hubsync.dev/hubsync/member, desc: hub and member meet only in cmd}
        member:
          files: ["${base-path}/member/**"]
          deny:
            - {pkg: hubsync.dev/hubsync/hub, desc: hub and member meet only in cmd}
        everywhere:
          deny:
            - {pkg: sigs.k8s.io/controller-runtime/pkg/client/fake, desc: test on a real API server (deploy/local)}
            - {pkg: k8s.io/client-go/kubernetes/fake, desc: test on a real API server (deploy/local)}
            - {pkg: k8s.io/client-go/util/retry, desc: "it takes a timeout for success; use sync/kube"}
    gosec:
      excludes:
        - G101 # The names of Secrets and of their keys are no credentials.
        - G104 # errcheck does this.
        - G115 # Counts of objects fit an int32.
        - G204 # The demo and the tests start programs.
        - G304 # The commands read the files that they are given.
        - G404 # Random numbers that guard nothing: jitter, ports, seeded tests.
        - G703 # The same as G304.
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    generated: strict
    presets: [std-error-handling]
    rules:
      - {path: _test\.go, linters: [gosec]}
      # Tests read better with the words of test/testbed as their own.
      - {path: "^test/", linters: [revive, staticcheck], text: "dot.imports"}
      # Constants in a block share its comment.
      - {linters: [revive], text: "^exported: .*(should have comment|should be of the form)"}

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [hubsync.dev/hubsync]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
