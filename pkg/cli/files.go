package cli

import (
	"errors"
	"io"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/lifeboat-k8s/lifeboat/pkg/internal/notice"
)

func needsFiles(_ *cobra.Command, args []string) error {
	if len(args) == 0 {
		return errors.New("name at least one event file, or - for standard input")
	}
	return nil
}

// readEvents returns a file as UTF-8. It stops just past the size that the parser refuses.
func readEvents(path string, stdin io.Reader) ([]byte, error) {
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
	return io.ReadAll(io.LimitReader(text, notice.MaxSize+1))
}
