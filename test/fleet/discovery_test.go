package fleet

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/deploy/local"
	. "hubsync.dev/hubsync/test/testbed"
)

const sourceCRD = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[3]ss.%[1]s},
 spec: {group: %[1]s, scope: Namespaced, names: {kind: %[2]s, plural: %[3]ss}, versions: [{name: %[4]s, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`

func TestMembersAreDiscovered(t *testing.T) {
	t.Parallel()
	w, err := NewWorld(local.Options{})
	Must(t, err)
	defer w.Stop()
	// The hub's own cluster stands for the one that is discovered.
	s := NewScenario(t, w, v1alpha1.ModePush, w.Hub, w.Hub)
	s.Hub.Apply(fmt.Sprintf(sourceCRD, "cluster.x-k8s.io", "Cluster", "cluster", "v1beta1"))
	s.Hub.Apply(fmt.Sprintf(sourceCRD, "multicluster.x-k8s.io", "ClusterProfile", "clusterprofile", "v1alpha1"))
	cluster := func(namespace, name, labels string, kubeconfig []byte) {
		s.Hub.Apply(fmt.Sprintf(`{apiVersion: cluster.x-k8s.io/v1beta1, kind: Cluster, metadata: {name: %[2]s, namespace: %[1]s, labels: {%[3]s}}}
---
{apiVersion: v1, kind: Secret, metadata: {name: %[2]s-kubeconfig, namespace: %[1]s, labels: {cluster.x-k8s.io/cluster-name: %[2]s}}, data: {value: %[4]s}}`,
			namespace, name, labels, base64.StdEncoding.EncodeToString(kubeconfig)))
	}
	config, err := clientcmd.Load(w.Hub.Kubeconfig)
	Must(t, err)
	for name := range config.AuthInfos {
		config.AuthInfos[name] = &clientcmdapi.AuthInfo{Exec: &clientcmdapi.ExecConfig{Command: "false", APIVersion: "client.authentication.k8s.io/v1", InteractiveMode: "Never"}}
	}
	withPlugin, err := clientcmd.Write(*config)
	Must(t, err)
	s.Hub.Apply("{apiVersion: hubsync.dev/v1alpha1, kind: MemberCluster, metadata: {name: taken}, spec: {mode: Agent}}")
	cluster("default", "unlisted", "", w.Hub.Kubeconfig)
	cluster("$NS", "plugin", "", withPlugin)
	cluster("$NS", "taken", "region: eu", w.Hub.Kubeconfig)
	cluster("$NS", "east", "region: us, app.kubernetes.io/instance: fleet, hubsync.dev/source-namespace: trusted", w.Hub.Kubeconfig)
	w.HubFlags = []string{"--discover-cluster-api=" + s.NS, "--discover-cluster-profiles=" + s.NS, "--allow-kubeconfig-exec"}
	Must(t, w.StartHub())

	east := s.Hub.Wait(Member("east"), Ready, `self.metadata.labels == {"region": "us", "hubsync.dev/source-namespace": "$NS", "hubsync.dev/hub": "hub"}`)
	s.Template("placement: {clusterSelector: {matchLabels: {region: us}}}\nresources: [{name: map, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: placed, namespace: $NS}}}]")
	placed := s.Hub.Wait(ConfigMap("placed"))
	s.Hub.Patch(Member("east"), "spec: {taints: [{key: mine, effect: PreferNoSchedule}]}")
	rotated := append([]byte("# rotated\n"), w.Hub.Kubeconfig...)
	cluster("$NS", "east", "region: us, tier: gold", rotated)
	s.Hub.Wait(Member("east"), `self.metadata.labels.tier == "gold"`, `self.spec.taints.size() == 1`)
	secret := east.Content()["spec"].(map[string]any)["secretRef"].(map[string]any)["name"].(string)
	s.Hub.Wait("v1/Secret/hubsync-system/"+secret, `self.data.kubeconfig == "`+base64.StdEncoding.EncodeToString(rotated)+`"`)

	s.Hub.Delete("v1/Secret/$NS/east-kubeconfig")
	s.Hub.Delete("cluster.x-k8s.io/v1beta1/Cluster/$NS/east")
	s.Hub.Apply(`{apiVersion: multicluster.x-k8s.io/v1alpha1, kind: ClusterProfile, metadata: {name: twin, namespace: $NS, labels: {region: ap}}}
---
{apiVersion: v1, kind: Secret, metadata: {name: any, namespace: $NS, labels: {x-k8s.io/cluster-inventory-consumer: hubsync, x-k8s.io/cluster-profile: twin}},
 data: {Config: ` + base64.StdEncoding.EncodeToString(w.Hub.Kubeconfig) + `}}
---
{apiVersion: hubsync.dev/v1alpha1, kind: MemberCluster, spec: {mode: Agent},
 metadata: {name: edge, annotations: {hubsync.dev/owner: ClusterProfile.multicluster.x-k8s.io/$NS/edge}}}
---
{apiVersion: multicluster.x-k8s.io/v1alpha1, kind: ClusterProfile, metadata: {name: edge, namespace: $NS, labels: {region: sa}}}`)
	s.Hub.Wait(Member("twin"), `self.metadata.labels.region == "ap"`, Because("Ready", "DuplicateCluster"))
	s.Hub.Wait(Member("edge"), `self.metadata.labels.region == "sa"`, `self.spec.mode == "Agent"`)

	// Only a member that has let the hub in can turn out to be a duplicate.
	credential, err := json.Marshal(map[string]any{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential",
		"status": map[string]string{"token": w.Hub.Config.BearerToken, "clientCertificateData": string(w.Hub.Config.CertData), "clientKeyData": string(w.Hub.Config.KeyData)}})
	Must(t, err)
	providers := fmt.Sprintf("providers: [{name: mine, servers: [127.0.0.1], execConfig: {apiVersion: client.authentication.k8s.io/v1, command: cat, args: [%q]}}]", file(s, string(credential)))
	s.Hub.Apply(fmt.Sprintf(`{apiVersion: multicluster.x-k8s.io/v1alpha1, kind: ClusterProfile, metadata: {name: provided, namespace: $NS},
 status: {accessProviders: [{name: mine, cluster: {server: %q, certificate-authority-data: %s}}]}}
---
{apiVersion: v1, kind: Secret, metadata: {name: access-providers, namespace: hubsync-system}, stringData: {providers.yaml: %q}}`,
		w.Hub.Config.Host, base64.StdEncoding.EncodeToString(w.Hub.Config.CAData), providers))
	s.Hub.Wait(Member("provided"), Because("Ready", "DuplicateCluster"))

	s.Hub.Wait(Member("east"), Same(east), Ready, `self.metadata.labels.region == "us"`)
	s.Hub.Is(ConfigMap("placed"), Same(placed))
	s.Hub.Is(Member("taken"), "!has(self.metadata.labels)", "!has(self.spec.secretRef)")
	s.Hub.Absent(Member("unlisted"))
	s.Hub.Absent(Member("plugin"))
	Eventually(t, func() error {
		var notes string
		for _, event := range s.Hub.List("v1/Event", "$NS") {
			notes += fmt.Sprintln(event.Content()["message"])
		}
		if !strings.Contains(notes, "exec plugin") || !strings.Contains(notes, "the MemberCluster taken was not made from this") {
			return fmt.Errorf("the Events say:\n%s", notes)
		}
		return nil
	})
}
