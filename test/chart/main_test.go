package main

import (
	"os"
	"testing"
)

func TestDocsChartIsWhatTheCodeGives(t *testing.T) {
	committed, err := os.ReadFile("../../docs/reservations.svg")
	if err != nil {
		t.Fatal(err)
	}
	if drawn, err := draw(); err != nil || drawn != string(committed) {
		t.Errorf("the chart is out of date: run `make chart` (%v)", err)
	}
}
