// Command server is what the pods of `make traffic` run. Its argument says what it does on SIGTERM:
// "exits" at once, "finishes" its requests first, or "ignores" it. With none it serves nothing.
package main

import (
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	// startUp is for the readiness probe to cover, and work keeps some requests in flight at all times.
	startUp = time.Second
	work    = 50 * time.Millisecond
	// farewell is how long it goes on answering on the connections that it has, each for the last time.
	farewell = 2 * time.Second
)

func main() {
	terminated := make(chan os.Signal, 1)
	signal.Notify(terminated, syscall.SIGTERM)
	if len(os.Args) < 2 {
		<-terminated
		return
	}
	time.Sleep(startUp)
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{Port: 8080})
	if err != nil {
		log.Fatal(err)
	}
	var isFinishing atomic.Bool
	go func() {
		log.Print(http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			if time.Sleep(work); isFinishing.Load() {
				w.Header().Set("Connection", "close")
			}
		})))
	}()
	switch <-terminated; os.Args[1] {
	case "finishes":
		isFinishing.Store(true)
		log.Print(listener.Close())
		time.Sleep(farewell)
	case "ignores":
		time.Sleep(time.Hour)
	}
}
