package render_test

import (
	"strconv"
	"strings"
	"testing"

	"hubsync.dev/hubsync/sync/render"
)

func TestExpressions(t *testing.T) {
	for source, want := range map[string]string{
		`${spec.replicas}`:                                                                           `3`,
		`${spec.tags}`:                                                                               `{a: "1", b: "2", c: "3"}`,
		`${spec.replicas}-${spec.public}-${1.5}`:                                                     `3-false-1.5`,
		`$${HOME} and $HOME and ${'$'}${claim.name}`:                                                 `${HOME} and $HOME and $shop`,
		`${spec.extra.text}`:                                                                         `"${spec.image}: [x]"`,
		`${'}' + "{" + {'a': {'b': 'c'}}.a.b}`:                                                       `"}{c"`,
		`${spec.?unset}`:                                                                             `null`,
		`a-${spec.?unset}`:                                                                           `null`,
		`${spec.?limits.cpu.orValue('1')}`:                                                           `"1"`,
		`${spec.?limits.orValue({})}`:                                                                `{}`,
		`${spec.extra.?nothing.orValue(7)}`:                                                          `7`,
		`${spec.?unset.or(spec.?image).value()}`:                                                     `shop:1`,
		`${spec.?image.optMap(i, i + 'x')}`:                                                          `shop:1x`,
		`${spec.public ? spec.limits : {'cpu': '2'}}`:                                                `{cpu: "2"}`,
		`${(spec.public ? spec.extra : spec.tags).a}`:                                                `"1"`,
		`${[has(spec.unset), has(spec.tags.a), 'b' in spec.tags, 2 in [1, 2]]}`:                      `[false, true, true, true]`,
		`${[1, 'a', {'k': [true], 'n': 2}, ?spec.?unset, spec.?unset]}`:                              `[1, a, {k: [true], "n": 2}]`,
		`${{'a': 1, ?'b': spec.?unset, 'c': spec.?unset}}`:                                           `{a: 1}`,
		`${[spec.ratio * 1.25, spec.ratio + 1, spec.ratio < 2.5]}`:                                   `[2.5, 3, true]`,
		`${int(math.ceil(spec.ratio)) + math.greatest(1, spec.replicas)}`:                            `5`,
		`${spec.tags.map(k, k + '=' + spec.tags[k]).join(',')}`:                                      `a=1,b=2,c=3`,
		`${spec.tags.transformList(k, v, {'key': k, 'value': v})[2]}`:                                `{key: c, value: "3"}`,
		`${spec.tags.transformMap(k, v, k != 'b', v + v).map(k, k)}`:                                 `[a, c]`,
		`${spec.users.transformMapEntry(i, u, {u.name: i})}`:                                         `{ann: 0, bob: 1}`,
		`${spec.users.filter(u, has(u.role)).map(u, u.name.upperAscii())}`:                           `[ANN]`,
		`${spec.users.sortBy(u, u.name).reverse()[0].name}`:                                          `bob`,
		`${spec.users[?5].name.orValue('none')}`:                                                     `none`,
		`${spec.users.all(u, u.name.matches('^[a-z]+$'))}`:                                           `true`,
		`${spec.users.map(spec, spec.name)}`:                                                         `[ann, bob]`,
		`${cel.bind(n, spec.replicas, lists.range(n).map(i, i * n))}`:                                `[0, 3, 6]`,
		`${sets.contains(['a', 'b'], ['a']) && type(spec.image) == string}`:                          `true`,
		`${regex.replace(spec.image, ':.*', '') + '-%.2f'.format([0.5])}`:                            `shop-0.50`,
		`${base64.decode(base64.encode(spec.image))}`:                                                `shop:1`,
		`${toJSON({'b': '<', 'a': [1]})}`:                                                            `'{"a":[1],"b":"<"}'`,
		`${toYAML(spec.users[1])}`:                                                                   `"name: bob\n"`,
		`${fromYAML('a: [1]').a + fromJSON('[2.5]')}`:                                                `[1, 2.5]`,
		`${sha256('abc').substring(0, 8)}`:                                                           `ba7816bf`,
		`${spec.tags.merge({'a': 'x', 'b': null})}`:                                                  `{a: x, c: "3"}`,
		`${duration('90m')} ${timestamp('2020-01-02T03:04:05Z').getFullYear()}`:                      `1h30m0s 2020`,
		`${[[[2], [1, 1]].flatten().sort().distinct(), spec.users.last().name, strings.quote('a')]}`: `[[1, 2], bob, '"a"']`,
		`${claim.labels}`: `{team: a}`,
		`${[claim.namespace, size(claim.annotations), composite.metadata.name]}`: `[team-a, 0, shop-1]`,
		`${cluster.name}.${cluster.labels.region}.${cluster.values.domain}`:      `east.us.east.example.org`,
		`${inputs.settings.mode} ${base64.encode(inputs.settings['binary'])}`:    `fast /w==`,
		`${references.db.status.host} ${has(references.cache)}`:                  `db.local false`,
		`${references.?cache.status.host.orValue('none')}`:                       `none`,
		`${inputs.creds.map(k, k)}`:                                              `[binary, user]`,
	} {
		t.Run(source, func(t *testing.T) {
			program := compile(t, probe(strconv.Quote(source)))
			// Go walks a map in another order each time.
			for range 10 {
				equal(t, "x", mustRender(t, program, testInput(t)).Objects[0].Manifest["x"], value(t, want))
			}
		})
	}
}

