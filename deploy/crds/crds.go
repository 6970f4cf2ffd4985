// Package crds embeds the generated CustomResourceDefinitions of hubsync's own kinds.
package crds

import "embed"

// Files holds one file for each kind, named hubsync.dev_<plural>.yaml.
//
//go:embed *.yaml
var Files embed.FS
