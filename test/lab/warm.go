package lab

import "sync"

// A warmPool has the containers that are idle. Each serves one invocation at a time, and one that is killed is gone.
type warmPool[Container any] struct {
	mu   sync.Mutex
	idle []Container
}

// take gives the one that was used last, or else the zero value.
func (p *warmPool[Container]) take() (last Container) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) > 0 {
		last, p.idle = p.idle[len(p.idle)-1], p.idle[:len(p.idle)-1]
	}
	return last
}

func (p *warmPool[Container]) keep(container Container) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, container)
}
