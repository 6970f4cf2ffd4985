package watch

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/rest"

	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/sync/problem"
)

var configMaps = kube.Selection{GVK: manifest.ConfigMapKind}

// serve returns a cache on a server that serves ConfigMaps with these two handlers.
func serve(t *testing.T, list, watch http.HandlerFunc) *Cache {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/api/v1":
			fmt.Fprint(w, `{"groupVersion":"v1","resources":[{"name":"configmaps","kind":"ConfigMap","namespaced":true}]}`)
		case r.URL.Query().Has("watch"):
			watch(w, r)
		default:
			list(w, r)
		}
	}))
	t.Cleanup(server.Close)
	client, err := kube.NewClient(&rest.Config{Host: server.URL})
	if err != nil {
		t.Fatal(err)
	}
	return NewCache(t.Context(), client)
}

const listOfOne = `{"metadata":{"resourceVersion":"1"},"items":[{"metadata":{"name":"a","uid":"a","resourceVersion":"1"}}]}`

func TestFailedListIsNotEmpty(t *testing.T) {
	var lists atomic.Int64
	cache := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		if lists.Add(1) > 1 {
			http.Error(w, "away", http.StatusInternalServerError)
			return
		}
		fmt.Fprint(w, listOfOne)
	}, func(http.ResponseWriter, *http.Request) {})
	states := make(chan struct{}, 2)
	store, _ := cache.Subscribe(configMaps, Handler{State: func() { states <- struct{}{} }})
	<-states
	<-states
	if store.Err() == nil || store.Get("", "a") == nil {
		t.Errorf("after a failed list the error is %v, and the store has %v", store.Err(), store.List())
	}
}

func TestEndlessWatchIsCutOff(t *testing.T) {
	ended := make(chan struct{})
	var lists atomic.Int64
	cache := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if lists.Add(1) > 1 {
			close(ended)
			<-r.Context().Done()
		}
		fmt.Fprint(w, listOfOne)
	}, func(w http.ResponseWriter, r *http.Request) {
		for i := 2; r.Context().Err() == nil; i++ {
			fmt.Fprintf(w, `{"type":"ADDED","object":{"metadata":{"name":"n%d","resourceVersion":"%[1]d"},"data":%q}}`, i, strings.Repeat("x", 1000))
		}
	})
	cache.Client.Limits.Bytes = 100_000
	store, _ := cache.Subscribe(configMaps, Handler{})
	<-ended
	if n := len(store.List()); n < 50 || n > 100 {
		t.Errorf("the store has %d objects of 1 kB, with a limit of 100 kB", n)
	}
}

func TestHoldsWakeFollowersAndLetGo(t *testing.T) {
	stopped := make(chan struct{})
	asked := make(chan struct{})
	cache := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		close(asked)
		<-r.Context().Done()
		close(stopped)
	}, nil)
	var woken []string
	holds := NewHolds(cache, func(k string) { woken = append(woken, k) }, nil)
	follow := func(k, name string, end func(*Pass[string])) *Store {
		pass := holds.Begin(k)
		defer end(pass)
		store, err := pass.Follow(configMaps, "", name)
		if !errors.Is(err, problem.ErrPending) {
			t.Fatalf("before the first list the error is %v", err)
		}
		return store
	}
	store := follow("first", "a", (*Pass[string]).End)
	follow("first", "b", (*Pass[string]).End)
	follow("second", "c", (*Pass[string]).End)
	follow("second", "d", (*Pass[string]).Keep)
	for i, name := range []string{"a", "b", "c", "d"} {
		store.Wrote(objectAt(t, name, i, i+1, ""))
	}
	if got := strings.Join(woken, " "); got != "first second second" {
		t.Errorf("woken: %s", got)
	}
	<-asked
	holds.Release("first")
	holds.Release("second")
	<-stopped
	if len(holds.taken)+len(holds.watches)+len(cache.running) > 0 {
		t.Errorf("something is still held: %v, %v, %v", holds.taken, holds.watches, cache.running)
	}
}
