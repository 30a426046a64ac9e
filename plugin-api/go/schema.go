package hydrant

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// Secret is a config value that the host masks everywhere. It prints as ***.
type Secret string

// Expose gives the text. Call it only where the secret is sent.
func (s Secret) Expose() string { return string(s) }

// Format hides the text from every verb of fmt.
func (Secret) Format(out fmt.State, _ rune) { fmt.Fprint(out, "***") }

type schema = map[string]any

// schemaOf gives the JSON Schema of what encoding/json reads into a type. `outer` holds the types that it lies in.
func schemaOf(of reflect.Type, outer []reflect.Type) schema {
	readsItself := reflect.PointerTo(of).Implements(reflect.TypeFor[json.Unmarshaler]())
	if readsItself || slices.Contains(outer, of) {
		return schema{}
	}
	if of == reflect.TypeFor[Secret]() {
		return schema{"type": "string", "writeOnly": true}
	}
	outer = append(outer, of)
	switch kind := of.Kind(); {
	case kind == reflect.Pointer:
		return schemaOf(of.Elem(), outer)
	case kind == reflect.Bool:
		return schema{"type": "boolean"}
	case kind == reflect.String, kind == reflect.Slice && of.Elem().Kind() == reflect.Uint8:
		return schema{"type": "string"}
	case reflect.Zero(of).CanInt():
		return schema{"type": "integer"}
	case reflect.Zero(of).CanUint():
		return schema{"type": "integer", "minimum": 0}
	case reflect.Zero(of).CanFloat():
		return schema{"type": "number"}
	case kind == reflect.Slice, kind == reflect.Array:
		return schema{"type": "array", "items": schemaOf(of.Elem(), outer)}
	case kind == reflect.Map:
		return schema{"type": "object", "additionalProperties": schemaOf(of.Elem(), outer)}
	case kind == reflect.Struct:
		return structSchema(of, outer)
	}
	return schema{}
}

func structSchema(of reflect.Type, outer []reflect.Type) schema {
	properties, required := schema{}, []string{}
	for _, field := range reflect.VisibleFields(of) {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		if !field.IsExported() || field.Anonymous || name == "-" {
			continue
		}
		if name == "" {
			name = field.Name
		}
		property := schemaOf(field.Type, outer)
		if help := field.Tag.Get("help"); help != "" {
			property["description"] = help
		}
		for _, keyword := range []string{"default", "minimum", "maximum"} {
			if value, found := field.Tag.Lookup(keyword); found {
				property[keyword] = tagValue(value, property["type"] == "string")
			}
		}
		if property["default"] == nil && !strings.Contains(options, "omit") {
			required = append(required, name)
		}
		properties[name] = property
	}
	return schema{"type": "object", "properties": properties, "required": required}
}

// tagValue takes a string's tag as it is, and any other as JSON if it is that.
func tagValue(tag string, isString bool) any {
	if isString || !json.Valid([]byte(tag)) {
		return tag
	}
	return json.RawMessage(tag)
}
