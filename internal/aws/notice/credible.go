package notice

import (
	"errors"
	"fmt"
	"time"
)

const (
	// recommendationLife is how long a rebalance recommendation says something about the risk.
	recommendationLife = time.Hour
	// clockSlack is how far AWS lets a caller's clock be off.
	clockSlack = 15 * time.Minute
)

// An Origin is an account and a region. What is unknown is empty.
type Origin struct{ Account, Region string }

// Doubt is why a notice must not be acted on here and now, or nil.
// hookLife is the longest that a hook's action can last.
func (n Notice) Doubt(here Origin, hookLife time.Duration, now time.Time) error {
	differs := func(a, b string) bool { return a != "" && b != "" && a != b }
	life := map[Kind]time.Duration{
		Terminate: hookLife, Launch: hookLife, Spot: SpotWarning, Rebalance: recommendationLife,
	}[n.Kind]
	switch sent := n.Time.UTC().Format(time.RFC3339); {
	case differs(n.Origin.Account, here.Account):
		return fmt.Errorf("the notice is from account %.20q, and this is %s", n.Origin.Account, here.Account)
	case differs(n.Origin.Region, here.Region):
		return fmt.Errorf("the notice is from region %.30q, and this is %s", n.Origin.Region, here.Region)
	case n.Time.After(now.Add(clockSlack)):
		return fmt.Errorf("the notice is dated %s, which is in the future", sent)
	case n.Kind == Maintenance && now.After(n.Deadline):
		return errors.New("the notice is too old: its maintenance has begun")
	case life > 0 && now.After(n.Time.Add(life)):
		return fmt.Errorf("the notice is too old: it was sent at %s", sent)
	}
	return nil
}
