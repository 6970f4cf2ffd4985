// Command image packs static binaries into a multi-platform container image. It needs no daemon and no base image.
//
//	image -name NAME:TAG [-layout DIR] [-archive FILE] [-push] ARCH=BINARY...
package main

import (
	"archive/tar"
	"bytes"
	"encoding/pem"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"runtime"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

const (
	entrypoint = "/hubsync"
	user       = "65532:65532"
	rootsFile  = "/etc/ssl/certs/ca-certificates.crt"
)

type options struct {
	name, layout, archive string
	push                  bool
}

func main() {
	log.SetFlags(0)
	var o options
	flag.StringVar(&o.name, "name", "", "name and tag of the image")
	flag.StringVar(&o.layout, "layout", "", "folder to write all platforms to, as an OCI layout")
	flag.StringVar(&o.archive, "archive", "", "file to write this machine's platform to, for docker load and kind load")
	flag.BoolVar(&o.push, "push", false, "push all platforms, with the credentials of docker login")
	flag.Parse()
	if err := run(o, flag.Args()); err != nil {
		log.Fatal("image: ", err)
	}
}

func run(o options, binaries []string) error {
	tag, err := name.NewTag(o.name)
	if err != nil {
		return fmt.Errorf("-name: %w", err)
	}
	if len(binaries) == 0 {
		return errors.New("name at least one ARCH=BINARY")
	}
	index := mutate.IndexMediaType(empty.Index, types.OCIImageIndex)
	for _, argument := range binaries {
		arch, binary, ok := strings.Cut(argument, "=")
		if !ok {
			return fmt.Errorf("%q is not ARCH=BINARY", argument)
		}
		image, err := build(arch, binary, tag.TagStr())
		if err != nil {
			return err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: arch}}})
		if o.archive != "" && arch == runtime.GOARCH {
			if err := tarball.WriteToFile(o.archive, tag, image); err != nil {
				return err
			}
		}
	}
	if o.layout != "" {
		path, err := layout.Write(o.layout, empty.Index)
		if err != nil {
			return err
		}
		if err := path.AppendIndex(index, layout.WithAnnotations(map[string]string{"org.opencontainers.image.ref.name": tag.TagStr()})); err != nil {
			return err
		}
	}
	if o.push {
		if err := remote.WriteIndex(tag, index, remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
			return err
		}
	}
	digest, err := index.Digest()
	if err == nil {
		fmt.Printf("%s@%s\n", o.name, digest)
	}
	return err
}

// build returns one platform's image. It holds no dates, so the same binary gives the same digest.
func build(arch, binary, version string) (v1.Image, error) {
	program, err := os.ReadFile(binary)
	if err != nil {
		return nil, err
	}
	var files bytes.Buffer
	archive := tar.NewWriter(&files)
	for _, dir := range []string{"etc/", "etc/ssl/", "etc/ssl/certs/"} {
		err = errors.Join(err, archive.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: dir, Mode: 0o755}))
	}
	if err := errors.Join(err, add(archive, rootsFile, 0o644, roots()), add(archive, entrypoint, 0o755, program), archive.Close()); err != nil {
		return nil, err
	}
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(files.Bytes())), nil },
		tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
	if err != nil {
		return nil, err
	}
	image, err := mutate.ConfigFile(mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON), &v1.ConfigFile{
		OS: "linux", Architecture: arch, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{Entrypoint: []string{entrypoint}, User: user, Labels: map[string]string{
			"org.opencontainers.image.title":    "hubsync",
			"org.opencontainers.image.version":  version,
			"org.opencontainers.image.licenses": "Apache-2.0",
		}},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(image, layer)
}

func add(archive *tar.Writer, path string, mode int64, content []byte) error {
	if err := archive.WriteHeader(&tar.Header{Name: strings.TrimPrefix(path, "/"), Mode: mode, Size: int64(len(content))}); err != nil {
		return err
	}
	_, err := archive.Write(content)
	return err
}

// roots are the public certificate authorities, for API servers whose kubeconfig names none.
// Those that are trusted only with a constraint are left out, as a PEM file cannot state it.
func roots() (text []byte) {
	for root := range bundle.Roots() {
		if root.Constraint == nil {
			text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return text
}
