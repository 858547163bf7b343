package cli

import (
	"errors"
	"time"

	"github.com/spf13/pflag"

	"github.com/lifeboat-k8s/lifeboat/internal/config"
)

// addWithdrawDelay leaves the target nil unless the flag is given.
func addWithdrawDelay(flags *pflag.FlagSet, target **time.Duration) {
	const usage = "keep a replaced pod out of its Services for this `duration` before it is evicted; 0 turns that off " +
		"(default 3s, and more behind a load balancer)"
	flags.Func("withdraw-delay", usage, func(text string) error {
		delay, err := time.ParseDuration(text)
		if err != nil || delay < 0 || delay > config.MaxWithdrawDelay {
			return errors.New("write a number and a unit, from 0s to 15m")
		}
		*target = &delay
		return nil
	})
}
