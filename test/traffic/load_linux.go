package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// requestTimeout outlasts the stalls of a small machine that starts ten pods at once. A dead pod never answers.
const requestTimeout = 10 * time.Second

// A stream is requests at a steady rate. None is tried again.
type stream struct {
	name string
	// address is where the next request goes. It is empty if there is nowhere.
	address   func() string
	perSecond int
	// keepsAlive has it use its connections again. Otherwise each request has its own.
	keepsAlive bool
}

// A tally counts one stream's requests.
type tally struct {
	sent, failed int64
	// first is the first failure.
	first error
}

func (t tally) plus(other tally) tally {
	return tally{t.sent + other.sent, t.failed + other.failed, cmp.Or(t.first, other.first)}
}

// underLoad sends the streams for as long as the action takes, and waits for their answers.
func underLoad(ctx context.Context, streams []stream, action func() error) ([]tally, error) {
	tallies, over := make([]tally, len(streams)), make(chan struct{})
	var sending sync.WaitGroup
	for i, s := range streams {
		sending.Go(func() { tallies[i] = s.send(ctx, over) })
	}
	err := action()
	close(over)
	sending.Wait()
	return tallies, err
}

func (s stream) send(ctx context.Context, over <-chan struct{}) (t tally) {
	transport := &http.Transport{DisableKeepAlives: !s.keepsAlive, MaxIdleConnsPerHost: s.perSecond}
	defer transport.CloseIdleConnections()
	client := &http.Client{Transport: transport, Timeout: requestTimeout}
	var failed atomic.Int64
	var first error
	var answering sync.WaitGroup
	for began, tick := time.Now(), time.Tick(10*time.Millisecond); ; {
		select {
		case <-over:
			answering.Wait()
			return tally{t.sent, failed.Load(), first}
		case <-tick:
		}
		for ; t.sent < int64(time.Since(began).Seconds()*float64(s.perSecond)); t.sent++ {
			answering.Go(func() {
				if err := ask(ctx, client, s.address()); err != nil && failed.Add(1) == 1 {
					first = fmt.Errorf("%s, at %s: %w", s.name, time.Now().Format(time.TimeOnly), err)
				}
			})
		}
	}
}

// ask uses POST, since Go's client would repeat a GET that fails on a kept-alive connection.
func ask(ctx context.Context, client *http.Client, address string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+address, nil)
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	} else if response.StatusCode != http.StatusOK {
		err = errors.New(response.Status)
	}
	return errors.Join(err, response.Body.Close())
}
