package language

import (
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	. "hubsync.dev/hubsync/test/testbed"
)

const onBoth = "placement: {clusterNames: [$A, $B]}"

func TestValuesAndInputs(t *testing.T) {
	inRegions(t, func(s *Scenario) {
		s.Compose(`
values: {disk: {class: standard, size: 1Gi}, debug: "on"}
overrides:
- {clusterSelector: {matchLabels: {region: eu}}, values: {disk: {class: encrypted}, debug: null}}
- {clusterSelector: {matchLabels: {side: a}}, values: {disk: {size: 5Gi}}}
inputs:
- {name: token, secretRef: {name: token, namespace: $NS}}
- {name: settings, configMapRef: {name: settings, namespace: $NS}}
resources:
- name: map
  template:
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: it}
    data: {disk: "${values.disk.class}/${values.disk.size}", debug: "${values.?debug}", zone: "${cluster.values.zone}", mode: "${inputs.settings.mode}"}
- name: copy
  template: {apiVersion: v1, kind: Secret, metadata: {name: copy}, stringData: "${inputs.token}"}`)
		s.Hub.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: $NS}, data: {mode: slow}}")
		s.Claim(onBoth)
		s.Hub.Wait(Claim, Because("Synced", "InputNotFound", "token"))
		s.Hub.Apply("{apiVersion: v1, kind: Secret, metadata: {name: token, namespace: $NS}, data: {text: b25l, binary.key: /wD+}}")
		s.Hub.Wait(Claim, Ready)
		s.A.Is(ConfigMap("it"), `self.data == {"disk": "encrypted/5Gi", "zone": "eu-1", "mode": "slow"}`)
		s.B.Is(ConfigMap("it"), `self.data == {"disk": "standard/1Gi", "zone": "us-1", "mode": "slow", "debug": "on"}`)
		s.B.Is(secret("copy"), `self.data == {"text": "b25l", "binary.key": "/wD+"}`)

		s.Hub.Patch(ConfigMap("settings"), "data: {mode: fast}")
		s.Hub.Patch(secret("token"), "data: {text: dHdv, binary.key: null}")
		for _, member := range []View{s.A, s.B} {
			member.Wait(ConfigMap("it"), `self.data.mode == "fast"`)
			member.Wait(secret("copy"), `self.data == {"text": "dHdv"}`)
		}

		s.Hub.Delete(secret("token"))
		s.Hub.Wait(Claim, Because("Synced", "InputNotFound", "token"))
		s.A.Holds(secret("copy"), `self.data == {"text": "dHdv"}`)
	})
}

func TestGeneratedValuesAreMadeOnce(t *testing.T) {
	const composition = `
resources:
- name: secret
  template: {apiVersion: v1, kind: Secret, metadata: {name: "${claim.name}"}, stringData: {password: "${generated.password}", v: "${spec.p.v}"}}
`
	inRegions(t, func(s *Scenario) {
		s.Compose(composition + "generated: [{name: password, length: 20}]")
		s.Claim("p: {v: one}\n" + onBoth)
		s.NamedClaim("other", "p: {v: one}")
		s.Hub.Wait(Claim, Ready)
		password := textOf(s, s.A.Is(secret("it")), "password")
		if other := textOf(s, s.A.Wait(secret("other")), "password"); len(password) != 20 || other == password {
			s.T.Fatalf("the passwords are %q and %q", password, other)
		}
		s.B.Is(secret("it"), holdsText("password", password))

		// It outlasts a new revision, and the loss of the member's copies.
		stored := "v1/Secret/hubsync-system/generated-" + s.Hub.Ref(s.Composite(Claim)).Name
		s.Compose(composition + "generated: [{name: password, length: 40}, {name: salt}]")
		s.Hub.Wait(stored, `has(self.data.salt)`, holdsText("password", password))
		s.A.Delete(strings.Replace(stored, "generated-", "strings-", 1))
		s.A.Delete(secret("it"))
		s.A.Wait(secret("it"), holdsText("password", password))

		backup := s.Hub.Get(stored).Content()
		s.Hub.Delete(stored)
		s.Hub.Wait(Claim, Because("Synced", "InputNotFound", "generated values", "restore"))
		s.Claim("p: {v: two}\n" + onBoth)
		s.Hub.Wait(Claim, Because("Synced", "InputNotFound", "generated values"))
		s.A.Holds(secret("it"), holdsText("password", password))
		s.Hub.Absent(stored)

		for _, field := range []string{"uid", "resourceVersion", "managedFields"} {
			delete(backup["metadata"].(map[string]any), field)
		}
		text, err := yaml.Marshal(backup)
		Must(s.T, err)
		s.Hub.Apply(string(text))
		s.Hub.Wait(Claim, Ready)
		s.A.Is(secret("it"), holdsText("password", password), holdsText("v", "two"))

		s.Hub.Delete(Claim)
		s.Hub.WaitGone(Claim)
		s.Hub.Absent(stored)
	})
}

func TestConnectionSecret(t *testing.T) {
	inRegions(t, func(s *Scenario) {
		defineKind(s, "Store", "", "connectionSecretKeys: [host, password, id]")
		composeKind(s, "Store", "store", `
generated: [{name: password}]
resources:
- name: map
  template: {apiVersion: v1, kind: ConfigMap, metadata: {name: it}}
  connectionDetails: [{name: id, type: FromFieldPath, fromFieldPath: metadata.uid}]
connectionDetails: {host: "db.${cluster.name}", password: "${generated.password}", root: not-for-tenants}`)
		store := func(name, members string) string {
			return claimKind(s, "Store", "it", "writeConnectionSecretToRef: {name: "+name+"}, placement: {clusterNames: ["+members+"]}")
		}
		claim := store("first", "$A")
		s.Hub.Wait(claim, Ready)
		o := s.Hub.Is(secret("first"), `self.data.size() == 3`, holdsText("host", "db.$A"), holdsText("id", string(s.A.Is(ConfigMap("it")).UID)))
		password := textOf(s, o, "password")

		store("first", "$A, $B")
		s.Hub.Wait(claim, Ready)
		s.Hub.Is(secret("first"), Same(o), `self.data.size() == 6`, holdsText("$A.host", "db.$A"), holdsText("$B.host", "db.$B"), holdsText("$B.password", password))

		store("first", "$B")
		s.Hub.Wait(claim, Ready, `self.status.clusters.size() == 1`)
		s.Hub.Is(secret("first"), `self.data.size() == 3`, holdsText("host", "db.$B"))

		s.Hub.Delete(secret("first"))
		s.Hub.Wait(secret("first"), holdsText("password", password))

		s.Hub.Apply("{apiVersion: v1, kind: Secret, metadata: {name: taken, namespace: $NS}, stringData: {mine: mine}}")
		store("taken", "$B")
		s.Hub.Wait(claim, Because("Ready", "Conflict", "writeConnectionSecretToRef"))
		s.Hub.Is(secret("taken"), `self.data.size() == 1`)

		store("second", "$B")
		s.Hub.Wait(claim, Ready)
		s.Hub.Is(secret("second"), holdsText("password", password))
		s.Hub.WaitGone(secret("first"))

		s.Hub.Delete(claim)
		s.Hub.WaitGone(claim)
		s.Hub.Absent(secret("second"))
		s.Hub.Is(secret("taken"))
	})
}
