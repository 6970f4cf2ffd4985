package importer

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"hubsync.dev/hubsync/sync/manifest"
)

// Document is an object of the input.
type Document struct {
	manifest.Document
	// template is the object with a mark for each {{.Namespace}}, if its file has any.
	template map[string]any
}

// A bare {{.Namespace}} is not YAML, so each is replaced by a mark before parsing. The mark holds the text
// that it stands for, since in any other document, such as an alert in a Composition, that text is literal.
const markPrefix = "hubsyncNamespaceMark"

var (
	namespaceAction = regexp.MustCompile(`\{\{[ \t]*\.Namespace[ \t]*\}\}`)
	namespaceMark   = regexp.MustCompile(markPrefix + `(?:[0-9a-f]{2})+Z`)
	manifestName    = regexp.MustCompile(`(?i)\.(ya?ml|json)$`)
)

// ReadPaths is manifest.ReadPaths for files that may be KubeSaw's templates.
func ReadPaths(paths []string, stdin io.Reader) ([]Document, error) {
	var all []Document
	add := func(r io.Reader, file string) error {
		documents, err := Read(r, file)
		all = append(all, documents...)
		return err
	}
	for _, path := range paths {
		before := len(all)
		var err error
		if path == "-" {
			err = add(stdin, "stdin")
		} else {
			err = eachFile(path, add)
		}
		if err != nil {
			return nil, err
		}
		if len(all) == before && len(paths) == 1 {
			return nil, fmt.Errorf("%s holds no Kubernetes object", path)
		}
	}
	return all, nil
}

// eachFile visits a file, or the manifests in and below a folder that are not hidden.
func eachFile(root string, visit func(io.Reader, string) error) error {
	if info, err := os.Stat(root); err == nil && info.IsDir() {
		root += string(filepath.Separator) // This makes the walk follow a link to a folder.
	}
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		hidden := path != root && strings.HasPrefix(entry.Name(), ".")
		if hidden && entry.IsDir() {
			return fs.SkipDir
		}
		if hidden || entry.IsDir() || path != root && !manifestName.MatchString(path) {
			return nil
		}
		f, err := os.Open(path) //nolint:gosec // These are the user's own files, links included.
		if err != nil {
			return err
		}
		defer f.Close()
		return visit(f, path)
	})
}

// Read is manifest.Read for a file that may be one of KubeSaw's templates.
func Read(r io.Reader, file string) ([]Document, error) {
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), manifest.MaxFileBytes+1))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	// In YAML a lone carriage return ends a line too.
	data = bytes.ReplaceAll(bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	marked := false
	data = namespaceAction.ReplaceAllFunc(data, func(action []byte) []byte {
		marked = true
		return []byte(markPrefix + hex.EncodeToString(action) + "Z")
	})
	read, err := manifest.Read(bytes.NewReader(data), file)
	if err != nil {
		return nil, err
	}
	documents := make([]Document, len(read))
	crossplane := false
	for i, d := range read {
		documents[i].Document = d
		if marked {
			documents[i].Object = mapStrings(d.Object, unmark).(map[string]any)
			crossplane = crossplane || isCrossplane(manifest.RefOf(d.Object).Group)
		}
	}
	for i := 0; marked && !crossplane && i < len(read); i++ {
		documents[i].template = read[i].Object
	}
	return documents, nil
}

func unmark(s string) string {
	return namespaceMark.ReplaceAllStringFunc(s, func(mark string) string {
		action, _ := hex.DecodeString(mark[len(markPrefix) : len(mark)-1]) // The pattern allows only pairs of digits.
		return string(action)
	})
}
