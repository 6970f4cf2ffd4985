package language

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"hubsync.dev/hubsync/sync/apply"
	"hubsync.dev/hubsync/sync/manifest"
	. "hubsync.dev/hubsync/test/testbed"
)

func exampleFile(s *Scenario, path string) []byte {
	s.T.Helper()
	data, err := os.ReadFile(filepath.Join("../../examples", path))
	Must(s.T, err)
	return data
}

func applyObject(s *Scenario, o map[string]any) {
	s.T.Helper()
	var text strings.Builder
	Must(s.T, manifest.WriteYAML(&text, o))
	s.Hub.Apply(text.String())
}

// applyExample applies files as they are, except that a claim or template becomes the test's own, and goes to these members if any are given.
func applyExample(s *Scenario, members []any, paths ...string) {
	s.T.Helper()
	for _, path := range paths {
		documents, err := manifest.Read(bytes.NewReader(exampleFile(s, path)), path)
		Must(s.T, err)
		o := documents[0].Object
		switch filepath.Base(path) {
		case "claim.yaml":
			o = apply.Set(o, "$NS", "metadata", "namespace")
		case "template.yaml":
			o = apply.Set(o, "$NS", "metadata", "name")
		default:
			applyObject(s, o)
			continue
		}
		if members != nil {
			o = apply.Set(o, map[string]any{"clusterNames": members}, "spec", "placement")
		}
		applyObject(s, o)
	}
}

func TestTenantExample(t *testing.T) {
	const (
		claim   = "example.org/v1/Tenant/$NS/payments"
		binding = "rbac.authorization.k8s.io/v1/RoleBinding/team-payments/"
		quota   = "v1/ResourceQuota/team-payments/compute"
	)
	inRegions(t, func(s *Scenario) {
		applyExample(s, []any{"$A", "$B"}, "tenant/registry-credentials.yaml", "tenant/definition.yaml", "tenant/composition.yaml", "tenant/claim.yaml")
		s.Hub.Wait(claim, Ready, `self.status.clusters.map(c, c.status["namespace"]) == ["team-payments", "team-payments"]`)
		credentials := textOf(s, s.Hub.Is("v1/Secret/hubsync-system/registry-credentials"), ".dockerconfigjson")
		for _, member := range []View{s.A, s.B} {
			member.Is(quota, `self.spec.hard["requests.cpu"] == "4"`)
			member.Is(binding+"admin:lead@example.org", `self.roleRef.name == "admin" && self.subjects[0].name == "lead@example.org"`)
			member.Is(binding + "view:auditor@example.org")
			member.Is("v1/Secret/team-payments/registry", `self.type == "kubernetes.io/dockerconfigjson"`, holdsText(".dockerconfigjson", credentials))
		}

		s.Hub.Patch(claim, "spec: {size: large, users: [{name: lead@example.org, role: edit}]}")
		s.Hub.Wait(claim, Ready)
		s.A.Is(quota, `self.spec.hard["requests.cpu"] == "32"`)
		if left := s.A.List("rbac.authorization.k8s.io/v1/RoleBinding", "team-payments"); len(left) != 1 || left[0].Name != "edit:lead@example.org" {
			s.T.Errorf("the bindings are %v", left)
		}

		home := s.A.Is("v1/Namespace//team-payments")
		s.Hub.Delete(claim)
		s.Hub.WaitGone(claim)
		s.A.Absent(binding + "edit:lead@example.org")
		s.A.Is("v1/Namespace//team-payments", Same(home))
	})
}

func TestDatabaseAndAppExamples(t *testing.T) {
	const (
		database, app = "example.org/v1/Database/$NS/orders", "example.org/v1/App/$NS/checkout"
		server        = "apps/v1/StatefulSet/$NS/orders-db"
		deployment    = "apps/v1/Deployment/$NS/checkout"
	)
	inRegions(t, func(s *Scenario) {
		applyExample(s, []any{"$B"}, "database/definition.yaml", "database/composition.yaml", "database/claim.yaml")
		applyExample(s, nil, "app/definition.yaml", "app/composition.yaml", "app/claim.yaml")
		s.Hub.Wait(app, Because("Ready", "Waiting", "Database orders"))
		rollOut(s.B, server)
		s.Hub.Wait(database, Ready, `self.status.host == "orders-db.$NS.svc"`)
		password := textOf(s, s.B.Is(secret("orders-db")), "POSTGRES_PASSWORD")
		s.Hub.Is(secret("orders-connection"), holdsText("password", password), `base64.decode(self.data.password).size() == 32`, holdsText("host", "orders-db.$NS.svc"), holdsText("port", "5432"))

		rollOut(s.B, deployment)
		s.Hub.Wait(app, Ready, `self.status.replicas == 2`)
		s.B.Is(deployment, `self.spec.template.spec.containers.all(c, c.env[0].value == "orders-db.$NS.svc" && c.envFrom[0].secretRef.name == "orders-db")`)
		s.B.Is("autoscaling/v2/HorizontalPodAutoscaler/$NS/checkout", `self.spec.scaleTargetRef.name == "checkout" && self.spec.maxReplicas == 10`)

		scale(s, s.B, deployment, 6)
		s.Hub.Patch(app, "spec: {image: next}")
		s.B.Wait(deployment, `self.spec.template.spec.containers[0].image == "next"`)
		rollOut(s.B, deployment)
		s.Hub.Wait(app, Ready, `self.status.replicas == 6`)

		s.Hub.Delete(database)
		s.Hub.Wait(database, Because("Ready", "InUse", "App checkout"))
		s.Hub.Delete(app)
		s.Hub.WaitGone(database)
		s.B.Absent(server)
		s.B.Absent(deployment)
	})
}

func TestFleetExample(t *testing.T) {
	const route, shipper = "logs.example.org/v1/LogRoute//default", "apps/v1/Deployment/log-shipper/log-shipper"
	inRegions(t, func(s *Scenario) {
		source := apply.Stub(s.Hub.Ref("v1/ConfigMap/hubsync-system/log-shipper"))
		applyObject(s, apply.Set(source, string(exampleFile(s, "fleet/upstream/install.yaml")), "data", "install.yaml"))
		applyExample(s, []any{"$A", "$B"}, "fleet/template.yaml")
		s.Hub.Wait(Template, Because("Ready", "NotReady", "Deployment"))
		s.A.Absent(route)
		rollOut(s.A, shipper)
		rollOut(s.B, shipper)
		s.Hub.Wait(Template, Ready)
		s.A.Is(route, `self.spec.endpoint == "https://logs.eu.example.org" && self.spec.retentionDays == 30 && self.spec.source == "$A"`)
		s.B.Is(route, `self.spec.endpoint == "https://logs.example.org" && self.spec.retentionDays == 90 && self.spec.source == "$B"`)
		s.B.Is(shipper, `self.spec.template.spec.containers[0].command[2].endsWith("${HOSTNAME}")`)
	})
}
