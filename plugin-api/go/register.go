package hydrant

import (
	"encoding/json"
	"reflect"
)

// AnyType is a [Type] of any config.
type AnyType interface {
	erased() erasedType
}

var registered struct {
	name, version string
	types         []erasedType
}

// Register makes the library a plugin that provides these types. Call it once, from an init function.
func Register(name, version string, types ...AnyType) {
	registered.name, registered.version = name, version
	for _, provided := range types {
		registered.types = append(registered.types, provided.erased())
	}
}

// erasedType takes its config as JSON.
type erasedType struct {
	name string
	// info is as hydrant.h describes it.
	info map[string]any
	// check reads a config, has the author check it, and gives the functions that use it.
	check                        func(json.RawMessage) (configured, error)
	reset                        func(Reset, *Context) (ResetPlan, error)
	hasConnect, hasFeed, hasTrim bool
}

// configured is a type with a good config.
type configured struct {
	checked Checked
	connect func(*Context) (Firehose, error)
	feed    func([][]byte) error
	trim    func() error
}

func (t Type[Config]) erased() erasedType {
	schema := schemaOf(reflect.TypeFor[Config](), nil)
	if t.Help != "" {
		schema["description"] = t.Help
	}
	requires := append([]string{}, t.Requires...)
	return erasedType{
		name:       t.Name,
		info:       map[string]any{"name": t.Name, "schema": schema, "requires": requires, "selfTest": t.SelfTest},
		check:      t.configure,
		reset:      t.Reset,
		hasConnect: t.Connect != nil,
		hasFeed:    t.Feed != nil,
		hasTrim:    t.Trim != nil,
	}
}

func (t Type[Config]) configure(text json.RawMessage) (result configured, err error) {
	var config Config
	if err := json.Unmarshal(text, &config); err != nil {
		return result, Configf("%w", err)
	}
	if t.Check != nil {
		result.checked, err = t.Check(config)
	}
	result.connect = func(context *Context) (Firehose, error) { return t.Connect(config, context) }
	result.feed = func(records [][]byte) error { return t.Feed(config, records) }
	result.trim = func() error { return t.Trim(config) }
	return result, err
}
