package kubelets

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"runtime"
)

// ServerProgram is what the workloads' pods run. With no argument it does nothing, as a pod's sandbox has to.
const ServerProgram = "traffic-server"

// Image names that of one of the lab's programs. No registry can be reached, so each machine imports them.
func Image(program string) string { return "lab.invalid/" + program + ":lab" }

var images = []string{ServerProgram, "lifeboat"}

// writeImage has the layout of `docker save`, with the program as the only file.
func writeImage(program string) error {
	text, err := readProgram(program)
	if err != nil {
		return err
	}
	layer, layerErr := archive(map[string][]byte{program: text})
	image, imageErr := archive(map[string][]byte{
		"layer.tar": layer,
		"config.json": fmt.Appendf(nil, `{"os": "linux", "architecture": %q, "config": {"Entrypoint": [%q]},
			"rootfs": {"type": "layers", "diff_ids": ["sha256:%x"]}}`, runtime.GOARCH, "/"+program, sha256.Sum256(layer)),
		"manifest.json": fmt.Appendf(nil,
			`[{"Config": "config.json", "RepoTags": [%q], "Layers": ["layer.tar"]}]`, Image(program)),
	})
	return errors.Join(layerErr, imageErr, os.WriteFile(program+".tar", image, 0o644))
}

func archive(files map[string][]byte) (_ []byte, err error) {
	var text bytes.Buffer
	w := tar.NewWriter(&text)
	for name, content := range files {
		headerErr := w.WriteHeader(&tar.Header{Name: name, Mode: 0o755, Size: int64(len(content))})
		_, contentErr := w.Write(content)
		err = errors.Join(err, headerErr, contentErr)
	}
	err = errors.Join(err, w.Close())
	return text.Bytes(), err
}
