package drain

import (
	"context"

	"github.com/lifeboat-k8s/lifeboat/internal/reserve"
	"github.com/lifeboat-k8s/lifeboat/internal/room"
)

// Room is a room.Forecast, as a report has it.
type Room struct {
	Fits      bool     `json:"fits"`
	Need      Amount   `json:"need"`
	Free      Amount   `json:"free"`
	Nodes     int      `json:"nodes"`
	NodesRead int      `json:"nodesRead"`
	Rivals    int      `json:"rivalPods"`
	Unplaced  []string `json:"unplaced"`
}

// An Amount has Kubernetes quantities.
type Amount struct {
	CPU    string `json:"cpu"`
	Memory string `json:"memory"`
	Pods   int    `json:"pods"`
}

func amountOf(r reserve.Room) Amount { return Amount{r.CPU.String(), r.Memory.String(), r.Pods} }

func roomOf(f room.Forecast) *Room {
	return &Room{
		Fits: len(f.Unplaced) == 0, Need: amountOf(f.Need), Free: amountOf(f.Free),
		Nodes: f.Nodes, NodesRead: f.NodesRead, Rivals: f.Rivals, Unplaced: append([]string{}, f.Unplaced...),
	}
}

func nodesOf(tasks []*task) (names []string) {
	for _, t := range tasks {
		names = append(names, t.Job.Node)
	}
	return names
}

// warnOfRoom leaves it to the drain to report a cluster that cannot be read.
func (c Command) warnOfRoom(ctx context.Context, move room.Move) {
	if forecast, _ := room.Compare(ctx, c.Client, move); forecast.Warning() != "" {
		c.Observer.Note("Warning: " + forecast.Warning() + ".")
	}
}
