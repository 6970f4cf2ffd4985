package expr

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/ext"
	"cel.dev/cel-go/interpreter"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"hubsync.dev/hubsync/sync/manifest"
)

// Functions that the analyzer or the plan treat specially. No expression can spell a name with @.
const (
	orderedFunction = "@ordered"
	orFunction      = "or"
	orValueFunction = "orValue"
	sha256Function  = "sha256"
)

// readFunction names the function that stands for a read whose result has the type.
func readFunction(result *types.Type) string { return "@read " + result.String() }

// language is shared by all expressions. cel.Program would give each a table of every function.
type language struct {
	env         *cel.Env
	functions   interpreter.Dispatcher
	interpreter interpreter.Interpreter
}

var loadLanguage = sync.OnceValues(func() (*language, error) {
	// The versions are fixed, so that an upgrade adds no function that cost.go has not priced.
	env, err := cel.NewEnv(append(ownFunctions(),
		cel.ParserExpressionSizeLimit(MaxLength),
		cel.ParserRecursionLimit(MaxNesting),
		cel.CrossTypeNumericComparisons(true),
		cel.EnableIdentifierEscapeSyntax(),
		cel.EnableHiddenAccumulatorName(true),
		cel.OptionalTypes(cel.OptionalTypesVersion(2)),
		ext.Strings(ext.StringsVersion(4)),
		ext.Lists(ext.ListsVersion(2)),
		ext.Sets(ext.SetsVersion(0)),
		ext.Math(ext.MathVersion(2)),
		ext.Encoders(ext.EncodersVersion(0)),
		ext.Regex(ext.RegexVersion(0)),
		ext.Bindings(ext.BindingsVersion(0)),
		ext.TwoVarComprehensions(ext.TwoVarComprehensionsVersion(0)),
	)...)
	if err != nil {
		return nil, fmt.Errorf("set up CEL: %w", err)
	}
	functions := interpreter.NewDispatcher()
	for name, function := range env.Functions() {
		bindings, err := function.Bindings()
		if err == nil {
			err = functions.Add(bindings...)
		}
		if err != nil {
			return nil, fmt.Errorf("set up CEL's %s: %w", name, err)
		}
	}
	adapter, provider := env.CELTypeAdapter(), env.CELTypeProvider()
	attributes := interpreter.NewAttributeFactory(env.Container, adapter, provider)
	return &language{env, functions, interpreter.NewInterpreter(functions, env.Container, provider, adapter, attributes)}, nil
})

func ownFunctions() []cel.EnvOption {
	unary := func(name string, from, to *cel.Type, f func(ref.Val) ref.Val) cel.EnvOption {
		return cel.Function(name, cel.Overload(name+"_"+from.String(), []*cel.Type{from}, to, cel.UnaryBinding(f)))
	}
	same, object := cel.TypeParamType("T"), cel.MapType(cel.StringType, cel.DynType)
	options := []cel.EnvOption{
		unary(orderedFunction, same, same, ordered),
		unary(sha256Function, cel.StringType, cel.StringType, digest),
		unary(sha256Function, cel.BytesType, cel.StringType, digest),
		unary("base64.encode", cel.StringType, cel.StringType, func(v ref.Val) ref.Val {
			return types.String(base64.StdEncoding.EncodeToString([]byte(text(v))))
		}),
		unary("toJSON", cel.DynType, cel.StringType, encoder(toJSON)),
		unary("toYAML", cel.DynType, cel.StringType, encoder(yaml.Marshal)),
		unary("fromJSON", cel.StringType, cel.DynType, decoder(fromJSON)),
		unary("fromYAML", cel.StringType, cel.DynType, decoder(manifest.ParseValue)),
		cel.Function("merge", cel.MemberOverload("map_merge_map", []*cel.Type{object, object}, object, cel.BinaryBinding(merge))),
	}
	for _, result := range celTypes() {
		name := readFunction(result)
		options = append(options, cel.Function(name, cel.Overload(name, []*cel.Type{cel.DynType, cel.DynType}, result)))
	}
	return options
}

func digest(value ref.Val) ref.Val {
	data, ok := value.(types.Bytes)
	if !ok {
		data = []byte(text(value))
	}
	sum := sha256.Sum256(data)
	return types.String(hex.EncodeToString(sum[:]))
}

func merge(base, over ref.Val) ref.Val {
	var both [2]map[string]any
	for i, value := range []ref.Val{base, over} {
		plain, err := native(value)
		if err != nil {
			return types.WrapErr(err)
		}
		both[i], _ = plain.(map[string]any)
	}
	return celValue(Merge(both[0], both[1]))
}

func encoder(encode func(any) ([]byte, error)) func(ref.Val) ref.Val {
	return func(value ref.Val) ref.Val {
		plain, err := native(value)
		if err != nil {
			return types.WrapErr(err)
		}
		if manifest.Deeper(plain, manifest.MaxDepth) {
			return types.WrapErr(safef("the value is nested deeper than the limit of %d levels", manifest.MaxDepth))
		}
		data, err := encode(plain)
		if err != nil {
			return types.WrapErr(err)
		}
		return types.String(data)
	}
}

func decoder(decode func([]byte) (any, error)) func(ref.Val) ref.Val {
	return func(value ref.Val) ref.Val {
		plain, err := decode([]byte(text(value)))
		if err != nil {
			return types.WrapErr(err)
		}
		return celValue(plain)
	}
}

func toJSON(value any) ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return bytes.TrimSuffix(out.Bytes(), []byte("\n")), err
}

func fromJSON(data []byte) (value any, err error) {
	err = kjson.Unmarshal(data, &value)
	return value, err
}
