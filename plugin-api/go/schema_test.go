package hydrant

import (
	"encoding/json"
	"fmt"
	"reflect"
	"testing"
)

func TestASchemaFollowsFromAStructsTags(t *testing.T) {
	type config struct {
		Name    string            `json:"name" help:"Its name." default:"7"`
		Port    uint16            `json:"port" default:"7" maximum:"9"`
		Logins  map[string]Secret `json:"logins"`
		Backups []config          `json:"backups,omitempty"`
		Skipped bool              `json:"-"`
	}
	got, err := json.Marshal(schemaOf(reflect.TypeFor[config](), nil))
	want := `{"properties":{"backups":{"items":{},"type":"array"},` +
		`"logins":{"additionalProperties":{"type":"string","writeOnly":true},"type":"object"},` +
		`"name":{"default":"7","description":"Its name.","type":"string"},` +
		`"port":{"default":7,"maximum":9,"minimum":0,"type":"integer"}},"required":["logins"],"type":"object"}`
	if err != nil || string(got) != want {
		t.Fatalf("got %s, %v", got, err)
	}
}

func TestNoVerbPrintsASecret(t *testing.T) {
	secret := Secret("hunter2")
	if got := fmt.Sprintf("%s %q %x %+v", secret, secret, secret, struct{ S Secret }{secret}); got != "*** *** *** {S:***}" {
		t.Fatal(got)
	}
}
