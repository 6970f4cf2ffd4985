package composer

import (
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"hubsync.dev/hubsync/sync/kube"
)

// echoes tells a pass's own writes, which need no further pass, from the changes of others.
// The watch may show a write before its reply has come, so that is known only at the end.
type echoes struct {
	mu             sync.Mutex
	written, heard map[version]bool
	ended          bool
}

type version struct {
	uid             types.UID
	resourceVersion string
}

func newEchoes() *echoes { return &echoes{written: map[version]bool{}, heard: map[version]bool{}} }

func (e *echoes) wrote(o *kube.Object) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.written[version{o.UID, o.ResourceVersion}] = true
}

// hear takes a change, unless the pass has ended.
func (e *echoes) hear(o *kube.Object) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	if !e.ended {
		e.heard[version{o.UID, o.ResourceVersion}] = true
	}
	return !e.ended
}

// end reports whether any change was heard, and whether one was not the pass's own.
func (e *echoes) end() (heard, foreign bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.ended = true
	for v := range e.heard {
		foreign = foreign || !e.written[v]
	}
	return len(e.heard) > 0, foreign
}
