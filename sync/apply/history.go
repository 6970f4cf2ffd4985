package apply

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/cache"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/sync/problem"
)

const (
	// An object that needs more than freeRepairs repairs, each within calm of the last, is being fought over.
	freeRepairs = 8
	calm        = 10 * time.Second
	// In a fight, the pause between repairs doubles from a second up to maxPause.
	maxPause = 2 * time.Minute
	// memory is how long an object's trouble is remembered.
	memory = 10 * time.Minute
)

var repairs = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
	Name: "hubsync_drift_repairs_total",
	Help: "Objects that were applied again because someone changed or deleted them.",
}, []string{"kind"})

// History remembers recent trouble with objects, so that it is not repeated at full speed.
type History struct{ records *cache.Expiring }

// NewHistory returns an empty history.
func NewHistory() *History { return &History{records: cache.NewExpiring()} }

type historyKey struct {
	owner string
	id    manifest.ID
}

// record is the trouble with one object. Objects that have had none are not stored, unless they are shared.
type record struct {
	history *History
	key     historyKey

	failures int
	// refused is the server's lasting answer to refusedDigest on the object refusedUID.
	refused       *problem.Problem
	refusedDigest string
	refusedUID    types.UID
	refusedAt     time.Time

	repairs    int
	repairedAt time.Time
	fight      *problem.Problem
	// shared is the digest of what Share last sent.
	shared string
}

func (h *History) of(t Target) *record {
	key := historyKey{t.Owner, t.Ref.ID()}
	if stored, ok := h.records.Get(key); ok {
		r := stored.(record)
		return &r
	}
	return &record{history: h, key: key}
}

func (h *History) forget(owner string, id manifest.ID) { h.records.Delete(historyKey{owner, id}) }

func (r *record) save() { r.history.records.Set(r.key, *r, memory) }

func uidOf(live *kube.Object) types.UID {
	if live == nil {
		return ""
	}
	return live.UID
}

// refusal repeats the server's answer to this very request, if that still stands.
func (r *record) refusal(in *Intent, live *kube.Object) error {
	if r.refused == nil || r.refusedDigest != in.Digest || r.refusedUID != uidOf(live) {
		return nil
	}
	if r.refused.Retry == 0 {
		r.save()
		return r.refused
	}
	if left := r.refused.Retry - time.Since(r.refusedAt); left > 0 {
		return r.refused.After(left)
	}
	return nil
}

// failed explains an error, and has it retried the later the more often it has happened.
func (r *record) failed(ref manifest.Ref, in *Intent, live *kube.Object, cause error) error {
	err := Explain(ref, cause)
	p, ok := errors.AsType[*problem.Problem](err)
	if !ok {
		return err
	}
	r.failures++
	if p.Retry > 0 {
		p = p.After(min(p.Retry, p.Retry/128<<min(r.failures, 8)))
	}
	if in != nil && permanent(cause) {
		r.refused, r.refusedDigest, r.refusedUID, r.refusedAt = p, in.Digest, uidOf(live), time.Now()
	}
	r.save()
	return p
}

func (r *record) pause() time.Duration {
	if r.repairs < freeRepairs {
		return 0
	}
	return min(time.Second<<min(r.repairs-freeRepairs, 10), maxPause)
}

// contested reports whether the last repair was recent enough to have been undone by a program.
func (r *record) contested() bool {
	return r.repairs > 1 && time.Since(r.repairedAt) < r.pause()+calm
}

// backoff holds back a repair while a fight's pause lasts.
func (r *record) backoff() error {
	if left := r.pause() - time.Since(r.repairedAt); left > 0 {
		return r.fight.After(left)
	}
	return nil
}

// repaired counts a repair of a field, or without one of a deleted object.
func (r *record) repaired(ctx context.Context, ref manifest.Ref, field, manager string) {
	repairs.WithLabelValues(ref.Kind).Inc()
	logr.FromContextOrDiscard(ctx).Info("Repaired drift", "object", ref.String(), "field", field, "changedBy", manager)
	if time.Since(r.repairedAt) > r.pause()+calm {
		r.repairs = 0
	}
	r.repairs, r.repairedAt = r.repairs+1, time.Now()
	what := fmt.Sprintf("the manager %q keeps changing %s of %s; add the field to ignoreFields, or stop that manager", manager, field, ref)
	if field == "" {
		what = fmt.Sprintf("something keeps deleting %s; find it in the cluster's audit log", ref)
	} else if manager == "" {
		what = fmt.Sprintf("something keeps removing %s from %s; add the field to ignoreFields, or stop what removes it", field, ref)
	}
	r.fight = problem.New(v1alpha1.ReasonFieldFight, "%s", what)
	r.save()
}

// succeeded forgets failures. It goes on reporting a fight until that has calmed down.
func (r *record) succeeded() error {
	if r.failures > 0 {
		r.failures, r.refused = 0, nil
		r.save()
	}
	if left := calm - time.Since(r.repairedAt); r.repairs > freeRepairs && left > 0 {
		return r.fight.After(left)
	}
	return nil
}
