package serve

import (
	"fmt"
	"strings"
	"testing"
)

func TestMistakeInTheReceiversSecretIsNamedAndSilencesNoReceiver(t *testing.T) {
	const url = "https://hooks.example.com/hunter2"
	for mistake, data := range map[string]map[string][]byte{
		"":         {"slack": []byte(url), "drains": []byte("Trouble\r\n")},
		`"Slack"`:  {"webhook": []byte(url), "Slack": []byte(url)},
		`"drains"`: {"slack": []byte(url), "drains": []byte(url)},
	} {
		got, err := receiversIn(data)
		if text := fmt.Sprint(err); (err == nil) != (mistake == "") || !strings.Contains(text, mistake) ||
			strings.Contains(text, "hunter2") || len(got.urls) != 1 || got.onlyTrouble != (mistake == "") {
			t.Errorf("%s: got %+v, %v", mistake, got, err)
		}
	}
}
