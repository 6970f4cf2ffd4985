// Package outputtest compares what commands print with golden files.
package outputtest

import (
	"bytes"
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"hubsync.dev/hubsync/cmd/hubsync/internal/output"
)

var update = flag.Bool("update", false, "rewrite the golden files")

// Golden checks a value, printed in a format, against a file in testdata.
func Golden(t *testing.T, name string, format output.Format, value output.Printable) {
	t.Helper()
	var got bytes.Buffer
	path := filepath.Join("testdata", name)
	err := format.Write(&got, value)
	if err == nil && *update {
		err = os.WriteFile(path, got.Bytes(), 0o600)
	}
	want, readErr := os.ReadFile(path)
	if err != nil || readErr != nil {
		t.Fatal(err, readErr)
	}
	if diff := cmp.Diff(string(want), got.String()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", name, diff)
	}
}
