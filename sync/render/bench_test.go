package render_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"hubsync.dev/hubsync/sync/render"
)

// Both give the same Deployment, with six fields from the composite.
var benchmarkResources = map[string]string{
	"cel": `
- name: r%[1]d
  template:
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: "${claim.name}-%[1]d", namespace: "${claim.namespace}", labels: "${spec.tags}"}
    spec:
      replicas: ${spec.replicas}
      selector: {matchLabels: {app: r%[1]d}}
      template:
        metadata: {labels: {app: r%[1]d}}
        spec:
          containers:
          - name: app
            image: ${spec.image}
            env: [{name: USER, value: "${spec.users[0].name.upperAscii()}"}]
            resources: {limits: {cpu: "1", memory: 1Gi}}`,
	"patches": `
- name: r%[1]d
  base:
    apiVersion: apps/v1
    kind: Deployment
    spec:
      selector: {matchLabels: {app: r%[1]d}}
      template:
        metadata: {labels: {app: r%[1]d}}
        spec:
          containers:
          - name: app
            env: [{name: USER}]
            resources: {limits: {cpu: "1", memory: 1Gi}}
  patches:
  - {fromFieldPath: spec.claimRef.name, toFieldPath: metadata.name, transforms: [{type: string, string: {type: Format, fmt: "%%s-%[1]d"}}]}
  - {fromFieldPath: spec.claimRef.namespace, toFieldPath: metadata.namespace}
  - {fromFieldPath: spec.tags, toFieldPath: metadata.labels}
  - {fromFieldPath: spec.replicas}
  - {fromFieldPath: spec.image, toFieldPath: "spec.template.spec.containers[0].image"}
  - fromFieldPath: spec.users[0].name
    toFieldPath: spec.template.spec.containers[0].env[0].value
    transforms: [{type: string, string: {type: Convert, convert: ToUpper}}]`,
}

func composition(style string, first, size int) string {
	var text strings.Builder
	text.WriteString("resources:")
	for i := range size {
		fmt.Fprintf(&text, benchmarkResources[style], first+i)
	}
	return text.String()
}

func TestBenchmarkStylesAgree(t *testing.T) {
	first := func(style string) map[string]any {
		return mustRender(t, compile(t, composition(style, 0, 1)), testInput(t)).Objects[0].Manifest
	}
	equal(t, "manifest", first("patches"), first("cel"))
}

func BenchmarkRender(b *testing.B) {
	for _, style := range []string{"cel", "patches"} {
		for _, size := range []int{30, 100, 1000} {
			b.Run(fmt.Sprintf("%s/%d", style, size), func(b *testing.B) {
				program, in := compile(b, composition(style, 0, size)), testInput(b)
				b.ReportAllocs()
				for b.Loop() {
					mustRender(b, program, in)
				}
				b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*size), "µs/resource")
			})
		}
	}
}

// BenchmarkSplit renders and holds the 1,000 objects of BenchmarkRender from ten compositions. There, the same 100 are
// rendered again and again, and never leave the processor's cache.
func BenchmarkSplit(b *testing.B) {
	const parts, size = 10, 100
	for _, style := range []string{"cel", "patches"} {
		b.Run(fmt.Sprintf("%s/%dx%d", style, parts, size), func(b *testing.B) {
			var programs [parts]*render.Program
			for i := range programs {
				programs[i] = compile(b, composition(style, i*size, size))
			}
			in := testInput(b)
			b.ReportAllocs()
			for b.Loop() {
				var outputs [parts]*render.Output
				for i, program := range programs {
					outputs[i] = mustRender(b, program, in)
				}
				runtime.KeepAlive(&outputs)
			}
			b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*parts*size), "µs/resource")
		})
	}
}

func BenchmarkCompile(b *testing.B) {
	c := content(b, composition("cel", 0, 30))
	b.ReportAllocs()
	for b.Loop() {
		if _, err := render.Compile(c); err != nil {
			b.Fatal(err)
		}
	}
}
