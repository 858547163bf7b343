package cloud

import (
	"cmp"
	"fmt"
	"net/http"
)

// usualQuota is that of an account that is no longer new. Lambda keeps leastUnreserved of any quota from reservations.
// https://docs.aws.amazon.com/lambda/latest/dg/configuration-concurrency.html
const usualQuota, leastUnreserved = 1000, 100

// SetQuota changes how many executions the account's functions may have at once.
func (c *Cloud) SetQuota(executions int) {
	c.mu.Lock()
	defer c.unlock()
	c.quota = executions
}

// Unreserved is what the functions without a reservation share.
func (c *Cloud) Unreserved() int {
	c.mu.Lock()
	defer c.unlock()
	return c.unreserved()
}

func (c *Cloud) unreserved() int {
	left := cmp.Or(c.quota, usualQuota)
	for _, reserved := range c.reserved {
		left -= reserved
	}
	return left
}

// Reserve does what CloudFormation has Lambda do for a function's ReservedConcurrentExecutions.
func (c *Cloud) Reserve(function string, executions int) error {
	c.mu.Lock()
	defer c.unlock()
	if executions > 0 && c.unreserved()+c.reserved[function]-executions < leastUnreserved {
		return fmt.Errorf("InvalidParameterValueException: reserving %d for %s would leave the account under %d unreserved",
			executions, function, leastUnreserved)
	}
	if c.reserved == nil {
		c.reserved = map[string]int{}
	}
	c.reserved[function] = executions
	return nil
}

func (c *Cloud) serveAccountSettings(w http.ResponseWriter) {
	type limit struct{ ConcurrentExecutions, UnreservedConcurrentExecutions int }
	c.mu.Lock()
	defer c.unlock()
	if c.failing["GetAccountSettings"] {
		writeJSON(w, nil, refuse("AccessDeniedException", "GetAccountSettings is failing"))
		return
	}
	writeJSON(w, struct{ AccountLimit limit }{limit{cmp.Or(c.quota, usualQuota), c.unreserved()}}, nil)
}
