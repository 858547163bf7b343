// Package printable keeps text from a cluster or a file, such as a webhook's message,
// from steering a terminal, reordering a line or forging one.
package printable

import (
	"fmt"
	"io"
	"strings"
	"unicode"
	"unicode/utf16"
)

// Text has a space in place of each control or formatting character.
func Text(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, text)
}

// JSON escapes the control and formatting characters that JSON encoders let through.
// Each write must hold whole characters.
func JSON(w io.Writer) io.Writer { return escaper{w} }

type escaper struct{ w io.Writer }

func (e escaper) Write(encoded []byte) (int, error) {
	var escaped strings.Builder
	for _, r := range string(encoded) {
		// Below the space there is only the encoder's own layout.
		if r < ' ' || unicode.IsPrint(r) {
			escaped.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&escaped, `\u%04x`, unit)
		}
	}
	if _, err := io.WriteString(e.w, escaped.String()); err != nil {
		return 0, err
	}
	return len(encoded), nil
}
