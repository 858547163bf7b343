package infra

import (
	"time"

	"github.com/aws/jsii-runtime-go"
)

// Node.js needs a moment to exit. One that needs longer goes on alone, and only a temporary folder is left.
const runtimeExitTimeout = 5 * time.Second

// CloseRuntime is jsii.Close with a bound on its wait. Node.js can deadlock in process.exit, when a compiler's thread
// waits for a garbage collection, and cdk deploy would then hang with its template already written.
func CloseRuntime() {
	closed := make(chan struct{})
	go func() {
		jsii.Close()
		close(closed)
	}()
	select {
	case <-closed:
	case <-time.After(runtimeExitTimeout):
	}
}
