package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/timeline"
	"github.com/lifeboat-k8s/lifeboat/test/lab"
)

// record takes all of the site's pods, since the spare nodes are empty.
func record(ctx context.Context, site *lab.Site) (*timeline.Recorder, error) {
	pods, err := site.Client.CoreV1().Pods(site.Name).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	moving := make([]*corev1.Pod, len(pods.Items))
	for i := range moving {
		moving[i] = &pods.Items[i]
	}
	return timeline.Record(ctx, site.Client.CoreV1(), moving)
}

// draw uses one scale for all.
func draw(results []result, folder string) error {
	if folder == "" {
		return nil
	}
	var longest time.Duration
	for _, r := range results {
		longest = max(longest, r.drawn.Length)
	}
	for _, r := range results {
		r.drawn.Length = longest
		path := filepath.Join(folder, r.site+".svg")
		if err := os.WriteFile(path, r.drawn.SVG(r.name), 0o644); err != nil {
			return err
		}
		fmt.Println("Wrote", path)
	}
	return nil
}
