package conversion

import (
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"strings"

	"hubsync.dev/hubsync/apis/v1alpha1"
)

// maxUnpacked is several times the largest object that an API server stores.
const maxUnpacked = 16 << 20

// pack writes a value as text that is small enough for an annotation.
func pack[T any](value T) (string, error) {
	var text strings.Builder
	encoder := base64.NewEncoder(base64.StdEncoding, &text)
	compressor := gzip.NewWriter(encoder)
	err := errors.Join(json.NewEncoder(compressor).Encode(value), compressor.Close(), encoder.Close())
	return text.String(), err
}

func unpack[T any](text string) (value T, err error) {
	reader, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(text)))
	if err == nil {
		err = json.NewDecoder(io.LimitReader(reader, maxUnpacked)).Decode(&value)
	}
	return value, err
}

// Record returns the annotation by which a claim CRD carries its definition. The two change in one write,
// so claims are always converted by the rules that go with the schemas in force.
func Record(def *v1alpha1.ClaimDefinition) (string, error) { return pack(def.Spec) }

// Recorded reads the definition's spec from the annotations of a claim CRD.
func Recorded(annotations map[string]string) (v1alpha1.ClaimDefinitionSpec, bool) {
	spec, err := unpack[v1alpha1.ClaimDefinitionSpec](annotations[v1alpha1.AnnotationAccepted])
	return spec, err == nil && spec.ClaimNames != nil
}
