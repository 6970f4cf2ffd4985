package faults

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"hubsync.dev/hubsync/test/testbed"
)

// detain keeps back the creations whose path has these words, and leaves their senders with no answer.
// Each is handed over as a function that lets it land, and returns the server's status code.
func detain(words string, detained chan<- func() int) testbed.Interceptor {
	return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		if r.Method != http.MethodPatch || !strings.Contains(r.URL.Path, words) || bytes.Contains(body, []byte(`"action":"Remove"`)) || strings.HasSuffix(r.URL.Path, "/status") {
			next.ServeHTTP(w, r)
			return
		}
		late := r.Clone(context.Background())
		select {
		case detained <- func() int {
			reply := httptest.NewRecorder()
			next.ServeHTTP(reply, late)
			return reply.Code
		}:
		default:
		}
		panic(http.ErrAbortHandler)
	}
}

func TestCreationThatLandsAfterTheClaimIsGone(t *testing.T) {
	f := newFleet(t)
	composition := f.compose(f.name("k"), blueprint{slots: []slot{{configMaps, "anchor"}}})
	f.put(f.name("stays"), owner{composition: composition, members: oneOfEach})
	f.converge()
	cases := []struct {
		cluster, resource, member string
	}{{cluster: pushA, resource: "xthings", member: pushA}, {cluster: agentA, resource: "xthings", member: agentA}, {cluster: "hub", resource: "deliveries", member: agentB}}
	for _, crash := range []bool{false, true} {
		var landings []func() int
		var names []string
		for i, c := range cases {
			name, detained := f.name("late%d-%t", i, crash), make(chan func() int, 1)
			f.Cluster(c.cluster).Proxy.Intercept(detain(c.resource+"/"+name, detained))
			f.put(name, owner{composition: composition, members: []string{c.member}})
			testbed.Eventually(t, func() error {
				if len(detained) == 0 {
					return fmt.Errorf("%s was not sent to %s", name, c.cluster)
				}
				return nil
			})
			landings, names = append(landings, <-detained), append(names, name)
		}
		if crash {
			f.killAll()
		}
		for _, name := range names {
			f.remove(name)
		}
		f.revive()
		f.converge()
		for i, land := range landings {
			f.Cluster(cases[i].cluster).Proxy.Intercept(nil)
			if code := land(); code != http.StatusCreated {
				t.Fatalf("the creation of %s got HTTP %d", names[i], code)
			}
		}
		f.converge()
	}
	f.clear()
}
