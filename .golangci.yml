version: "2"

run:
  build-tags: [ci, mesos]

formatters:
  enable: [gofmt, goimports]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - intrange
    - misspell
    - modernize
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign
  exclusions:
    presets: [std-error-handling]
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    # Each rule denies all of the project's packages, and then allows those that
    # the layer may import. Tests may import anything.
    depguard:
      rules:
        protos:
          files: ["**/protos/*.go", "!$test"]
          list-mode: lax
          deny: &project
            - pkg: github.com/tender/tender
              desc: see the table of packages in docs/architecture.md
        offers:
          files: ["**/offers/*.go", "**/internal/yamlfile/*.go", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/tender/tender/protos
        tasks:
          files: ["**/tasks/*.go", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/tender/tender/protos
            - github.com/tender/tender/offers
        records:
          files: ["**/internal/records/*.go", "**/internal/usage/*.go", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/tender/tender/protos
            - github.com/tender/tender/offers
            - github.com/tender/tender/tasks
            - github.com/tender/tender/internal/records
        files:
          files: ["**/jobs/*.go", "**/internal/agentfile/*.go", "**/internal/queues/*.go", "**/internal/schedule/*.go", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/tender/tender/protos
            - github.com/tender/tender/offers
            - github.com/tender/tender/internal/yamlfile
            - github.com/tender/tender/internal/queues
            - github.com/tender/tender/internal/schedule$
        convert:
          files: ["**/internal/convert/*.go", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/tender/tender/jobs
            - github.com/tender/tender/internal/yamlfile
            - github.com/tender/tender/internal/queues
            - github.com/tender/tender/internal/schedule
        marathon:
          files: ["**/internal/marathon/*.go", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/tender/tender/client
            - github.com/tender/tender/internal/access
            - github.com/tender/tender/internal/server
            - github.com/tender/tender/jobs
            - github.com/tender/tender/tasks
            - github.com/tender/tender/internal/convert
        store:
          files: ["**/internal/store/*.go", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/tender/tender/internal/records
            - github.com/tender/tender/tasks
        client:
          files: ["**/client/*.go", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/tender/tender/jobs
        core:
          files: ["**/internal/scheduler/*.go", "!$test"]
          list-mode: strict
          # The core does no I/O, so even the standard library is listed.
          allow:
            - bytes
            - cmp
            - container/heap
            - encoding/json
            - errors
            - fmt
            - iter
            - maps
            - math$
            - regexp
            - slices
            - strconv
            - strings
            - time
            - github.com/tender/tender/protos
            - github.com/tender/tender/offers
            - github.com/tender/tender/tasks
            - github.com/tender/tender/jobs
            - github.com/tender/tender/internal/records
            - github.com/tender/tender/internal/usage
            - github.com/tender/tender/internal/queues
            - github.com/tender/tender/internal/schedule$
        mesos:
          files: ["**/internal/mesos/*.go", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/tender/tender/protos
            - github.com/tender/tender/internal/usage
        server:
          files: ["**/internal/server/*.go", "**/internal/sim/**", "!$test"]
          list-mode: lax
          deny:
            - pkg: github.com/tender/tender/internal/api
            - pkg: github.com/tender/tender/internal/localcluster
        embedding:
          files: ["**/framework/*.go", "**/internal/server/*.go", "**/internal/api/*.go", "!$test"]
          list-mode: lax
          deny:
            - pkg: github.com/tender/tender/internal/localcluster
            - pkg: github.com/tender/tender/internal/sim
        replica:
          files: ["**/internal/replica/*.go", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/tender/tender/internal/records
            - github.com/tender/tender/internal/store
            - github.com/tender/tender/client
            - github.com/tender/tender/internal/access
            - github.com/tender/tender/internal/server
            - github.com/tender/tender/internal/secrets
            - github.com/tender/tender/internal/webhook
        web:
          files: ["**/internal/web/*.go", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/tender/tender/jobs
            - github.com/tender/tender/client
            - github.com/tender/tender/internal/access
            - github.com/tender/tender/internal/server
            - github.com/tender/tender/internal/convert
        localcluster:
          files: ["**/internal/localcluster/**", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/tender/tender/protos
            - github.com/tender/tender/offers
            - github.com/tender/tender/internal/agentfile
            - github.com/tender/tender/internal/localcluster
            - github.com/tender/tender/internal/loopback
