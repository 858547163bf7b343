package notice

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
)

// Limits far above real use. SQS carries 1 MiB a message, and Lambda 6 MiB a batch.
const (
	MaxSize  = 16 << 20
	maxDepth = 10
	// maxUnwrapped bounds a record and all the layers around it.
	maxUnwrapped = 3 * MaxSize
	// maxValues counts events, the wrappers around them, and the entities of a Health event.
	maxValues = 200_000
	// maxName is Auto Scaling's own limit.
	maxName = 255
	// maxProblems is how many are spelt out.
	maxProblems = 10
)

var errTooMany = fmt.Errorf("more than the limit of %d records and wrappers", maxValues)

// bounded is an array that is refused as soon as it is too long, and not after it has filled the memory.
type bounded[T any] []T

// UnmarshalJSON gets valid JSON, which it reads an element at a time.
func (b *bounded[T]) UnmarshalJSON(data []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	switch first, err := decoder.Token(); {
	case err != nil || first == nil:
		return err
	case first != json.Delim('['):
		return errors.New("a list of records is not an array")
	}
	for *b = (bounded[T]{}); decoder.More(); {
		if err := b.read(decoder); err != nil {
			return err
		}
	}
	return nil
}

func (b *bounded[T]) read(decoder *json.Decoder) error {
	var value T
	if err := decoder.Decode(&value); err != nil {
		return err
	}
	if *b = append(*b, value); len(*b) > maxValues {
		return errTooMany
	}
	return nil
}

// readValues reads values that follow each other. Its error is io.EOF if it has read them all.
func readValues[T any](decoder *json.Decoder) (values bounded[T], err error) {
	for err == nil {
		err = values.read(decoder)
	}
	return values, err
}
