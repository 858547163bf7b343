// Command lifeboat is the command line of the lifeboat node drainer.
package main

import (
	"os"

	"github.com/lifeboat-k8s/lifeboat/pkg/cli"
)

func main() { os.Exit(cli.Main()) }
