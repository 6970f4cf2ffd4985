package main

import (
	"bytes"
	"os"
	"strings"
	"testing"
)

// canary has a method that is called, and one that nothing can call but reflection.
type canary struct{}

func (canary) Called() string      { return "the text of a called method" }
func (canary) NeverCalled() string { return "the text of an unused method" }

var bird interface{ Called() string } = canary{}

// One reachable call of reflect's Method or MethodByName, as in text/template, makes the linker keep every exported method
// of every type. That adds 15 MB to the binary, and 8 MiB to the memory of each agent.
func TestLinkerDropsUnusedMethods(t *testing.T) {
	t.Logf("this binary links main, at %p", main)
	path, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	binary, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	called := bird.Called()
	if !bytes.Contains(binary, []byte(called)) {
		t.Fatal("the binary lacks the text of the method that is called, so this test can tell nothing")
	}
	if bytes.Contains(binary, []byte(strings.Replace(called, "a called", "an unused", 1))) {
		t.Error("the linker keeps unused methods; find the cause with: go build -ldflags=-dumpdep ./cmd/hubsync 2>&1 | grep ReflectMethod")
	}
}
