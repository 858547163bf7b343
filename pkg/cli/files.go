package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2/maybe"
	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

func needsFiles(_ *cobra.Command, args []string) error {
	if len(args) == 0 {
		return errors.New("name at least one event file, or - for standard input")
	}
	return nil
}

// readText returns a file as UTF-8. It stops just past the size that its parser refuses.
func readText(path string, stdin io.Reader, limit int64) ([]byte, error) {
	source := stdin
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		source = file
	}
	text := transform.NewReader(source, unicode.BOMOverride(unicode.UTF8.NewDecoder()))
	return io.ReadAll(io.LimitReader(text, limit+1))
}

// replaceFile leaves the old file or the new one, whenever it is interrupted. A link keeps pointing at it.
func replaceFile(path string, text []byte) error {
	if path == "" {
		return errors.New("--write is empty: name a file")
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file, so it cannot be replaced", path)
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	err := os.MkdirAll(filepath.Dir(path), 0o755)
	if err == nil {
		err = maybe.WriteFile(path, text, 0o644)
	}
	if err != nil {
		return fmt.Errorf("writing %s: %w", path, err)
	}
	return nil
}
