version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - exhaustive
    - gocritic
    - misspell
    - modernize
    - nilerr
    - noctx
    - revive
    - thelper
    - unconvert
    - unparam
    - usetesting
  settings:
    errcheck:
      # These tidy up after the work is done, or print to a buffer that reports its error when flushed.
      exclude-functions:
        - (*os.File).Close
        - (*debug/elf.File).Close
        - (io.ReadCloser).Close
        - (net.Listener).Close
        - os.RemoveAll
        - fmt.Fprintf(*text/tabwriter.Writer)
        - fmt.Fprintln(*text/tabwriter.Writer)
    exhaustive:
      default-signifies-exhaustive: true
    depguard:
      # Imports point downwards only. docs/design.md draws the layers.
      rules:
        pure:
          files: ["**/pkg/internal/notice/*", "**/pkg/internal/job/*", "**/pkg/internal/roll/*", "**/pkg/internal/deadline/*", "**/pkg/internal/printable/*", "**/internal/config/*", "**/internal/rank/*", "**/internal/reserve/*", "**/internal/topology/*", "!$test"]
          list-mode: strict
          allow: [$gostd, go.yaml.in/yaml/v3, github.com/agnivade/levenshtein, k8s.io/apimachinery/pkg/api/resource, github.com/lifeboat-k8s/lifeboat/internal, github.com/lifeboat-k8s/lifeboat/pkg/internal/notice, github.com/lifeboat-k8s/lifeboat/pkg/internal/deadline]
        services:
          files: ["**/pkg/internal/evacuate/*", "**/pkg/internal/fleet/*", "**/pkg/internal/queue/*", "**/pkg/internal/cluster/*", "**/pkg/internal/room/*", "**/pkg/internal/kubelet/*", "**/pkg/internal/metrics/*", "**/pkg/internal/probe/*"]
          deny: &handlers
            - {pkg: github.com/lifeboat-k8s/lifeboat/pkg/internal/dispatch, desc: only app imports a handler}
            - {pkg: github.com/lifeboat-k8s/lifeboat/pkg/internal/retire, desc: only app imports a handler}
            - {pkg: github.com/lifeboat-k8s/lifeboat/pkg/internal/launch, desc: only app imports a handler}
            - {pkg: github.com/lifeboat-k8s/lifeboat/pkg/internal/sweep, desc: only app imports a handler}
            - {pkg: github.com/lifeboat-k8s/lifeboat/pkg/internal/rehearse, desc: only app imports a handler}
            - {pkg: github.com/lifeboat-k8s/lifeboat/pkg/internal/doctor, desc: only the command line imports this handler}
            - {pkg: github.com/lifeboat-k8s/lifeboat/pkg/internal/status, desc: only the command line imports this handler}
            - {pkg: github.com/lifeboat-k8s/lifeboat/pkg/internal/discover, desc: only the command line imports this handler}
            - {pkg: github.com/lifeboat-k8s/lifeboat/pkg/internal/manual, desc: only the command line imports this handler}
            - {pkg: github.com/lifeboat-k8s/lifeboat/pkg/internal/request, desc: only the command line imports this handler}
            - {pkg: github.com/lifeboat-k8s/lifeboat/pkg/app, desc: imports point downwards}
            - {pkg: github.com/lifeboat-k8s/lifeboat/pkg/cli, desc: imports point downwards}
        handlers:
          files: ["**/pkg/internal/dispatch/*", "**/pkg/internal/retire/*", "**/pkg/internal/launch/*", "**/pkg/internal/sweep/*", "**/pkg/internal/manual/*", "**/pkg/internal/request/*",
            "**/pkg/internal/rehearse/*", "**/pkg/internal/doctor/*", "**/pkg/internal/status/*", "**/pkg/internal/discover/*"]
          deny: *handlers
        evacuate:
          files: ["**/pkg/internal/evacuate/*", "**/pkg/internal/room/*", "**/pkg/internal/kubelet/*", "**/pkg/internal/manual/*"]
          deny:
            - {pkg: github.com/aws, desc: moving pods needs no AWS}
            - {pkg: github.com/lifeboat-k8s/lifeboat/pkg/internal/fleet, desc: moving pods needs no AWS}
            - {pkg: github.com/lifeboat-k8s/lifeboat/pkg/internal/queue, desc: moving pods needs no AWS}
        fleet:
          files: ["**/pkg/internal/fleet/*"]
          deny:
            - {pkg: k8s.io, desc: the fleet knows nothing of Kubernetes}
        product:
          files: ["**/pkg/internal/**", "**/pkg/app/*", "**/pkg/cli/*", "**/cmd/lifeboat/*", "**/functions/*/*", "!$test"]
          deny:
            - {pkg: github.com/aws/aws-cdk-go, desc: only infra links the CDK}
            - {pkg: github.com/lifeboat-k8s/lifeboat/infra, desc: only infra links the CDK}
            - {pkg: github.com/lifeboat-k8s/lifeboat/test, desc: the product does not link the lab}
        witness:
          files: ["**/test/lab/witness/*"]
          deny:
            - {pkg: github.com/lifeboat-k8s/lifeboat, desc: the witness shares no code with what it judges}

formatters:
  enable: [gofumpt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/lifeboat-k8s/lifeboat]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
