package behaviour

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/kube"
	. "hubsync.dev/hubsync/test/testbed"
)

// TestStatusAheadOfTheComposite holds back, and then refuses, the writes of a composite's status.
func TestStatusAheadOfTheComposite(t *testing.T) {
	stage.Alone(t, func(s *Scenario) {
		s.Compose(oneMap + `status: {s: {seen: "${resources.map.metadata.?annotations.seen.orValue('nothing')}"}}`)
		s.Claim("p: {a: one}")
		s.Hub.Wait(Claim, Ready, `self.status.s.seen == "nothing"`)
		s.A.Wait(s.Composite(Claim), Ready)

		refuse := make(chan struct{})
		s.A.Proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if !strings.HasSuffix(r.URL.Path, "/status") {
				next.ServeHTTP(w, r)
				return
			}
			select {
			case <-refuse:
			case <-r.Context().Done():
			}
			http.Error(w, "refused", http.StatusInternalServerError)
		})
		s.A.Patch(ConfigMap("it"), "metadata: {annotations: {seen: news}}")
		s.Hub.Wait(Claim, Ready, `self.status.s.seen == "news"`)
		s.A.Is(s.Composite(Claim), `self.status.s.seen == "nothing"`)

		// What the member will not store does not stand on the claim.
		close(refuse)
		s.Hub.Wait(Claim, `self.status.s.seen == "nothing"`)

		s.A.Proxy.Intercept(nil)
		s.Hub.Wait(Claim, Ready, `self.status.s.seen == "news"`)
		s.A.Wait(s.Composite(Claim), `self.status.s.seen == "news"`, `self.status.hubsync.inventory.size() == 1`)
	})
}

// loseStatuses lets A's composer write no status, and delete nothing, while during runs. Then it has it start afresh.
func loseStatuses(s *Scenario, during func()) {
	s.A.Proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.HasSuffix(r.URL.Path, "/status") || r.Method == http.MethodDelete {
			panic(http.ErrAbortHandler)
		}
		next.ServeHTTP(w, r)
	})
	during()
	s.Hub.Kill()
	s.A.Kill()
	s.Recover()
}

func TestLostStatusLetsNoConditionPrune(t *testing.T) {
	stage.Alone(t, func(s *Scenario) {
		s.Compose(oneMap + `- name: gated
  when: "!has(resources.map.metadata.annotations.closed)"
  template: {apiVersion: v1, kind: ConfigMap, metadata: {name: gated}}`)
		var gated *kube.Object
		loseStatuses(s, func() {
			s.Claim("p: {a: one}")
			gated = s.A.Wait(ConfigMap("gated"))
			s.A.Patch(ConfigMap("it"), "metadata: {annotations: {closed: now}}")
		})
		s.Hub.Wait(Claim, Ready)
		s.A.Is(ConfigMap("gated"), Same(gated))
		s.Hub.Delete(Claim)
		s.A.WaitGone(ConfigMap("gated"))
	})
}

func TestEditUndoneWithNoStatusLeaksNothing(t *testing.T) {
	stage.Alone(t, func(s *Scenario) {
		const role = "rbac.authorization.k8s.io/v1/Role/$NS/brief"
		s.Compose(oneMap)
		s.Claim("p: {a: one}")
		before := s.A.Wait(s.Composite(Claim), Ready)
		loseStatuses(s, func() {
			s.Compose(oneMap + "- {name: brief, template: {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: brief}}}")
			s.A.Wait(role)
			s.Compose(oneMap)
			s.A.Wait(s.Composite(Claim), fmt.Sprintf("self.metadata.annotations[%q] == %q", v1alpha1.AnnotationDigest, before.Digest()))
		})
		s.A.WaitGone(role)
	})
}

func TestBrokenFormerKindHoldsNothingUp(t *testing.T) {
	stage.Alone(t, func(s *Scenario) {
		const role = "rbac.authorization.k8s.io/v1/Role/$NS/former"
		s.Compose(oneMap + "- {name: former, template: {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: former}}}")
		s.Claim("p: {a: one}")
		s.A.Wait(role)
		s.Compose(oneMap)
		s.A.WaitGone(role)
		s.A.Wait(s.Composite(Claim), Ready, `self.status.hubsync.digest == self.metadata.annotations["hubsync.dev/digest"]`)

		s.Hub.Kill()
		s.A.Kill()
		s.A.Proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if strings.HasSuffix(r.URL.Path, "/roles") {
				http.Error(w, "refused", http.StatusForbidden)
				return
			}
			next.ServeHTTP(w, r)
		})
		s.A.Patch(ConfigMap("it"), "data: {a: drifted}")
		s.Revive()
		s.A.Wait(ConfigMap("it"), `self.data.a == "one"`)
		s.Hub.Holds(Claim, Ready)
	})
}
