package guards

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/deploy/local"
	"hubsync.dev/hubsync/sync/kube"
	. "hubsync.dev/hubsync/test/testbed"
)

// marker is in every secret value that the tests write.
const marker = "Mk7qZx3PlantedValue9wVb"

// evidence collects all that hubsync says outside Secrets. What it writes is taken from its requests,
// so a status that stood for only a moment counts too.
type evidence struct {
	mu     sync.Mutex
	texts  map[string]string
	values []string
}

func (e *evidence) add(where, text string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.texts[where] += text + "\n"
}

// keepSecret adds the values of a Secret that hubsync has made to what must not be found.
func (e *evidence) keepSecret(t *testing.T, secret *kube.Object) {
	t.Helper()
	data, err := kube.Data(secret)
	Must(t, err)
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, value := range data {
		e.values = append(e.values, string(value))
	}
}

func (e *evidence) record(cluster string) Interceptor {
	return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method != http.MethodGet {
			body, _ := io.ReadAll(r.Body)
			r.Body = io.NopCloser(bytes.NewReader(body))
			if strings.Contains(r.URL.Path, "/secrets/") {
				if o, err := kube.Parse(body); err == nil {
					body = fmt.Append(nil, o.Labels, o.Annotations)
				}
			}
			e.add(fmt.Sprint(r.Method, " ", cluster, r.URL.Path), string(body))
		}
		next.ServeHTTP(w, r)
	}
}

// spellings are a value as it is, as Go prints bytes, and in base64 wherever it may stand in a longer text.
func spellings(value string) []string {
	all := []string{value, strings.Trim(fmt.Sprintf("%d", []byte(value)), "[]")}
	for skip := range 3 {
		rest := value[skip:]
		all = append(all, base64.StdEncoding.EncodeToString([]byte(rest[:len(rest)/3*3])))
	}
	return all
}

func (e *evidence) check(t *testing.T) {
	t.Helper()
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, value := range e.values {
		for _, spelling := range spellings(value) {
			for where, text := range e.texts {
				if at := strings.Index(text, spelling); at >= 0 {
					t.Errorf("a secret value is in %s: %s", where, text[max(at-200, 0):min(at+100, len(text))])
				}
			}
		}
	}
}

func (e *evidence) has(where string) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	for name := range e.texts {
		if strings.Contains(name, where) {
			return true
		}
	}
	return false
}

func TestSecretValuesStayInSecrets(t *testing.T) {
	s := stage.Scenario(t, v1alpha1.ModeAgent)
	push := stage.Scenario(t, v1alpha1.ModePush)
	e := &evidence{texts: map[string]string{}, values: []string{marker}}
	for _, v := range []View{s.Hub, s.A, push.A} {
		v.Proxy.Intercept(e.record(v.Name))
		defer v.Proxy.Intercept(nil)
	}
	var metrics []string
	serveMetrics := func() string {
		port, err := local.ReservePort(t.Context())
		Must(t, err)
		t.Cleanup(func() { _ = port.Release() })
		metrics = append(metrics, "http://"+port.Address()+"/metrics")
		return "--metrics-bind-address=" + port.Address()
	}
	s.HubFlags = []string{serveMetrics()}
	Must(t, s.StartHub())
	s.HubFlags = nil
	Must(t, s.A.StartAgent(serveMetrics()))

	t.Run("failing", func(t *testing.T) {
		for _, mode := range Modes {
			t.Run(string(mode), func(t *testing.T) {
				t.Parallel()
				failWithSecrets(stage.Scenario(t, mode), e)
			})
		}
		t.Run("Kubeconfigs", func(t *testing.T) {
			t.Parallel()
			refuseKubeconfigs(stage.Scenario(t, v1alpha1.ModePush))
		})
	})

	for _, url := range metrics {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
		Must(t, err)
		response, err := http.DefaultClient.Do(request)
		Must(t, err)
		text, err := io.ReadAll(response.Body)
		Must(t, err)
		Must(t, response.Body.Close())
		if e.add(url, string(text)); !bytes.Contains(text, []byte("hubsync_")) {
			t.Errorf("%s has none of hubsync's metrics", url)
		}
	}
	e.add("the hub's log", s.Hub.Log())
	e.add("the agent's log", s.A.Log())
	for _, credential := range []*kube.Object{s.Hub.Is("v1/Secret/hubsync-system/" + push.A.Name), s.A.Is("v1/Secret/hubsync-system/hubsync-agent")} {
		data, err := kube.Data(credential)
		Must(t, err)
		config, err := clientcmd.Load(data[v1alpha1.KubeconfigKey])
		Must(t, err)
		for _, user := range config.AuthInfos {
			e.values = append(e.values, user.Token)
		}
	}
	for _, where := range []string{"/events", "/deliveries/", "/things/", "/memberclusters/", "/xthings/"} {
		if !e.has(where) {
			t.Errorf("no write to %s was seen", where)
		}
	}
	e.check(t)
}

