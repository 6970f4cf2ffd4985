package manifest

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// ReadPaths reads files, the .yaml, .yml and .json files in and below folders, and stdin for "-".
// A file that is named twice is read once.
func ReadPaths(paths []string, stdin io.Reader) ([]Document, error) {
	return ReadPathsWith(Read, paths, stdin)
}

// ReadPathsWith is ReadPaths with another reader in the place of Read.
func ReadPathsWith[D any](read func(r io.Reader, file string) ([]D, error), paths []string, stdin io.Reader) ([]D, error) {
	var files []string
	for _, path := range paths {
		found, err := expand(path)
		if err != nil {
			return nil, err
		}
		files = append(files, found...)
	}
	var all []D
	seen := map[string]bool{}
	for _, file := range files {
		if seen[filepath.Clean(file)] {
			continue
		}
		seen[filepath.Clean(file)] = true
		documents, err := readFile(read, file, stdin)
		if err != nil {
			return nil, err
		}
		all = append(all, documents...)
	}
	return all, nil
}

func expand(path string) ([]string, error) {
	if path == "-" {
		return []string{path}, nil
	}
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		return []string{path}, nil
	}
	var files []string
	err = fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		switch hidden := name != "." && strings.HasPrefix(filepath.Base(name), "."); {
		case err != nil:
			return fmt.Errorf("%s: %w", path, err)
		case hidden && entry.IsDir():
			return fs.SkipDir
		case !hidden && !entry.IsDir() && slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name))):
			files = append(files, filepath.Join(path, name))
		}
		return nil
	})
	if err == nil && len(files) == 0 {
		err = fmt.Errorf("%s: the folder has no .yaml, .yml or .json file", path)
	}
	return files, err
}

func readFile[D any](read func(io.Reader, string) ([]D, error), file string, stdin io.Reader) ([]D, error) {
	if file == "-" {
		return read(stdin, "stdin")
	}
	f, err := os.Open(file)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return read(f, file)
}
