package hydrant

import (
	"encoding/json"
	"fmt"
	"slices"
)

// Context holds the job, the stored checkpoint and the host's services. Any goroutine may use it until Close returns.
type Context struct {
	// Mode is "run" to ingest. See [Context.IsSample].
	Mode string
	// Table is the spec's dataSource, and Source is the source's id within it.
	Table, Source string
	// Epoch rises each time a host claims the source.
	Epoch uint64
	// CommitPeriodMillis is how often the host commits while it has rows.
	CommitPeriodMillis uint64
	// Checkpoint holds the stored positions. A first run has none.
	Checkpoint Checkpoint
	// SpoolFloor is the first entry of the spool that is still needed.
	SpoolFloor uint64
	// Siblings are the table's other sources of the same type and identity.
	Siblings []Sibling
	// Peers counts the other jobs of this process that have a source of this type.
	Peers int
	// Fields are those that the spec reads. See [Context.ReadsField].
	Fields []string

	services services
}

// Sibling is another source that reads the same upstream into the same table.
type Sibling struct {
	Source     string
	Checkpoint Checkpoint
	// Holds are its exclusive keys.
	Holds []string
}

// Checkpoint maps each key to its position.
type Checkpoint map[string]json.RawMessage

// Read stores one key's position in what `into` points to, which it leaves alone if there is none. A position of
// another shape is an error.
func (c Checkpoint) Read(key string, into any) (found bool, err error) {
	position, found := c[key]
	if !found {
		return false, nil
	}
	if err := json.Unmarshal(position, into); err != nil {
		return true, fmt.Errorf("the stored position %q cannot be read: %w", key, err)
	}
	return true, nil
}

// IsSample says that the host only looks at a few records. Then acknowledge, create and announce nothing.
func (c *Context) IsSample() bool { return c.Mode != "run" }

// ReadsField says whether the spec reads a field. A side field that it does not read need not be made.
func (c *Context) ReadsField(name string) bool {
	return slices.Contains(c.Fields, name) || slices.Contains(c.Fields, "*")
}
