package members

import (
	"context"
	"errors"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/multicluster-runtime/pkg/multicluster"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/deliver"
	"hubsync.dev/hubsync/sync/problem"
	"hubsync.dev/hubsync/sync/work"
)

const (
	probeInterval = 5 * time.Second
	probeTimeout  = 8 * time.Second
	// retryInterval follows a first failure, and pendingInterval an answer that is on its way.
	retryInterval   = time.Second
	pendingInterval = 50 * time.Millisecond
)

// connection is what differs between the modes.
type connection interface {
	// identify says which cluster this is.
	identify(ctx context.Context) (deliver.Facts, error)
	// check tells whether the cluster, which has been admitted, is healthy.
	check(ctx context.Context) error
	// open returns the cluster to engage until ctx ends.
	open(ctx context.Context, facts deliver.Facts) (deliver.Member, error)
	// leave gives up the cluster for good.
	leave(ctx context.Context)
}

// session looks after one member for as long as its mode and credentials stay the same.
type session struct {
	provider    *Provider
	name        string
	fingerprint string
	connection  connection
	cancel      context.CancelFunc
	done        chan struct{}
	poked       work.Signal

	// disengage is set while the member is engaged, as the cluster engagedID.
	disengage context.CancelFunc
	engagedID string
	failures  int
}

// start replaces a member's session, unless it has one with this fingerprint.
func (p *Provider) start(name, fingerprint string, connect func() (connection, error)) error {
	p.mu.Lock()
	old := p.sessions[name]
	p.mu.Unlock()
	if old != nil && old.fingerprint == fingerprint {
		return nil
	}
	c, err := connect()
	_, toAgent := c.(*agentConnection)
	p.stop(name, toAgent)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(logr.NewContext(p.ctx, logr.FromContextOrDiscard(p.ctx).WithValues("member", name)))
	s := &session{provider: p, name: name, fingerprint: fingerprint, connection: c, cancel: cancel, done: make(chan struct{}), poked: work.NewSignal()}
	p.mu.Lock()
	p.sessions[name] = s
	p.mu.Unlock()
	go s.run(ctx)
	return nil
}

// stop ends a member's session, which is quick as all its requests are cancelled.
func (p *Provider) stop(name string, forGood bool) {
	p.mu.Lock()
	s := p.sessions[name]
	delete(p.sessions, name)
	p.mu.Unlock()
	if s == nil {
		return
	}
	s.cancel()
	<-s.done
	if forGood {
		go s.connection.leave(p.ctx)
	}
}

// poke has the member probed now.
func (s *session) poke() {
	if s != nil {
		s.poked.Poke()
	}
}

func (s *session) run(ctx context.Context) {
	defer close(s.done)
	defer s.release()
	for ctx.Err() == nil {
		wait := s.probe(ctx)
		select {
		case <-ctx.Done():
		case <-s.poked:
		case <-time.After(wait):
		}
	}
}

// probe checks on the member, engages or disengages it, and returns when to do so again.
func (s *session) probe(ctx context.Context) time.Duration {
	facts, err := s.examine(ctx)
	fault := explain(err)
	// An agent that has fallen silent stays engaged, so that it finds today's orders when it returns.
	if err == nil || fault.Reason == v1alpha1.ReasonNoHeartbeat && facts.ID != "" {
		if engageErr := s.engage(ctx, facts); engageErr != nil {
			err, fault = engageErr, explain(engageErr)
		}
	}
	switch {
	case ctx.Err() != nil:
		return 0
	case errors.Is(err, problem.ErrPending):
		return pendingInterval
	case err == nil:
		s.failures = 0
		s.provider.setHealth(s.name, facts, nil)
		return probeInterval
	}
	// One lost probe is no reason to drop every watch.
	if s.failures++; s.failures == 1 && s.disengage != nil && fault.Reason == v1alpha1.ReasonUnreachable {
		return retryInterval
	}
	s.provider.setHealth(s.name, facts, fault)
	if fault.Reason != v1alpha1.ReasonNoHeartbeat {
		s.release()
	}
	return min(time.Duration(s.failures)*retryInterval, probeInterval)
}

// examine returns the facts only of a cluster that is admitted.
func (s *session) examine(ctx context.Context) (deliver.Facts, error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	facts, err := s.connection.identify(ctx)
	if err == nil {
		err = s.provider.admit(s.name, facts.ID)
	}
	if err != nil {
		return deliver.Facts{}, err
	}
	return facts, s.connection.check(ctx)
}

func explain(err error) *problem.Problem {
	if p, ok := errors.AsType[*problem.Problem](err); ok || err == nil {
		return p
	}
	switch {
	case apierrors.IsUnauthorized(err):
		return problem.New(v1alpha1.ReasonUnauthorized, `the member refuses the credential in spec.secretRef; replace it, or run "hubsync join" again`)
	case apierrors.IsForbidden(err):
		return problem.New(v1alpha1.ReasonUnauthorized, "the credential in spec.secretRef lacks rights on the member: %v", err)
	case errors.Is(err, context.DeadlineExceeded):
		return problem.New(v1alpha1.ReasonUnreachable, "the member gave no answer in %s; check its API server and the network", probeTimeout)
	}
	return problem.New(v1alpha1.ReasonUnreachable, "the member cannot be reached: %s; check its API server, and the address in spec.secretRef", problem.Steady(err))
}

func (s *session) engage(ctx context.Context, facts deliver.Facts) error {
	pushed, _ := s.provider.engagement(s.name)
	if s.disengage != nil && s.engagedID == facts.ID && (pushed == nil || !pushed.spent.Load()) {
		return nil
	}
	s.release()
	ctx, cancel := context.WithCancel(ctx)
	member, err := s.connection.open(ctx, facts)
	if err == nil {
		err = s.provider.aware.Engage(ctx, multicluster.ClusterName(s.name), member)
	}
	if err != nil {
		cancel()
		return err
	}
	s.disengage, s.engagedID = cancel, facts.ID
	s.provider.mu.Lock()
	defer s.provider.mu.Unlock()
	s.provider.engaged[s.name] = member
	s.provider.Shares.Refresh()
	return nil
}

func (s *session) release() {
	if s.disengage == nil {
		return
	}
	s.disengage()
	s.disengage = nil
	s.provider.mu.Lock()
	defer s.provider.mu.Unlock()
	delete(s.provider.engaged, s.name)
	s.provider.Shares.Refresh()
}
