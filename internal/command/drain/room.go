package drain

import (
	"context"
	"time"

	"github.com/lifeboat-k8s/lifeboat/internal/kube/snapshot"
	"github.com/lifeboat-k8s/lifeboat/internal/placement"
	"github.com/lifeboat-k8s/lifeboat/internal/plan"
	"github.com/lifeboat-k8s/lifeboat/internal/reserve"
)

// Room is a placement.Room, as a report has it.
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

func roomOf(f placement.Room) *Room {
	return &Room{
		Fits: len(f.Unplaced) == 0, Need: amountOf(f.Need), Free: amountOf(f.Free),
		Nodes: f.Nodes, NodesRead: f.NodesRead, Rivals: f.Rivals, Unplaced: append([]string{}, f.Unplaced...),
	}
}

// moveOf has the pods that the drains make a controller start again.
func moveOf(tasks []*task, pods []plan.Planned) snapshot.Move {
	move := snapshot.Move{Began: time.Now()}
	for _, t := range tasks {
		move.Nodes = append(move.Nodes, t.Job.Node)
	}
	for _, planned := range pods {
		if planned.NeedsRoom() {
			move.Pods = append(move.Pods, planned.Pod)
		}
	}
	return move
}

// warnOfRoom leaves it to the drain to report a cluster that cannot be read.
func (c Command) warnOfRoom(ctx context.Context, move snapshot.Move) {
	if room, _ := snapshot.EstimateRoom(ctx, c.Client, move); room.Warning() != "" {
		c.Observer.Note("Warning: " + room.Warning() + ".")
	}
}
