package cloud

import (
	"encoding/json"
	"encoding/xml"
	"net/http"
	"net/url"
	"strconv"
)

// pageSize is small, as AWS's may be, so that a caller who does not page goes wrong.
const pageSize = 5

type form url.Values

func (f form) get(key string) string { return url.Values(f).Get(key) }

// list reads prefix.1, prefix.2 and so on.
func (f form) list(prefix string) []string {
	var values []string
	for i := 1; f[prefix+"."+strconv.Itoa(i)] != nil; i++ {
		values = append(values, f.get(prefix+"."+strconv.Itoa(i)))
	}
	return values
}

func pageFrom[T any](items []T, from int) (_ []T, nextToken string) {
	items = items[min(from, len(items)):]
	if len(items) <= pageSize {
		return items, ""
	}
	return items[:pageSize], strconv.Itoa(from + pageSize)
}

// nested is a value inside a path of XML elements.
type nested struct {
	path  []string
	value any
}

func (n nested) MarshalXML(e *xml.Encoder, _ xml.StartElement) error {
	element := xml.StartElement{Name: xml.Name{Local: n.path[0]}}
	if len(n.path) == 1 {
		return e.EncodeElement(n.value, element)
	}
	return e.EncodeElement(struct{ Inner nested }{nested{n.path[1:], n.value}}, element)
}

func writeJSON(w http.ResponseWriter, result any, refused *refusal) {
	w.Header().Set("Content-Type", "application/x-amz-json-1.0")
	if refused != nil {
		w.Header().Set("X-Amzn-Errortype", refused.Code)
		w.WriteHeader(http.StatusBadRequest)
		result = map[string]string{"__type": refused.Code, "message": refused.Message}
	}
	// A failed write means that the caller has hung up.
	_ = json.NewEncoder(w).Encode(result)
}
