package config

import (
	"bytes"
	"fmt"

	"go.yaml.in/yaml/v3"
)

// Limits far above real use. The decoder compares every key of a mapping with every other, and reports each repeat.
const (
	maxFileSize = 1 << 20
	maxValues   = 50_000
	maxKeys     = 50
	maxDepth    = 20
)

// checkSize counts an alias as what it stands for. It leaves a mistake of syntax to the decoder.
func checkSize(data []byte) error {
	var root yaml.Node
	if yaml.NewDecoder(bytes.NewReader(data)).Decode(&root) != nil {
		return nil //nolint:nilerr
	}
	values := 0
	var walk func(node *yaml.Node, depth int) error
	walk = func(node *yaml.Node, depth int) error {
		switch values++; {
		case values > maxValues:
			return fmt.Errorf("line %d: the file has more than the limit of %d keys and values, with its aliases written out",
				node.Line, maxValues)
		case depth > maxDepth:
			return fmt.Errorf("line %d: it is nested deeper than the limit of %d levels", node.Line, maxDepth)
		case node.Kind == yaml.MappingNode && len(node.Content) > 2*maxKeys:
			return fmt.Errorf("line %d: this mapping has more than the limit of %d keys: check its indentation, "+
				"and that each entry of a list starts with '- '", node.Line, maxKeys)
		case node.Alias != nil:
			return walk(node.Alias, depth+1)
		}
		for _, child := range node.Content {
			if err := walk(child, depth+1); err != nil {
				return err
			}
		}
		return nil
	}
	return walk(&root, 0)
}