// failWithSecrets takes an input, a generated string and an observed Secret down every path, and makes each fail.
func failWithSecrets(s *Scenario, e *evidence) {
	const given = "{apiVersion: v1, kind: Secret, metadata: {name: given, namespace: $NS}, stringData: {key: %s}}"
	s.Hub.Apply(fmt.Sprintf(given, marker))
	s.A.Apply(fmt.Sprintf(given, marker))
	for name, action := range map[string]string{"denied": "Deny", "warned": "Warn"} {
		s.A.Apply(fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: $NS-%[1]s}
spec:
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [secrets], resourceNames: [$NS-%[1]s]}]}
  validations: [{expression: "false", messageExpression: "'it holds ' + string(dyn(object.data.key))"}]
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: $NS-%[1]s}, spec: {policyName: $NS-%[1]s, validationActions: [%[2]s]}}`, name, action))
	}
	Eventually(s.T, func() error {
		err := s.A.TryApply("{apiVersion: v1, kind: Secret, metadata: {name: $NS-denied, namespace: $NS}, stringData: {key: " + marker + "}}")
		if err == nil || !strings.Contains(err.Error(), "it holds") {
			s.A.Delete(secretNamed("$NS-denied"))
			return fmt.Errorf("the policy does not quote the Secret yet: %w", err)
		}
		return nil
	})

	const (
		sources  = "inputs: [{name: given, secretRef: {name: given, namespace: $NS}}], generated: [{name: made}], "
		observed = "{name: seen, managementPolicies: [Observe], template: {apiVersion: v1, kind: Secret, metadata: {name: given}}, " +
			"patches: [{type: ToEnvironmentFieldPath, fromFieldPath: data.key, toFieldPath: key}]}, "
		all  = "inputs.given.key + generated.made + resources.seen.data.key"
		good = `stringData: {key: "${` + all + `}"}`
	)
	secret := func(name, content, fields string) string {
		return sources + "resources: [" + observed + "{name: secret, " + fields + " template: {apiVersion: v1, kind: Secret, metadata: {name: $NS-" + name + "}, " + content + "}}]"
	}
	transformed := func(name, transform string) string {
		return secret(name, "type: Opaque", "patches: [{type: FromEnvironmentFieldPath, fromFieldPath: key, toFieldPath: data.key, "+
			"policy: {fromFieldPath: Required}, transforms: ["+transform+"]}],")
	}
	failing := map[string]struct{ spec, reason string }{
		"convert":    {secret("convert", `stringData: {key: "${string(int(`+all+`))}"}`, ""), v1alpha1.ReasonRenderFailed},
		"lookup":     {secret("lookup", `stringData: {key: "${{'a': 'b'}[`+all+`]}"}`, ""), v1alpha1.ReasonRenderFailed},
		"parse":      {secret("parse", `stringData: "${fromYAML('a: *' + `+all+`)}"`, ""), v1alpha1.ReasonRenderFailed},
		"when":       {secret("when", good, `when: "'a'.matches('(' + `+all+`)",`), v1alpha1.ReasonRenderFailed},
		"ready":      {secret("ready", good, `readyWhen: "int(self.data.key) > 0",`), v1alpha1.ReasonNotReady},
		"map":        {transformed("map", "{type: map, map: {a: b}}"), v1alpha1.ReasonRenderFailed},
		"number":     {transformed("number", "{type: convert, convert: {toType: int64}}"), v1alpha1.ReasonRenderFailed},
		"regexp":     {transformed("regexp", "{type: string, string: {type: Regexp, regexp: {match: '^-$'}}}"), v1alpha1.ReasonRenderFailed},
		"not-base64": {secret("not-base64", `data: {key: "${'!' + `+all+`}"}`, ""), ""},
		"not-text":   {secret("not-text", `data: "${dyn({'key': [`+all+`]})}"`, ""), ""},
		"type":       {secret("type", `type: kubernetes.io/dockerconfigjson, stringData: {.dockerconfigjson: "${`+all+`}"}`, ""), v1alpha1.ReasonInvalid},
		"key":        {secret("key", `stringData: {"bad key": "${`+all+`}"}`, ""), v1alpha1.ReasonInvalid},
		"denied":     {secret("denied", good, ""), v1alpha1.ReasonInvalid},
		"details":    {secret("details", good, "") + `, connectionDetails: {key: "${string(int(` + all + `))}"}`, v1alpha1.ReasonRenderFailed},
		"misplaced":  {secret("misplaced", good, "") + `, status: {s: {key: "${inputs.given.key}"}}`, v1alpha1.ReasonInvalidComposition},
	}
	working := map[string]string{
		"warned":    secret("warned", good, "") + `, connectionDetails: {key: "${` + all + `}"}`,
		"immutable": secret("immutable", "immutable: true, "+good, ""),
	}
	var claims []string
	place := func(name, spec string) {
		extraComposition(s, name, spec)
		extraClaim(s, name, "writeConnectionSecretToRef: {name: "+name+"}")
		claims = append(claims, thingNamed(name))
	}
	for name, c := range failing {
		place(name, c.spec)
	}
	for name, spec := range working {
		place(name, spec)
	}
	for name, c := range failing {
		// What only waits has not come to its secret value yet.
		s.Hub.Wait(thingNamed(name), `cond.Ready.status == "False" && !(cond.Ready.reason in ["Pending", "Waiting", "NoComposition", "MemberNotReady"])`)
		if c.reason != "" {
			s.Hub.Is(thingNamed(name), failsWith(c.reason))
		}
	}
	for name := range working {
		s.Hub.Wait(thingNamed(name), Ready)
	}
	s.Hub.Is(secretNamed("warned"), `string(base64.decode(self.data.key)).startsWith("`+marker+`")`)

	// Drift in a Secret is logged, and a new input meets the immutable Secret.
	s.A.Patch(secretNamed("$NS-warned"), "stringData: {key: drifted-"+marker+"}")
	s.A.Wait(secretNamed("$NS-warned"), `string(base64.decode(self.data.key)).startsWith("`+marker+`")`)
	s.Hub.Apply(fmt.Sprintf(given, "new-"+marker))
	s.Hub.Wait(thingNamed("immutable"), failsWith(v1alpha1.ReasonImmutable))

	generated := slices.DeleteFunc(s.Hub.List("v1/Secret", v1alpha1.SystemNamespace), func(o *kube.Object) bool {
		return !strings.HasPrefix(o.Name, "generated-") || !strings.Contains(o.Owner(), s.NS)
	})
	if len(generated) == 0 {
		s.T.Error("no generated strings were found to look for")
	}
	for _, o := range generated {
		e.keepSecret(s.T, o)
	}
	remove(s, claims...)
}

// refuseKubeconfigs registers members whose kubeconfigs are broken, or would give their author the hub's own powers.
// Those that name a server name the scenario's member.
func refuseKubeconfigs(s *Scenario) {
	trace := filepath.Join(s.T.TempDir(), "ran")
	edited := func(edit func(*clientcmdapi.Cluster, *clientcmdapi.AuthInfo)) []byte {
		config, err := clientcmd.LoadFromFile(s.A.Proxy.Kubeconfig)
		Must(s.T, err)
		current := config.Contexts[config.CurrentContext]
		config.AuthInfos[current.AuthInfo].Token = marker
		edit(config.Clusters[current.Cluster], config.AuthInfos[current.AuthInfo])
		text, err := clientcmd.Write(*config)
		Must(s.T, err)
		return text
	}
	type (
		cluster = clientcmdapi.Cluster
		user    = clientcmdapi.AuthInfo
	)
	withPassword := func(url, scheme string) string {
		return strings.Replace(url, "https://", scheme+"://user:"+marker+"@", 1)
	}
	refused := func(words ...string) string { return failsWith(v1alpha1.ReasonInvalidKubeconfig, words...) }
	const notReady = `cond.Ready.status == "False"`
	cases := map[string]struct {
		kubeconfig []byte
		want       string
	}{
		"syntax":  {[]byte("users: [{name: a, user: {token: [" + marker + "]}}]"), refused()},
		"unknown": {edited(func(*cluster, *user) {}), failsWith(v1alpha1.ReasonUnauthorized)},
		"newline": {edited(func(_ *cluster, u *user) { u.Token += "\n" + marker }), notReady},
		"key":     {edited(func(_ *cluster, u *user) { u.ClientCertificateData, u.ClientKeyData = []byte(marker), []byte(marker) }), refused()},
		"server":  {edited(func(c *cluster, _ *user) { c.Server = withPassword(c.Server, "https") + ":x" }), refused()},
		"proxy":   {edited(func(c *cluster, _ *user) { c.ProxyURL = withPassword(c.Server, "unknown") }), refused()},
		"exec": {edited(func(_ *cluster, u *user) {
			u.Token, u.Exec = "", &clientcmdapi.ExecConfig{
				APIVersion: "client.authentication.k8s.io/v1", Command: "mkdir", Args: []string{trace}, InteractiveMode: clientcmdapi.NeverExecInteractiveMode,
				Env: []clientcmdapi.ExecEnvVar{{Name: "KEY", Value: marker}},
			}
		}), refused("--allow-kubeconfig-exec")},
		"provider": {edited(func(_ *cluster, u *user) {
			u.AuthProvider = &clientcmdapi.AuthProviderConfig{Name: "oidc", Config: map[string]string{"id-token": marker}}
		}), refused("--allow-kubeconfig-exec")},
		"token-file": {edited(func(_ *cluster, u *user) { u.TokenFile = s.A.Proxy.Kubeconfig }), refused("tokenFile", "--allow-kubeconfig-files")},
		"key-file":   {edited(func(_ *cluster, u *user) { u.ClientKey = s.A.Proxy.Kubeconfig }), refused("client-key", "--allow-kubeconfig-files")},
		"ca-file":    {edited(func(c *cluster, _ *user) { c.CertificateAuthority = s.A.Proxy.Kubeconfig }), refused("certificate-authority")},
	}
	for name, c := range cases {
		register(s.Hub, "$NS-"+name, c.kubeconfig)
	}
	for name, c := range cases {
		s.Hub.Wait(Member("$NS-"+name), c.want)
		s.Hub.Delete(Member("$NS-" + name))
	}
	if ran, _ := filepath.Glob(trace); len(ran) > 0 {
		s.T.Error("the hub ran a kubeconfig's exec plugin")
	}
}
