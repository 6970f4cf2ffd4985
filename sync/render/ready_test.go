package render_test

import (
	"strings"
	"testing"
)

func TestReady(t *testing.T) {
	const (
		deployment = `apiVersion: apps/v1, kind: Deployment`
		job        = `apiVersion: batch/v1, kind: Job`
		custom     = `apiVersion: example.org/v1, kind: Thing`
		isReady    = `conditions: [{type: Ready, status: "True"}]`
		available  = `replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1, conditions: [{type: Available, status: "True"}]`
		nested     = `metadata: {annotations: {hubsync.dev/digest: new}}, spec: {hubsync: {revision: r}}`
	)
	for _, c := range []struct{ kind, fields, live, want string }{
		{kind: `apiVersion: v1, kind: ConfigMap`},
		{kind: `apiVersion: rbac.authorization.k8s.io/v1, kind: Role`},
		{kind: deployment, fields: `readinessChecks: [{type: None}]`},
		{kind: deployment, live: `metadata: {generation: 1}`, want: "Replicas: 0/1"},
		{kind: deployment, live: `metadata: {generation: 1}, status: {observedGeneration: 1, ` + available + `}`},
		{kind: deployment, live: `metadata: {generation: 2}, status: {observedGeneration: 1, ` + available + `}`, want: "has not seen generation 2"},
		{kind: job, live: `status: {active: 1, startTime: "2020-01-01T00:00:00Z"}`, want: "has not completed"},
		{kind: job, live: `status: {conditions: [{type: Failed, status: "True", reason: BackoffLimitExceeded}]}`, want: "has failed: BackoffLimitExceeded"},
		{kind: custom, live: `spec: {}`},
		{kind: custom, live: `metadata: {deletionTimestamp: "2020-01-01T00:00:00Z"}`, want: "is being deleted"},
		{kind: custom, live: `status: {conditions: [{type: Ready, status: "False", message: no disk}]}`, want: "no disk"},
		{kind: custom, live: `metadata: {generation: 2}, status: {conditions: [{type: Ready, status: "True", observedGeneration: 1}]}`, want: "generation 2"},
		{kind: custom, live: `spec: {forProvider: {}}`, want: "has no Ready condition"},
		{kind: custom, live: `spec: {forProvider: {}}, status: {conditions: [{type: Synced, status: "False", message: denied}]}`, want: "Synced is False: denied"},
		{kind: custom, live: `spec: {forProvider: {}}, status: {` + isReady + `}`},
		{kind: custom, live: nested + `, status: {hubsync: {digest: old}, ` + isReady + `}`, want: "latest spec"},
		{kind: custom, live: nested + `, status: {hubsync: {digest: new}}`, want: "has no Ready condition"},
		{kind: custom, live: nested + `, status: {hubsync: {digest: new}, ` + isReady + `}`},
		{kind: job, fields: `readinessChecks: [{type: NonEmpty, fieldPath: status.active}]`, live: `status: {active: 1}`},
		{kind: custom, fields: `readinessChecks: [{type: NonEmpty, fieldPath: status.id}]`, live: `spec: {}`, want: "status.id is not set"},
		{kind: custom, fields: `readyWhen: self.status.size == spec.replicas`, live: `spec: {}`, want: "self.status is not set yet"},
		{kind: custom, fields: `readyWhen: self.status.size == spec.replicas`, live: `status: {size: 1}`, want: "is false"},
		{kind: custom, fields: `forEach: "[2]", readyWhen: "${self.status.size == item}"`, live: `status: {size: 2}`},
		{kind: job, fields: `readyWhen: "true"`, live: `status: {active: 1}`, want: "has not completed"},
		{kind: `apiVersion: v1, kind: Secret`, fields: `readyWhen: "timestamp(self.data.a) > timestamp(0)"`, live: `data: {a: ` + marker + `}`, want: "withheld"},
	} {
		t.Run(c.kind+c.fields+c.live, func(t *testing.T) {
			o := mustRender(t, compile(t, `resources: [{name: a, template: {`+c.kind+`}, `+c.fields+`}]`), testInput(t)).Objects[0]
			ready, message := o.Ready(func() map[string]any {
				if c.live == "" {
					t.Error("read an object whose existence is enough")
				}
				return object(t, "{"+c.kind+", "+c.live+"}")
			})
			if ready != (c.want == "") || !strings.Contains(message, c.want) || strings.Contains(message, marker) {
				t.Errorf("got %t, %q; want %q", ready, message, c.want)
			}
		})
	}
}
