// Package chart is the Helm chart, and renders it without Helm, so that the chart and the commands install the same objects.
package chart

import (
	"bytes"
	"embed"
	"encoding/json"
	"fmt"

	// This is text/template without method calls, for whose sake the linker would keep every method of every type.
	template "github.com/DataDog/datadog-agent/pkg/template/text"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"hubsync.dev/hubsync/sync/manifest"
)

var (
	//go:embed templates/_helpers.tpl templates/hub.yaml templates/workload.yaml
	templates embed.FS
	//go:embed values.yaml
	defaults []byte
)

// Component is one of the two things that the chart installs.
type Component string

// The components.
const (
	Hub   Component = "hub"
	Agent Component = "agent"
)

// Name is the name of the component's Deployment, ServiceAccount, ClusterRoleBinding and Lease.
func (c Component) Name() string { return "hubsync-" + string(c) }

// Values are the chart's values, which values.yaml describes.
type Values struct {
	Component         Component                     `json:"component"`
	Image             string                        `json:"image"`
	ImagePullPolicy   corev1.PullPolicy             `json:"imagePullPolicy"`
	ImagePullSecrets  []corev1.LocalObjectReference `json:"imagePullSecrets"`
	ExtraArgs         []string                      `json:"extraArgs"`
	Env               []corev1.EnvVar               `json:"env"`
	PodAnnotations    map[string]string             `json:"podAnnotations"`
	NodeSelector      map[string]string             `json:"nodeSelector"`
	Tolerations       []corev1.Toleration           `json:"tolerations"`
	PriorityClassName string                        `json:"priorityClassName"`

	Hub struct {
		Name                    string   `json:"name"`
		DiscoverClusterAPI      []string `json:"discoverClusterAPI"`
		DiscoverClusterProfiles []string `json:"discoverClusterProfiles"`
		Size
	} `json:"hub"`
	Agent struct {
		ClusterRole string `json:"clusterRole"`
		Size
	} `json:"agent"`
}

// Size is how much of a component runs.
type Size struct {
	Replicas  int32                       `json:"replicas"`
	Resources corev1.ResourceRequirements `json:"resources"`
}

// Defaults returns the values of values.yaml, for a component.
func Defaults(component Component) Values {
	var values Values
	if err := values.Merge(defaults); err != nil {
		panic(err)
	}
	values.Component = component
	return values
}

// Merge lays a values file over the values: maps are merged, and anything else is replaced.
func (v *Values) Merge(file []byte) error { return yaml.UnmarshalStrict(file, v) }

// Render returns the component's objects, each after those that it needs. The namespace and the CRDs are not among them.
func Render(values Values) ([]*unstructured.Unstructured, error) {
	// The templates know the values by their JSON names.
	var data struct{ Values map[string]any }
	text, err := json.Marshal(values)
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(text, &data.Values); err != nil {
		return nil, err
	}
	parsed, err := template.New("").Option("missingkey=error").Funcs(template.FuncMap{"toJson": toJSON}).ParseFS(templates, "templates/*")
	if err != nil {
		return nil, err
	}
	var objects []*unstructured.Unstructured
	for _, name := range []string{"hub.yaml", "workload.yaml"} {
		var out bytes.Buffer
		if err := parsed.ExecuteTemplate(&out, name, data); err != nil {
			return nil, fmt.Errorf("render the chart: %w", err)
		}
		documents, err := manifest.Read(&out, name)
		if err != nil {
			return nil, fmt.Errorf("render the chart: %w", err)
		}
		for _, document := range documents {
			objects = append(objects, &unstructured.Unstructured{Object: document.Object})
		}
	}
	return objects, nil
}

func toJSON(value any) (string, error) {
	text, err := json.Marshal(value)
	return string(text), err
}
