package main

import (
	"archive/tar"
	"crypto/x509"
	"errors"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/validate"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestEachPlatformRunsItsOwnBinary(t *testing.T) {
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	dir := t.TempDir()
	o := options{
		name:   strings.TrimPrefix(server.URL, "http://") + "/hubsync:v1",
		layout: filepath.Join(dir, "layout"), archive: filepath.Join(dir, "image.tar"), push: true,
	}
	arches := []string{runtime.GOARCH, "s390x"}
	var binaries []string
	for _, arch := range arches {
		must(t, os.WriteFile(filepath.Join(dir, arch), []byte("for "+arch), 0o600))
		binaries = append(binaries, arch+"="+filepath.Join(dir, arch))
	}
	must(t, run(o, binaries))

	tag, err := name.NewTag(o.name)
	must(t, err)
	for _, arch := range arches {
		image, err := remote.Image(tag, remote.WithPlatform(v1.Platform{OS: "linux", Architecture: arch}))
		must(t, err)
		check(t, image, arch)
	}
	image, err := tarball.ImageFromPath(o.archive, &tag)
	must(t, err)
	check(t, image, runtime.GOARCH)
	index, err := layout.ImageIndexFromPath(o.layout)
	must(t, err)
	must(t, validate.Index(index))
}

func check(t *testing.T, image v1.Image, arch string) {
	t.Helper()
	config, err := image.ConfigFile()
	must(t, err)
	if config.Architecture != arch || config.Config.User != "65532:65532" {
		t.Errorf("the image is for %s and user %q, want %s and 65532", config.Architecture, config.Config.User, arch)
	}
	contents, modes := map[string][]byte{}, map[string]int64{}
	for files := tar.NewReader(mutate.Extract(image)); ; {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		must(t, err)
		modes["/"+header.Name] = header.Mode
		contents["/"+header.Name], err = io.ReadAll(files)
		must(t, err)
	}
	if program := config.Config.Entrypoint[0]; string(contents[program]) != "for "+arch || modes[program]&0o001 == 0 {
		t.Errorf("the entrypoint %s holds %q with mode %o, want the executable for %s", program, contents[program], modes[program], arch)
	}
	if !x509.NewCertPool().AppendCertsFromPEM(contents[rootsFile]) {
		t.Error("the image has no root certificates")
	}
}
