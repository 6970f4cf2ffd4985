package behaviour

import (
	"net/http"
	"strings"
	"testing"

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
