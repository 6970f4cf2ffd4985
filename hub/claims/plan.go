package claims

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/hub/members"
	"hubsync.dev/hubsync/sync/deliver"
	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/sync/problem"
	"hubsync.dev/hubsync/sync/work"
)

// intention is what the hub wants for one claim or template. It is never changed once published.
type intention struct {
	uid        types.UID
	generation int64
	deleting   bool
	fleet      *members.Fleet
	composite  manifest.ID
	// revisions names those that must be kept for it.
	revisions []string
	// unrolled lists the sources whose latest revision it took, as they had no rollout.
	unrolled []v1alpha1.Source
	// authored stands for what its author wrote, and edited is when that last changed. Only a claim under a rollout has them.
	authored string
	edited   time.Time
	required bool
	// departing is true while some member is being left, which its answers move on.
	departing bool

	// fault stops delivery. warning does not: the last good revision is still delivered.
	fault, warning *problem.Problem
	// rollout is set while some members of a template do not have its present content.
	rollout *problem.Problem
	// short is set if the placement cannot be met.
	short *problem.Problem
	// waiting are the members that are asked for and cannot take it yet.
	waiting map[string]*problem.Problem
	targets map[string]*target

	// connection names the claim's connection Secret, and connectionKeys limits its keys.
	connection     string
	connectionKeys []string
}

// target is what one member is to do.
type target struct {
	bundle *deliver.Bundle
	// key changes with all that the bundle asks for.
	key      string
	revision string
	// releases holds what it has of each source that is rolled out, and fault why it cannot be given that.
	releases map[v1alpha1.Source]v1alpha1.Release
	fault    *problem.Problem
	withheld bool
	// chosen is false for a member that is being left. Then stay says why it has not been yet, and held is the id of its removal.
	chosen bool
	stay   *problem.Problem
	held   string
}

// plan joins an intention with the members' answers.
type plan struct {
	mu sync.Mutex
	*intention
	answers map[string]outcome
	// changed is when a member was last asked for something new, due since when a status has been waiting,
	// and written when the last one was.
	changed, due, written time.Time
	// drafted is when a status was last worked out.
	drafted time.Time
	// urgent is true if the members were last asked for an edit of this very object.
	urgent bool
	// rescan asks for a look at every member, as one shows a composite that is not recorded.
	rescan bool
	// specRefused is the generation whose spec the API server would not let us fill in.
	specRefused int64
	// health is that of the last status that was worked out.
	health health
}

// outcome is a member's answer to the target with this key.
type outcome struct {
	key string
	deliver.Answer
	fault *problem.Problem
}

// answer returns a member's answer to its present target.
func (p *plan) answer(member string) (outcome, bool) {
	o, ok := p.answers[member]
	t := p.targets[member]
	return o, ok && t != nil && o.key == t.key
}

// snapshot returns the intention and the present answers.
func (p *plan) snapshot() (*intention, map[string]outcome) {
	if p == nil {
		return &intention{}, nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	answers := make(map[string]outcome, len(p.answers))
	for member := range p.answers {
		if o, ok := p.answer(member); ok {
			answers[member] = o
		}
	}
	return p.intention, answers
}

func (p *plan) target(member string) *target {
	if p == nil {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.targets[member]
}

func (p *plan) isUrgent() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.urgent
}

// publish makes an intention the present one, and sets the members to work on what is new in it.
func (c *Controller) publish(id manifest.ID, next *intention) *plan {
	c.mu.Lock()
	p := c.plans[id]
	if p == nil {
		p = &plan{intention: &intention{}, answers: map[string]outcome{}}
		c.plans[id] = p
	}
	c.mu.Unlock()

	p.mu.Lock()
	old := p.intention
	p.intention = next
	var changed []string
	for member, t := range next.targets {
		next.departing = next.departing || !t.chosen
		if was := old.targets[member]; was == nil || was.key != t.key {
			changed = append(changed, member)
			delete(p.answers, member) // or it would count again if the same were asked later
		}
	}
	for member := range old.targets {
		if next.targets[member] == nil {
			changed = append(changed, member)
			delete(p.answers, member)
		}
	}
	priority := work.Background
	switch {
	case old.uid == next.uid && old.generation != next.generation && !next.deleting:
		priority = work.Urgent
	case old.generation != next.generation:
		priority = work.Normal
	}
	if len(changed) > 0 || old.uid != next.uid || old.generation != next.generation {
		p.changed, p.urgent = time.Now(), priority == work.Urgent
	}
	p.mu.Unlock()

	for _, member := range changed {
		if l := c.linkTo(member); l != nil {
			l.queue.Add(id, priority)
		}
	}
	if (old.required || next.required) && (old.fleet != next.fleet || old.required != next.required || len(changed) > 0) {
		c.Refresh()
	}
	c.statuses.Wake(id)
	return p
}

// drop forgets an object that is gone. What it still has on members stays there, as orphans.
func (c *Controller) drop(id manifest.ID) {
	c.holds.Release(id)
	if c.planOf(id) == nil {
		return
	}
	c.publish(id, &intention{})
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.plans, id)
}

func orderKey(order v1alpha1.Order) string {
	key := string(order.Action) + "/" + order.Approved
	if order.Paused {
		key += "/paused"
	}
	return key
}
