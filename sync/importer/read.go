package importer

import (
	"encoding/hex"
	"fmt"
	"io"
	"regexp"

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
)

// ReadPaths is manifest.ReadPaths for files that may be KubeSaw's templates.
func ReadPaths(paths []string, stdin io.Reader) ([]Document, error) {
	documents, err := manifest.ReadPathsWith(Read, paths, stdin)
	if err == nil && len(documents) == 0 && len(paths) == 1 {
		err = fmt.Errorf("%s holds no Kubernetes object", paths[0])
	}
	return documents, err
}

// Read is manifest.Read for a file that may be one of KubeSaw's templates.
func Read(r io.Reader, file string) ([]Document, error) {
	data, err := manifest.ReadText(r, file)
	if err != nil {
		return nil, err
	}
	marked := false
	data = namespaceAction.ReplaceAllFunc(data, func(action []byte) []byte {
		marked = true
		return []byte(markPrefix + hex.EncodeToString(action) + "Z")
	})
	read, err := manifest.Parse(data, file)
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
