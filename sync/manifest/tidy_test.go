package manifest

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func object(t *testing.T, fields string) map[string]any {
	t.Helper()
	value, err := ParseValue([]byte("{apiVersion: v1, " + fields + "}"))
	if err != nil {
		t.Fatal(err)
	}
	return value.(map[string]any)
}

func TestTidy(t *testing.T) {
	for _, c := range []struct{ name, in, want string }{
		{"server fields", `kind: K, status: {a: b}, metadata: {name: a, uid: u, resourceVersion: "1", generation: 1, selfLink: s,
			creationTimestamp: t, deletionTimestamp: t, deletionGracePeriodSeconds: 0, managedFields: [{}], ownerReferences: [{uid: o}], finalizers: [f]}`,
			`kind: K, metadata: {name: a}`},
		{"records of tools", `kind: K, metadata: {labels: {hubsync.dev/hub: h}, finalizers: [hubsync.dev/compose, mine], annotations: {mine: "",
			kubectl.kubernetes.io/last-applied-configuration: x, banzaicloud.com/last-applied: x, deployment.kubernetes.io/revision: "2"}}`,
			`kind: K, metadata: {finalizers: [mine], annotations: {mine: ""}}`},
		{"nulls and empty metadata", `kind: K, metadata: {labels: {}, annotations: null, finalizers: [], ownerReferences: [], generateName: ""},
			spec: {a: null, b: [{c: null}, null], d: {}}`,
			`kind: K, metadata: {}, spec: {b: [{}, null], d: {}}`},
		{"stringData", `kind: Secret, data: {a: YQ==, b: YQ==}, stringData: {b: b}`, `kind: Secret, data: {a: YQ==, b: Yg==}`},
		{"token", `kind: Secret, type: kubernetes.io/service-account-token, metadata: {uid: u}, data: {token: YQ==}`,
			`kind: Secret, type: kubernetes.io/service-account-token, metadata: {}`},
		{"pasted Service", `kind: Service, metadata: {uid: u}, spec: {clusterIP: a, clusterIPs: [a], ipFamilies: [IPv4], ports: [{port: 1, nodePort: 2}]}`,
			`kind: Service, metadata: {}, spec: {ports: [{port: 1}]}`},
		{"headless Service with a chosen port", `kind: Service, spec: {clusterIP: None, ports: [{nodePort: 2}]},
			metadata: {uid: u, annotations: {kubectl.kubernetes.io/last-applied-configuration: '{"nodePort":2}'}}`,
			`kind: Service, metadata: {}, spec: {clusterIP: None, ports: [{nodePort: 2}]}`},
		{"written Service", `kind: Service, spec: {clusterIP: a, ports: [{nodePort: 2}]}`, `kind: Service, spec: {clusterIP: a, ports: [{nodePort: 2}]}`},
		{"pasted Job", `apiVersion: batch/v1, kind: Job, metadata: {uid: u, labels: {controller-uid: u}},
			spec: {selector: {}, template: {metadata: {labels: {app: a, job-name: j, batch.kubernetes.io/controller-uid: u}}}}`,
			`apiVersion: batch/v1, kind: Job, metadata: {}, spec: {template: {metadata: {labels: {app: a}}}}`},
		{"pasted ServiceAccount", `kind: ServiceAccount, metadata: {uid: u}, secrets: [{name: s}], imagePullSecrets: [{name: p}]`,
			`kind: ServiceAccount, metadata: {}, imagePullSecrets: [{name: p}]`},
		{"empty lists of a ServiceAccount", `kind: ServiceAccount, secrets: [], imagePullSecrets: []`, `kind: ServiceAccount`},
		{"pasted PVC", `kind: PersistentVolumeClaim, metadata: {resourceVersion: "1", annotations: {pv.kubernetes.io/bind-completed: "yes"}},
			spec: {volumeName: v, volumeMode: Block}`, `kind: PersistentVolumeClaim, metadata: {}, spec: {volumeMode: Block}`},
		{"pasted Namespace", `kind: Namespace, metadata: {uid: u, labels: {kubernetes.io/metadata.name: a}}, spec: {finalizers: [kubernetes]}`,
			`kind: Namespace, metadata: {}`},
		{"pasted Pod", `kind: Pod, metadata: {uid: u}, spec: {nodeName: a, volumes: [{name: kube-api-access-x}, {name: v}],
			containers: [{volumeMounts: [{name: kube-api-access-x}]}]}`, `kind: Pod, metadata: {}, spec: {volumes: [{name: v}], containers: [{}]}`},
		{"aggregated role", `apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, aggregationRule: {}, rules: []`,
			`apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, aggregationRule: {}`},
	} {
		t.Run(c.name, func(t *testing.T) {
			in := object(t, c.in)
			for _, pass := range []string{"first", "second"} {
				got, err := Tidy(in)
				if diff := cmp.Diff(object(t, c.want), got); err != nil || diff != "" {
					t.Fatalf("%s pass: %v\n%s", pass, err, diff)
				}
				if diff := cmp.Diff(object(t, c.in), in); pass == "first" && diff != "" {
					t.Errorf("the input changed:\n%s", diff)
				}
				in = got
			}
		})
	}
}

func TestTidyErrorsQuoteNoValue(t *testing.T) {
	const marker = "987654321"
	for in, want := range map[string]string{
		`stringData: {a: 987654321}`:         "stringData[a]: must be a string",
		`stringData: "987654321"`:            "stringData: must be a map",
		`data: {a: ["987654321"]}`:           "data[a]: must be a string",
		`data: {a: "987654321!"}`:            "data[a]: is not base64",
		`metadata: {labels: {a: 987654321}}`: "metadata.labels[a]: must be a string",
		`metadata: {name: 987654321}`:        "metadata.name: must be a string",
		`metadata: [987654321]`:              "metadata: must be a map",
	} {
		if _, err := Tidy(object(t, "kind: Secret, "+in)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), marker) {
			t.Errorf("%s: got %v, want %q and no value", in, err, want)
		}
	}
}
