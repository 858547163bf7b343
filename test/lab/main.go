package lab

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"k8s.io/klog/v2"
)

// Main is that of a command which needs a control plane, and a folder for logs. It exits with 1 if that fails.
func Main(name, logs string, run func(context.Context, *ControlPlane) error) {
	klog.SetSlogLogger(slog.New(slog.DiscardHandler))
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	var plane *ControlPlane
	err := os.MkdirAll(logs, 0o755)
	if err == nil {
		fmt.Printf("The logs are in %s.\n", logs)
		plane, err = (&ControlPlane{host: Loopback, isLongLived: true}).startWithKwok(ctx)
	}
	if err == nil {
		err = errors.Join(run(ctx, plane), plane.Stop())
	}
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, name+":", err)
		os.Exit(1)
	}
}
