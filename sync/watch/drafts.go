package watch

import (
	"slices"

	"hubsync.dev/hubsync/sync/kube"
)

// A draft is a status that one subscriber is about to write, and that another may act on meanwhile.

func (s *Store) subscribers() []*Handler {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.handlers
}

// DraftsAreRead reports whether a subscriber listens for drafts.
func (s *Store) DraftsAreRead() bool {
	return slices.ContainsFunc(s.subscribers(), func(h *Handler) bool { return h.Drafted != nil })
}

// Drafted tells the subscribers that an object's draft has come, changed or gone.
func (s *Store) Drafted(o *kube.Object) {
	for _, h := range s.subscribers() {
		if h.Drafted != nil {
			h.Drafted(o)
		}
	}
}

// WithDraft returns an object as it will be once its draft, if it has one, is written.
func (s *Store) WithDraft(o *kube.Object) *kube.Object {
	for _, h := range s.subscribers() {
		if h.Draft == nil {
			continue
		}
		if status := h.Draft(o); status != nil {
			return o.WithStatus(status)
		}
	}
	// A draft that has been written since o was read must not be followed by the status before it.
	if current := s.Get(o.Namespace, o.Name); current != nil && current.UID == o.UID && current.Version() > o.Version() {
		return current
	}
	return o
}