func TestKeysAndItems(t *testing.T) {
	program := compile(t, probe(`{"${claim.name}.conf": ["${spec.?unset}", a], "${spec.?unset}": b, "$${c}": "", d: null}`))
	equal(t, "x", mustRender(t, program, testInput(t)).Objects[0].Manifest["x"], value(t, `{shop.conf: [a], "${c}": ""}`))
}

func TestRenderErrors(t *testing.T) {
	for x, want := range map[string]string{
		`"${spec.unset}"`:                       `resources[probe]: template.x: ${spec.unset}: spec.unset is not set`,
		`{a.b: ["${values.typo}"]}`:             `template.x[a.b][0]: ${values.typo}: values.typo is not set`,
		`"${cluster.values.zone}"`:              `cluster.values.zone is not set`,
		`"${composite.metadata.labels.tier}"`:   `composite.metadata.labels.tier is not set`,
		`"${spec.users.map(u, u.role)}"`:        `u.role is not set`,
		`"${spec.tags[spec.image]}"`:            `spec.tags[shop:1] is not set`,
		`"${spec.users[2]}"`:                    `spec.users[2] is not set`,
		`"${references.db.status[spec.unset]}"`: `spec.unset is not set`,
		`"${spec.extra.text.more}"`:             `spec.extra.text is of type string`,
		`"${spec.extra.text + 1}"`:              `+ cannot be applied to (string, int)`,
		`"${1 / (spec.replicas - 3)}"`:          `division by zero`,
		`"${1.0 / 0.0}"`:                        `not a finite number`,
		`"${{1: 2}}"`:                           `a map key is of type int`,
		`"a ${dyn(spec.tags)}"`:                 `cannot be part of a string`,
		`{shop: 1, "${claim.name}": 2}`:         `gives the key "shop", which the map already has`,
		`"${inputs.settings.binary}"`:           `not UTF-8`,
	} {
		t.Run(x, func(t *testing.T) {
			_, err := compile(t, probe(x)).Render(testInput(t))
			wantError(t, err, want)
		})
	}
}

func TestCostLimit(t *testing.T) {
	const long = `lists.range(20000).map(i, 'x').join()`
	doubling := func(first, double, use string) string {
		return "cel.bind(a, " + first + ", " + strings.Repeat("cel.bind(a, "+double+", ", 40) + use + strings.Repeat(")", 41)
	}
	for name, source := range map[string]string{
		"nested loops":    `cel.bind(l, lists.range(1000), l.map(a, l.map(b, l.map(c, 1))))`,
		"absorbed":        `lists.range(2000000).size() > 0 || true`,
		"huge range":      `lists.range(9223372036854775807)`,
		"doubled text":    doubling(`'xx'`, `a + a`, `size(a)`),
		"doubled list":    doubling(`[1]`, `a + a`, `size(a)`),
		"shared parts":    doubling(`[1]`, `dyn([a, a])`, `a`),
		"shared equality": doubling(`[1]`, `dyn([a, a])`, `a == a`),
		"replace":         `cel.bind(s, ` + long + `, s.replace('', s))`,
		"regex replace":   `cel.bind(s, ` + long + `, regex.replace(s, 'x', s))`,
		"join":            `lists.range(20000).map(i, '').join(` + long + `)`,
		"distinct":        `lists.range(50000).distinct()`,
		"long pattern":    long + `.matches('(xy?){1000}z')`,
		"large literals":  `lists.range(5000).map(i, [` + strings.Repeat("0,", 1000) + `]).size()`,
		"precision":       `'%.999999f'.format([1.0])`,
	} {
		t.Run(name, func(t *testing.T) {
			_, err := compile(t, probe(strconv.Quote("${"+source+"}"))).Render(testInput(t))
			wantError(t, err, "exceeds the cost limit")
		})
	}
}

func TestOutputLimits(t *testing.T) {
	in := testInput(t)
	in.Inputs["settings"]["big"] = []byte(strings.Repeat("x", 1<<20))
	each := func(name, count string, fields ...string) string {
		return "- {name: " + name + ", forEach: lists.range(" + count + "), " + configMap(name+"${item}", fields...) + "}\n"
	}
	for resources, want := range map[string]string{
		each("a", "1001"): "has 1001 items, more than the limit of 1000",
		each("a", "1000") + each("b", "1000") + each("c", "1"):                                      "more than the limit of " + strconv.Itoa(render.MaxObjects) + " objects",
		each("a", "1", `x: [`+strings.Repeat(`"${inputs.settings.big}",`, 4)+`]`):                   "the object is larger than the limit",
		each("a", "100", `x: "${inputs.settings.big}"`):                                             "together larger than the limit",
		each("a", "1000", `x: "${lists.range(900000 + item - item).size()}"`):                       "together exceed the cost limit",
		each("a", "1", `x: "${fromJSON('`+strings.Repeat("[", 200)+strings.Repeat("]", 200)+`')}"`): "nested deeper than the limit",
	} {
		t.Run(want, func(t *testing.T) {
			_, err := compile(t, "resources:\n"+resources).Render(in)
			wantError(t, err, want)
		})
	}
}
